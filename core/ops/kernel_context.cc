#include "core/ops/kernel_context.h"

#include <algorithm>

#include "core/ops/op_def.h"

namespace tenon {

Result<std::byte*> Workspace::Allocate(size_t bytes) {
  if (used_block_count_ == blocks_.size()) blocks_.emplace_back();
  TENON_TRY(blocks_[used_block_count_].Reserve(bytes));
  return blocks_[used_block_count_++].data();
}

ExtentsView KernelContext::resolved(std::string_view name) const {
  const auto entry = std::ranges::find_if(resolved_, [&](const Resolved& each) { return each.name == name; });
  return entry == resolved_.end() ? ExtentsView() : entry->values;
}

int KernelContext::output_count() const { return static_cast<int>(outputs_.size() - GetStateInputs(node_).size()); }

const MutableTensorView& KernelContext::state(int input) const {
  const Extents states = GetStateInputs(node_);
  return outputs_[output_count() + (std::ranges::find(states, input) - states.begin())];
}

}  // namespace tenon
