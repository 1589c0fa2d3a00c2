#include "core/isolation/shared_constants.h"

#include "core/backend/graph_view.h"
#include "core/base/copy.h"
#include "core/platform/mapped_pages.h"

namespace tenon::isolation {

GraphConstants SharedConstants::Share(const TenonGraph& graph) {
  struct Missing {
    std::span<const std::byte> data;
    std::shared_ptr<SharedConstant> copy;
    size_t offset;
  };
  std::vector<Missing> missing;
  size_t bytes = 0;
  GraphConstants constants(graph.tensor_count);
  child_.RequireOwnership();  // In a forked process, `mutex_` may be locked forever.
  const std::scoped_lock lock(mutex_);
  std::erase_if(copies_, [](const auto& entry) { return entry.second.expired(); });
  for (uint32_t id = 0; id < graph.tensor_count; ++id) {
    if ((graph.tensors[id]->flags & TENON_TENSOR_CONSTANT) == 0) continue;
    const std::span<const std::byte> data = GetTensorData(*graph.tensors[id]);
    std::weak_ptr<const SharedConstant>& known = copies_[{data.data(), data.size()}];
    constants[id] = known.lock();
    if (constants[id]) continue;
    known = constants[id] = missing.emplace_back(Missing{data, std::make_shared<SharedConstant>(), bytes}).copy;
    bytes += AlignUp(data.size() + 1, kHostAlignment);  // Even an empty one has an address of its own.
  }
  if (missing.empty()) return constants;

  try {
    const auto block = std::make_shared<SharedBlock>(child_, bytes, SharedBlock::Access::kChildReads);
    for (const auto& [data, copy, offset] : missing) {
      CopyAll(data, block->data() + offset);
      DropMappedPages(data);
      *copy = {block, block->address_in_child() + offset};
    }
    block->UnmapFromApp();
  } catch (...) {
    for (const Missing& each : missing) copies_.erase({each.data.data(), each.data.size()});
    throw;
  }
  return constants;
}

}  // namespace tenon::isolation
