// A plugin's programs, contexts and instances, behind core's interfaces.
#pragma once

#include <memory>

#include "core/backend/accelerator.h"
#include "core/backend/graph_view.h"
#include "core/cache/packed_weights.h"
#include "core/plugin/plugin_device.h"

namespace tenon {

Result<std::unique_ptr<Context>> CreatePluginContext(const PluginDevice& device);

// `device` and `graph` must outlive the program.
class PluginProgram : public CacheableProgram {
 public:
  // Describes the region, at `sizes` if that is not null. Compile or Load comes next.
  PluginProgram(const PluginDevice& device, const Graph& graph, const Region& region, const GraphSizes* sizes,
                PackingSettings packing);
  ~PluginProgram() override;

  const TenonGraph& partition() const override { return view_.raw(); }

  Status Compile() override;
  // These two need the cache extension. Load takes all that Save once appended.
  Status Load(SharedBytes saved) override;
  Status Save(const CacheDirectory::Append& append) const override;

  Result<std::unique_ptr<Instance>> Instantiate(Context& context) override;

 private:
  const PluginDevice& device_;
  const Graph& graph_;
  const Region region_;
  GraphView view_;
  const PackingSettings packing_;
  PackedWeights weights_;
  SharedBytes saved_;
  std::optional<TenonProgram*> handle_;  // A plugin's handle may be null.
};

}  // namespace tenon
