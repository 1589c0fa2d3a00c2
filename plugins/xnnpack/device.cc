// The plugin's entry point, and its one device: the CPU.
#include <xnnpack.h>

#include "lowering/table.h"
#include "program/instance.h"
#include "program/program.h"
#include "tenon/plugin.hpp"
#include "tenon/plugin/extensions.hpp"
#include "tenon/plugin/options.hpp"
#include "xnn/allocator.h"
#include "xnn/status.h"

namespace tenon::xnnpack {
namespace {

class Device : public plugin::Device {
 public:
  // Cached weights are packed for one set of kernels, so the driver names it.
  static std::vector<plugin::DeviceInfo> List() {
    const Kernels* kernels = FindKernels();
    return {{.name = "CPU",
             .driver = kernels ? std::string("XNNPACK, ") + kernels->name : "XNNPACK",
             .flags = TENON_DEVICE_CPU_BASELINE}};
  }

  Device(uint32_t /*index*/, const TenonDeviceConfig& config)
      : settings_{.threads = *config.threads, .precision = config.precision, .kernels = FindKernels()} {
    CheckXnnStatus(xnn_initialize(GetHostAllocator()), "initialize");
    const auto kernels =
        plugin::DeviceOptions(config, {"kernels"}).GetChoice("kernels", {"fastest", "avx2", "library"});
    if (kernels == "avx2" && FindAvx2Kernels()) settings_.kernels = FindAvx2Kernels();
    settings_.prefers_xnn = kernels == "library";
    // About half the peak of two vector units at 3 GHz, which is what whole models sustain.
    const auto workers = static_cast<double>(settings_.threads.worker_count);
    const double lanes = settings_.kernels ? static_cast<double>(settings_.kernels->lanes) : 4;
    cost_ = {.struct_size = sizeof cost_,
             .operations_per_second = workers * lanes * 7e9,
             .bytes_per_second = workers * 20e9,
             .seconds_per_node = 0.2e-6,
             .seconds_per_partition = 0.2e-6};
  }

  void Query(Graph graph, plugin::Verdicts verdicts) override { QuerySupportedNodes(graph, verdicts); }

  std::unique_ptr<plugin::Program> Compile(Graph partition) override {
    auto weights = std::make_unique<PackedWeights>();
    std::vector<Operation> operations = LowerNodes(partition, settings_, *weights);
    return std::make_unique<Program>(partition, std::move(operations), std::move(weights));
  }

  std::unique_ptr<plugin::Context> CreateContext() override { return std::make_unique<Context>(settings_.threads); }

  const void* FindExtension(std::string_view name) override {
    return plugin::SelectExtension(name, plugin::kStateExtension<Instance>, cost_);
  }

 private:
  Settings settings_;
  TenonCostExtension cost_;
};

}  // namespace
}  // namespace tenon::xnnpack

extern "C" const TenonPlugin* tenon_plugin_entry(const TenonHost* host) {
  return tenon::plugin::Export<tenon::xnnpack::Device>(host, "xnnpack", TENON_VERSION);
}
