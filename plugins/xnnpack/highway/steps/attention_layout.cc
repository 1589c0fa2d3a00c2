#include "highway/steps/attention_layout.h"

namespace tenon::xnnpack {
namespace {

// Gives the operands of both composites the same axes, counted from the end: ..., head, token, channel. The mask's
// last axis is the keys.
class AttentionAxes {
 public:
  using enum AttentionLayout::Operand;
  static constexpr int kHead = -3, kToken = -2, kChannel = -1;

  explicit AttentionAxes(Node composite) : composite_(composite) {}

  Tensor GetTensor(int operand) const { return operand == kOutput ? composite_.output() : composite_.input(operand); }

  int64_t GetExtent(int operand, int axis) const {
    const Tensor tensor = GetTensor(operand);
    return tensor && -axis <= tensor.rank() ? tensor.dim(GetStoredAxis(operand, axis)) : 1;
  }

  // The product of the extents of the stored axes after `axis`.
  int64_t GetDenseStride(int operand, int axis) const {
    return CountElements(GetTensor(operand).dims().last(-GetStoredAxis(operand, axis) - 1));
  }

  // 0 for an operand that is broadcast.
  AttentionLayout::Loops::Offsets GetStrides(int axis) const {
    AttentionLayout::Loops::Offsets strides = {};
    for (const int operand : {kQuery, kKey, kValue, kMask, kOutput}) {
      if (GetExtent(operand, axis) == 1) continue;
      strides[operand] = GetDenseStride(operand, axis) / (operand >= kMask ? GetExtent(operand, kChannel) : 1);
    }
    return strides;
  }

 private:
  int GetStoredAxis(int operand, int axis) const {
    constexpr std::string_view kAttributes[] = {"query_axes", "key_axes", "value_axes", "", "output_axes"};
    const std::span<const int64_t> axes = composite_.Ints(kAttributes[operand]);
    return axes.empty() ? axis : static_cast<int>(axes[4 + axis]) - 4;
  }

  Node composite_;
};

}  // namespace

AttentionLayout::AttentionLayout(Node sized) {
  constexpr int kHead = AttentionAxes::kHead, kToken = AttentionAxes::kToken, kChannel = AttentionAxes::kChannel;
  const AttentionAxes axes(sized);
  query_count = axes.GetExtent(kOutput, kToken);
  key_count = axes.GetExtent(kKey, kToken);
  depth = axes.GetExtent(kKey, kChannel);
  value_depth = axes.GetExtent(kOutput, kChannel);
  if (sized.input(kKey).count() == 0) DeclineShape(sized, "the keys are empty; expected at least 1 key");
  if (axes.GetExtent(kQuery, kToken) != query_count || axes.GetExtent(kValue, kToken) != key_count)
    DeclineShape(sized, "the mask is larger than the scores; expected it to broadcast to their shape");
  output_row_count = sized.output().count() / value_depth;
  mask_row_count = sized.input(kMask) ? sized.input(kMask).count() / axes.GetExtent(kMask, kChannel) : 0;
  mask_varies_by_key = axes.GetExtent(kMask, kChannel) > 1;

  token_strides = axes.GetStrides(kToken);
  for (const int operand : {kKey, kValue}) {
    token_strides[operand] = axes.GetDenseStride(operand, kToken);
    channel_strides[operand] = axes.GetDenseStride(operand, kChannel);
  }

  const int64_t key_head_count = std::max(axes.GetExtent(kKey, kHead), axes.GetExtent(kValue, kHead));
  Loops::Offsets head_strides = axes.GetStrides(kHead);
  group = {axes.GetExtent(kOutput, kHead) / key_head_count, head_strides};
  group.strides[kKey] = group.strides[kValue] = 0;
  for (const int operand : {kQuery, kMask, kOutput}) head_strides[operand] *= group.extent;
  heads.AddOuterLoop(key_head_count, head_strides);
  for (int axis = kHead - 1; axis >= -sized.output().rank(); --axis)
    heads.AddOuterLoop(axes.GetExtent(kOutput, axis), axes.GetStrides(axis));
}

}  // namespace tenon::xnnpack
