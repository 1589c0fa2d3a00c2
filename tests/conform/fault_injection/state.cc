// The state extension. A run reads all inputs before it writes, so an update in place only has to save its slices.
#include <cmath>

#include "objects.h"
#include "switches.h"

namespace fault_injection {
namespace {

void SaveSliceRegion(const TenonIo& io, int32_t output, TenonRegion region) {
  if (IsEnabled("skips-save")) return;
  if (IsEnabled("saves-first-run-only")) region.run_count = 1;
  if (IsEnabled("saves-past-the-end")) region.offset += io.outputs[output]->bytes;
  if (IsEnabled("saves-whole-buffer")) region = {0, io.outputs[output]->bytes, 1, io.outputs[output]->bytes};
  if (IsEnabled("ignores-failed-save")) return static_cast<void>(io.save_region(&io, output, &region));
  tenon::plugin::SaveRegion(io, output, region);
}

}  // namespace

tenon::plugin::BufferAssignment AssignBuffers(Graph partition) {
  tenon::plugin::BufferAssignment assignment(partition);
  for (uint32_t index = 0; index < partition.node_count(); ++index) {
    const tenon::plugin::Node node = partition.node(index);
    if (node.op() == "RESHAPE") {
      assignment.AddAlias(node.inputs()[0], node.outputs()[0]);
      continue;
    }
    assignment.AddStep(node.inputs(), node.outputs());
    assignment.MarkUpdate(node.inputs(), node.inputs()[0], node.outputs()[0], tenon::plugin::GetUpdateKind(node));
  }
  assignment.Finish();
  return assignment;
}

int32_t Instance::GetUpdatedInput(uint32_t output) const {
  const Graph graph = program_.partition;
  if (IsEnabled("updates-any-input")) return 0;
  if (IsEnabled("updates-live-input") && graph.outputs()[output] == graph.node(0).outputs()[0])
    return static_cast<int32_t>(std::ranges::find(graph.inputs(), graph.node(0).inputs()[0]) - graph.inputs().begin());
  return assignment_.GetUpdatedInput(output);
}

void Instance::SaveRegions(const TenonIo& io) const {
  const Graph graph = program_.partition;
  for (uint32_t index = 0; index < graph.node_count(); ++index) {
    const tenon::plugin::Node node = graph.node(index);
    const int32_t output = node.op() == "DYNAMIC_UPDATE_SLICE" ? assignment_.GetUpdatedOutput(node.outputs()[0]) : -1;
    if (output < 0 || GetAddress(*io.outputs[output]) != GetAddress(*io.inputs[GetUpdatedInput(output)])) continue;
    const Tensor start = node.input(2);
    const auto* indices =
        start.is_constant() ? start.data<std::byte>() : GetAddress(*io.inputs[assignment_.buffer(start.id()).io_index]);
    Dims begin(start.dim(0));
    for (size_t axis = 0; axis < begin.size(); ++axis) begin[axis] = std::lround(Load(start, indices + 4 * axis));
    tenon::plugin::SliceUpdate(sizes_.dims[node.outputs()[0]], sizes_.dims[node.inputs()[1]], sizeof(float))
        .ForEachRegion(begin.data(),
                       [&](const TenonRegion&, const TenonRegion& region) { SaveSliceRegion(io, output, region); });
  }
}

TenonCode CopyOnDevice(TenonContext* context, const TenonBuffer* from, const TenonRegion* from_region,
                       const TenonBuffer* to, const TenonRegion* to_region, TenonMessage* /*error*/) {
  TenonRegion source = *from_region;
  if (IsEnabled("copy-ignores-stride")) source.stride = source.run_bytes;
  const auto copy = [from = GetAddress(*from), source, to = GetAddress(*to), target = *to_region] {
    tenon::plugin::CopyHostRegion(from, source, to, target);
  };
  std::deque<Context::Work>& queue = static_cast<Context*>(context)->queue;
  queue.insert(IsEnabled("copies-newest-first") ? queue.begin() : queue.end(), {nullptr, copy});
  return TENON_OK;
}

}  // namespace fault_injection
