// How a model is to be compiled and run.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tenon/custom_operator.h"
#include "tenon/limits.h"

namespace tenon {

// Applies to float operators.
enum class Precision : uint8_t {
  kExact,    // float32 throughout.
  kDefault,  // Each operator within 1e-5 of its output's scale.
  kReduced,  // bfloat16 and float16 are allowed.
};

// Something that Tenon worked around, and that the app may want to know.
struct Event {
  enum class Kind : uint8_t {
    kFallback,  // An accelerator failed, and its nodes were reassigned.
    kNote,      // A plugin that would not load, or a profile that does not apply.
  };

  Kind kind;
  std::string accelerator;  // May be empty.
  std::string message;
};

// The options that affect a model's shapes.
struct ShapeOptions {
  // The signature's key. Empty means the main subgraph.
  std::string signature;
  // Which dimensions of an input may vary, overriding the file's shape: {"image", "[batch<=8,h,w,3]"}.
  std::map<std::string, std::string> declarations;
  std::vector<CustomOperator> custom_operators;
  // Tensors, by their index in the file, to keep as further outputs.
  std::vector<int> extra_outputs;
  // Replaces the stored shapes of variable tensors, by their index in the file: an LSTM's state at another batch size.
  std::map<int, std::vector<int64_t>> variable_shapes;
  Limits limits;
  // Each input and output whose first axis is 1 takes any batch size. The result is that of running each sample alone.
  bool batched = false;
};

struct Options : ShapeOptions {
  // In order of preference: "xnnpack", "opencl:1" for a plugin's second device, "reference", "auto", or a plugin's
  // path. Empty means "auto". Nodes that none of them supports run on "reference".
  std::vector<std::string> accelerators;
  // By plugin name, then key.
  std::map<std::string, std::map<std::string, std::string>> plugin_options;
  // Fail instead of falling back, to "reference" or to a later accelerator.
  bool strict = false;
  // Never placed on a plugin. Nodes are identified by their index in the file.
  std::vector<std::string> excluded_operators;
  std::vector<int> excluded_nodes;
  // A file that Tune wrote. It overrides "auto", unless it is for another model, machine or plugin build.
  std::string profile;

  Precision precision = Precision::kDefault;
  // 0 means one for each CPU that the process may use.
  int threads = 0;

  // For devices that take fixed shapes only: how many compiled shapes each partition keeps, and whether they are also
  // offered nodes whose shapes follow data or a loop, which may mean a compile in every run.
  int kept_shapes = 8;
  bool compile_in_run = false;

  // Where compiled partitions persist. Empty disables the cache.
  std::string cache_dir;
  size_t cache_bytes = size_t{2} << 30;

  // Run plugins in child processes, so that a crash, or a call that times out, only causes a fallback.
  bool isolate = false;
  std::chrono::milliseconds isolation_deadline = std::chrono::seconds(60);

  // Gives each node a partition of its own. That is slower, but makes Session::Plan time each operator.
  bool split_partitions = false;

  // Called on the thread where the event occurred.
  std::function<void(const Event&)> on_event;
};

}  // namespace tenon
