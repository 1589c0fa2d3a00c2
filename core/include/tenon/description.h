// Structs that describe a model's tensors, its plan, and the machine's plugins.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tenon/data_type.h"

namespace tenon {

struct Dimension {
  int64_t size = -1;       // -1 if it is not known yet.
  std::string expression;  // As in "(h+7)//8", or the number.
};

struct TensorInfo {
  std::string name;  // The signature's name for it, or else the tensor's own.
  int index = 0;     // In its subgraph.
  DataType type = DataType::kFloat32;
  std::optional<std::vector<Dimension>> shape;  // Absent while even the rank is unknown.
  std::optional<size_t> bytes;
  std::optional<Quantization> quantization;
};

struct Interface {
  std::vector<TensorInfo> inputs;  // In the subgraph's order.
  std::vector<TensorInfo> outputs;
  // Where each symbol in their expressions comes from: "axis 1 of input 'data'", or "WHERE (node 12)".
  std::map<std::string, std::string> symbols;
};

// The requirements for a buffer at the current shapes.
struct BufferRequirements {
  std::vector<int64_t> shape;
  size_t bytes = 0;
  size_t alignment = 0;
  size_t padding = 0;           // Readable bytes needed after `bytes`.
  std::vector<size_t> strides;  // In bytes.
  std::string accelerator;      // The accelerator that owns the memory; empty for host memory.
  uint32_t memory_kind = 0;     // As that accelerator's plugin numbers them.
};

struct PlanInfo {
  // A group of nodes that together compute a known function.
  struct Composite {
    int index = 0;  // Distinguishes the plan's composites.
    std::string name;
    bool fused = false;  // The accelerator accepted its nodes as a group, to run them as one operator.
  };
  struct Node {
    std::string op;
    std::vector<int> sources;  // Indices of the file's nodes that it represents.
    std::vector<int> inputs;   // Indices into `tensors`. Constants are left out.
    std::vector<int> outputs;
    std::map<std::string, std::string> declined;  // The reason of each accelerator that declined it.
    std::optional<Composite> composite;           // The one that it is part of.
  };
  struct Port {
    int tensor = 0;                                  // Index into `tensors`.
    std::optional<BufferRequirements> requirements;  // Once the partition has been sized.
    bool copied = false;                             // Because its neighbour's requirements differ.
  };
  struct Partition {
    std::string accelerator;  // "core" for control flow and variables.
    std::string kind;         // "static", "resizable" or "data_dependent".
    std::string scope;        // Empty, or the subgraph that it is in: "WHILE (node 10), body 1".
    int stage = 0;
    std::vector<Node> nodes;
    std::vector<Port> inputs;
    std::vector<Port> outputs;
    size_t scratch_bytes = 0;
    int64_t resizes = 0;  // These two count from the start of the session.
    int64_t runs = 0;
    // While the session is timing: when each of its runs began and ended.
    std::vector<std::pair<std::chrono::steady_clock::time_point, std::chrono::steady_clock::time_point>> timings;
  };

  std::vector<Partition> partitions;           // In the order that they run.
  std::vector<TensorInfo> tensors;             // With their symbolic shapes.
  std::map<std::string, std::string> symbols;  // As in Interface.
};

struct PluginInfo {
  struct Device {
    std::string accelerator;  // How to ask for it: "opencl:1".
    std::string name;
    std::string driver;
    std::string kind;  // "cpu", "gpu", "npu" or "simulated".
    bool fixed_shapes = false;
    std::vector<std::string> extensions;
  };

  std::string name;
  std::string version;
  std::string path;  // Empty for "reference", which is built in.
  std::vector<Device> devices;
  std::string error;  // Why it cannot be used, if so.
};

// "reference", and each plugin beside the library or in TENON_PLUGIN_PATH.
std::vector<PluginInfo> ListPlugins();

}  // namespace tenon
