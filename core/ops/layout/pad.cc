// PAD, PADV2 and MIRROR_PAD put borders around a tensor.
#include "core/ops/layout/common.h"

namespace tenon::ops {
namespace {

// REFLECT leaves the edge itself out of the mirror image; SYMMETRIC repeats it.
int64_t GetMirrorOffset(const Attributes& attributes) {
  return attributes.Text("mode", "REFLECT") == "REFLECT" ? 1 : 0;
}

template <bool kMirrors>
Status InferPad(ShapeContext& op) {
  TENON_ASSIGN(const Shape padding, ReadExactSizes(op, 1, 2 * op.rank(0), "two for each axis"));
  if (op.has_input(2)) TENON_TRY(op.RequireScalar(2));
  Shape padded = op.shape(0);
  for (size_t i = 0; i < padding.size(); ++i) {
    if (kMirrors && ProvablyLess(Max(op.shape(0)[i / 2] - GetMirrorOffset(op.attributes()), 0), padding[i])) {
      return MakeInvalidInputError("{} is too small on axis {} to mirror {} elements", op.Describe(0), i / 2,
                                   padding[i].ToString());
    }
    padded[i / 2] += padding[i];
  }
  op.Resolve("padding", padding);
  op.SetOutput(0, std::move(padded));
  return {};
}

// Writes each element of the output once: first the input, then the borders from the last axis to the first.
class Padder {
 public:
  explicit Padder(KernelContext& op)
      : op_(op),
        inner_(op.input(0).shape),
        padding_(op.resolved("padding")),
        strides_(DenseStrides(op.output().shape)) {}

  void PadWithValue(const TensorView& value) const {
    CopyInput();
    ForEachBorder([&](size_t axis, int64_t start, int64_t width, bool /*is_before*/) {
      StridedCopy copy(value, op_.output());
      for (size_t outer = 0; outer < axis; ++outer) {
        copy.Skip(0, GetLeadingPadding(outer) * strides_[outer]).Repeat(inner_[outer], 0, strides_[outer]);
      }
      copy.Skip(0, start * strides_[axis]).Repeat(width * strides_[axis], 0, 1).Run(op_.threads());
    });
  }

  void PadWithReflection(int64_t mirror_offset) const {
    CopyInput();
    ForEachBorder([&](size_t axis, int64_t start, int64_t width, bool is_before) {
      StridedCopy copy(op_.output(), op_.output());
      for (size_t outer = 0; outer < axis; ++outer) {
        const int64_t stride = strides_[outer];
        copy.Skip(GetLeadingPadding(outer) * stride, GetLeadingPadding(outer) * stride)
            .Repeat(inner_[outer], stride, stride);
      }
      const int64_t source = is_before ? 2 * width - 1 + mirror_offset : start - 1 - mirror_offset;
      const int64_t stride = strides_[axis];
      copy.Skip(source * stride, start * stride).Repeat(width, -stride, stride).Repeat(stride, 1, 1).Run(op_.threads());
    });
  }

 private:
  int64_t GetLeadingPadding(size_t axis) const { return padding_[2 * axis]; }

  void CopyInput() const {
    const Extents from = DenseStrides(inner_);
    StridedCopy copy(op_.input(0), op_.output());
    for (size_t axis = 0; axis < inner_.size(); ++axis) {
      copy.Skip(0, GetLeadingPadding(axis) * strides_[axis]).Repeat(inner_[axis], from[axis], strides_[axis]);
    }
    copy.Run(op_.threads());
  }

  template <class Write>
  void ForEachBorder(const Write& write) const {
    for (size_t axis = inner_.size(); axis-- > 0;) {
      const int64_t after = padding_[2 * axis + 1];
      if (GetLeadingPadding(axis) > 0) write(axis, 0, GetLeadingPadding(axis), true);
      if (after > 0) write(axis, GetLeadingPadding(axis) + inner_[axis], after, false);
    }
  }

  KernelContext& op_;
  ExtentsView inner_;
  ExtentsView padding_;
  Extents strides_;  // Of the output.
};

Status EvaluatePad(KernelContext& op) {
  const Zero zero(op.output());
  Padder(op).PadWithValue(op.has_input(2) ? op.input(2) : zero.view());
  return {};
}

Status EvaluateMirrorPad(KernelContext& op) {
  Padder(op).PadWithReflection(GetMirrorOffset(op.attributes()));
  return {};
}

}  // namespace

void DefinePad(OpTable& table) {
  for (const char* name : {"PAD", "PADV2"}) {
    table.Add(MakeDataMovementOp(name, {Data("input"), Sizes("paddings"), Data("value").Optional()}, InferPad<false>,
                                 EvaluatePad));
  }
  table.Add(MakeDataMovementOp("MIRROR_PAD", {Data("input"), Sizes("paddings")}, InferPad<true>, EvaluateMirrorPad));
}

}  // namespace tenon::ops
