// The plugin's entry point, and its devices.
#include <filesystem>

#include "operators.h"
#include "program.h"
#include "tenon/plugin/options.hpp"

namespace tenon::openvino {
namespace {

// Listing OpenVINO's devices loads every OpenCL driver, so it is skipped on a machine that has only a CPU.
bool HasAcceleratorDeviceFiles() {
  std::error_code error;
  return std::ranges::any_of(std::array{"/dev/dri", "/dev/accel", "/dev/dxg"},
                             [&](const char* path) { return std::filesystem::exists(path, error); });
}

class Device : public plugin::Device {
 public:
  // The CPU is listed even without a library, since the option `library` may name one.
  static std::vector<plugin::DeviceInfo> List() {
    const std::optional<std::string> path = FindLibrary();
    const std::string driver = path ? std::filesystem::path(*path).filename() : "not installed";
    std::vector<plugin::DeviceInfo> devices = {{"CPU", driver, TENON_DEVICE_CPU}};
    if (!path || !HasAcceleratorDeviceFiles()) return devices;
    try {
      for (const std::string& name : Library::Load(*path).ListDevices()) {
        if (name.starts_with("GPU")) devices.push_back({name, driver, TENON_DEVICE_GPU});
        if (name.starts_with("NPU")) devices.push_back({name, driver, TENON_DEVICE_NPU, TENON_DEVICE_FIXED_SHAPES});
      }
    } catch (const plugin::Failure& failure) {
      plugin::host->log(TENON_LOG_INFO, failure.what());  // Using the CPU device reports it again.
    }
    return devices;
  }

  Device(uint32_t index, const TenonDeviceConfig& config)
      : name_(index == 0 ? "CPU" : List().at(index).name),
        precision_(config.precision),
        thread_count_(config.threads->worker_count),
        is_automatic_((config.flags & TENON_CONFIG_AUTOMATIC) != 0) {
    library_path_ = plugin::DeviceOptions(config, {"library"}).GetText("library");
    if (library_path_) GetCompiler();
  }

  void Query(plugin::Graph graph, plugin::Verdicts verdicts) override {
    if (is_automatic_) {
      for (uint32_t node = 0; node < graph.node_count(); ++node)
        verdicts.Decline(node, "OpenVINO is untested on this device; name it in `accelerators` to use it");
      return;
    }
    GetCompiler();
    QueryNodes(graph, verdicts);
  }

  std::unique_ptr<plugin::Program> Compile(plugin::Graph partition) override {
    return std::make_unique<Program>(GetCompiler(), partition);
  }

 private:
  // `auto` opens every device to probe it, so a library that the app has not named is loaded only on first use.
  const Compiler& GetCompiler() {
    const std::scoped_lock lock(mutex_);
    if (compiler_) return *compiler_;
    if (!library_path_) library_path_ = FindLibrary();
    if (!library_path_) {
      throw plugin::Failure(TENON_UNSUPPORTED,
                            "OpenVINO's library was not found. Run `pip install 'openvino==2026.5.*'`, or set the "
                            "option `library` to the path of libopenvino_c.so.");
    }
    return compiler_.emplace(Library::Load(*library_path_), name_, precision_, thread_count_);
  }

  std::string name_;
  int32_t precision_;
  size_t thread_count_;
  bool is_automatic_;
  std::mutex mutex_;
  std::optional<std::string> library_path_;
  std::optional<Compiler> compiler_;
};

}  // namespace
}  // namespace tenon::openvino

extern "C" const TenonPlugin* tenon_plugin_entry(const TenonHost* host) {
  return tenon::plugin::Export<tenon::openvino::Device>(host, "openvino", TENON_VERSION, TENON_PLUGIN_LOADS_DRIVERS);
}
