// The plugin's entry point, and its devices.
#include <ranges>

#include "driver/discovery.h"
#include "program/instance.h"
#include "tenon/plugin/extensions.hpp"

namespace tenon::opencl {
namespace {

class Device : public plugin::Device {
 public:
  using VendorException = cl::Error;
  static Failure TranslateException(const cl::Error& error) { return MakeFailure(error); }

  static std::vector<plugin::DeviceInfo> List() {
    return GetAllDevices() | std::views::transform(DescribeDevice) | std::ranges::to<std::vector>();
  }

  Device(uint32_t index, const TenonDeviceConfig& config)
      : settings_(index, config),
        cost_(EstimateCost(settings_.device)),
        library_(KernelLibrary::GetOrCreate(settings_)),
        allocator_(settings_) {}

  void Query(Graph graph, plugin::Verdicts verdicts) override {
    plugin::QuerySupportedNodes(graph, verdicts, GetUnsupportedReason);
  }

  std::unique_ptr<plugin::Program> Compile(Graph partition) override { return Load(partition, {}); }

  std::unique_ptr<plugin::Program> Load(Graph partition, std::span<const std::byte> saved) {
    return library_->RunWithContext([&] { return std::make_unique<Program>(partition, *library_, allocator_, saved); });
  }

  std::unique_ptr<plugin::Context> CreateContext() override {
    return library_->RunWithContext(
        [&] { return std::make_unique<Context>(*library_, allocator_, settings_.queue, cost_); });
  }

  const void* FindExtension(std::string_view name) override {
    return plugin::SelectExtension(name, plugin::kMemoryExtension<Context>, plugin::kFenceExtension<Instance>,
                                   plugin::kCacheExtension<Device, Program>, cost_);
  }

 private:
  Settings settings_;
  TenonCostExtension cost_;
  std::shared_ptr<KernelLibrary> library_;
  Allocator allocator_;
};

// A forked child leaves what it inherited to the end of the process: releasing it would wait for the driver's threads.
template <class Class, class Handle>
void DestroyUnlessForked(Handle* handle) {
  if (!IsForkedChild()) delete static_cast<Class*>(handle);
}

TenonPlugin AddForkGuards(TenonPlugin table) {
  table.close_device = DestroyUnlessForked<Device>;
  table.destroy_program = DestroyUnlessForked<Program>;
  table.destroy_context = DestroyUnlessForked<Context>;
  table.destroy_instance = DestroyUnlessForked<Instance>;
  return table;
}

}  // namespace
}  // namespace tenon::opencl

extern "C" const TenonPlugin* tenon_plugin_entry(const TenonHost* host) {
  const TenonPlugin* exported =
      tenon::plugin::Export<tenon::opencl::Device>(host, "opencl", TENON_VERSION, TENON_PLUGIN_LOADS_DRIVERS);
  static const TenonPlugin kPlugin = tenon::opencl::AddForkGuards(*exported);
  return &kPlugin;
}
