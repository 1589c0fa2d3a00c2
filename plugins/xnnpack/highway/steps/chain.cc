#include "highway/steps/chain.h"

namespace tenon::xnnpack {

ChainStep::ChainStep(const Environment& environment, const ChainPlan& plan) : PlannedStep(environment, plan) {
  layers_.reserve(plan.size());
  for (const GemmPlan& layer : plan) layers_.emplace_back(layer, workers_);
  workers_.SetWorkEstimate(INFINITY);  // Only large tensors are tiled, so the tilers always use all workers.
}

size_t ChainStep::Resize(Graph sized) {
  // In reverse, so that the consumer of an empty tensor declines the shape before its producer is resized.
  for (auto layer = layers_.rbegin(); layer != layers_.rend(); ++layer) layer->Resize(sized);
  parts_.clear();
  int64_t part_scratch_bytes = 0;
  std::array<int64_t, 2> result_bytes = {};
  for (std::span<const GemmExecutor> remaining = layers_; !remaining.empty();) {
    const std::span<const GemmExecutor> part =
        remaining.first(FusedConvolutionTiler::CountProfitableLayers(remaining, workers_.count()));
    remaining = remaining.subspan(part.size());
    int64_t& bytes = result_bytes[parts_.size() % 2];
    if (!remaining.empty()) bytes = std::max(bytes, part.back().output_bytes());
    part_scratch_bytes = std::max(part_scratch_bytes, parts_.emplace_back(part, workers_).scratch_bytes());
  }
  if (parts_.size() == 1) return part_scratch_bytes;
  ScratchLayout layout;
  layout.Add(part_scratch_bytes);
  results_ = {layout.Add(result_bytes[0]), layout.Add(result_bytes[1])};
  return layout.size();
}

void ChainStep::Run(const Memory& memory) {
  const void* input = memory.data<void>(plan_.front().first_layer().input);
  for (size_t part = 0; part + 1 < parts_.size(); ++part) {
    std::byte* const result = memory.scratch + results_[part % 2];
    parts_[part].Run(std::exchange(input, result), parts_[part].layers().back().plan().layer.MakeEpilogue(result),
                     memory);
  }
  parts_.back().Run(input, plan_.back().layer.MakeOutputEpilogue(memory), memory);
}

}  // namespace tenon::xnnpack
