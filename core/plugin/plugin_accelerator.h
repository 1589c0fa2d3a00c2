// A plugin's device as an Accelerator.
#pragma once

#include <memory>

#include "core/backend/accelerator.h"
#include "core/cache/packed_weights.h"
#include "core/ops/op_table.h"
#include "core/plugin/plugin_device.h"

namespace tenon {

class PluginAccelerator : public Accelerator {
 public:
  // `options` are those that the device was opened with.
  explicit PluginAccelerator(std::shared_ptr<const PluginDevice> device, Options options = {});

  const std::shared_ptr<const PluginDevice>& device() const { return device_; }

  const std::string& name() const override { return device_->name; }
  Result<std::vector<NodeSupport>> Query(const Graph& graph, std::span<const NodeId> offered) override;
  Result<std::shared_ptr<Program>> Compile(const Graph& graph, const Region& region) override;
  Result<std::unique_ptr<Context>> CreateContext() override;

 private:
  bool takes_fixed_shapes() const { return (device_->info.flags & TENON_DEVICE_FIXED_SHAPES) != 0; }
  const char* GetUnsupportedReason(const Graph& graph, const Node& node) const;
  Result<std::shared_ptr<Program>> CompileAt(const Graph& graph, const Region& region, const GraphSizes* sizes);

  const std::shared_ptr<const PluginDevice> device_;
  const Options options_;
  std::optional<CompileCache> cache_;
  PackingSettings packing_;
};

using DeviceGetter = std::function<Result<std::shared_ptr<const PluginDevice>>()>;

// Adds shape rules for those custom operators, where `table` has none. `get_device` is called each time a rule is.
void DefineDeviceOperators(std::span<const std::string> names, const DeviceGetter& get_device, OpTable& table);

}  // namespace tenon
