#include "compiler.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <ranges>

#include "tenon/plugin/tflite.hpp"

namespace tenon::openvino {
namespace {

// OpenVINO reads the format only from a path that ends in ".tflite".
class TemporaryModelFile {
 public:
  explicit TemporaryModelFile(std::span<const std::byte> bytes) {
    const int descriptor = mkostemps(path_.data(), sizeof ".tflite" - 1, O_CLOEXEC);
    if (descriptor < 0) ThrowWriteError(errno);
    ssize_t written = 0;
    while (!bytes.empty() && (written = TEMP_FAILURE_RETRY(write(descriptor, bytes.data(), bytes.size()))) > 0) {
      bytes = bytes.subspan(written);
    }
    const int error = errno;
    close(descriptor);
    if (bytes.empty()) return;
    unlink(path());
    ThrowWriteError(error);
  }
  TemporaryModelFile(const TemporaryModelFile&) = delete;
  TemporaryModelFile& operator=(const TemporaryModelFile&) = delete;
  ~TemporaryModelFile() { unlink(path()); }

  const char* path() const { return path_.c_str(); }

 private:
  [[noreturn]] void ThrowWriteError(int error) const {
    throw plugin::Failure(TENON_UNSUPPORTED, "cannot write '" + path_ + "' for OpenVINO: " + std::strerror(error) +
                                                 ". Set TMPDIR to a writable directory with enough space.");
  }

  std::string path_ = std::filesystem::temp_directory_path() / "tenon-XXXXXX.tflite";
};

bool MayHaveDynamicAttention(plugin::Graph graph) {
  return std::ranges::any_of(std::views::iota(0U, graph.node_count()), [&](uint32_t index) {
    const plugin::Node node = graph.node(index);
    return node.op() == "BATCH_MATMUL" && !(node.input(0).is_sized() && node.input(1).is_sized());
  });
}

}  // namespace

Compiler::Compiler(const Library& library, std::string device, int32_t precision, size_t thread_count)
    : library_(library), device_(std::move(device)), properties_{{"PERFORMANCE_HINT", "LATENCY"}} {
  if (precision != TENON_PRECISION_REDUCED) {
    if (device_.starts_with("NPU")) {
      throw plugin::Failure(TENON_UNSUPPORTED,
                            "Intel's NPUs compute in float16; set precision to 'reduced' to use one");
    }
    properties_.emplace_back("INFERENCE_PRECISION_HINT", "f32");
  }
  if (device_ != "CPU") return;
  properties_.emplace_back("INFERENCE_NUM_THREADS", std::to_string(thread_count));
  properties_.emplace_back("ENABLE_CPU_PINNING", "NO");  // It would pin the app's thread too.
}

std::shared_ptr<const CompiledGraph> Compiler::Compile(plugin::Graph graph) const {
  library_.RequireSameProcess();
  std::optional<plugin::TfliteModel> exported(std::in_place, graph,
                                              plugin::TfliteExportOptions{.flags = TENON_TFLITE_FLOAT_WEIGHTS});
  const auto compiled = std::make_shared<CompiledGraph>(Handle<ov::CompiledModel>(nullptr, library_.free_model),
                                                        std::vector(std::from_range, exported->inputs()),
                                                        std::vector(std::from_range, exported->outputs()));
  const TemporaryModelFile file(exported->bytes());
  exported.reset();  // OpenVINO makes its own copies of the weights.
  std::vector<ov::Property> properties;
  properties.reserve(properties_.size());
  for (const auto& [key, value] : properties_) properties.push_back({key, value.c_str()});
  // The CPU's code generator for fused operators gives wrong attention results after a dynamic shape has grown.
  if (device_ == "CPU" && MayHaveDynamicAttention(graph)) properties.push_back({"SNIPPETS_MODE", "DISABLE"});
  const ov::Status status = library_.compile_model(library_.core(), file.path(), device_.c_str(), properties.size(),
                                                   properties.data(), std::out_ptr(compiled->model));
  library_.CheckStatus(status, TENON_UNSUPPORTED);
  return compiled;
}

}  // namespace tenon::openvino
