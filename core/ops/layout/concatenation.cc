// CONCATENATION joins tensors along an axis that they have, PACK along a new one.
#include <numeric>

#include "core/ops/layout/common.h"
#include "core/ops/support/activation.h"

namespace tenon::ops {
namespace {

// Adds by halves, because each addition of symbolic extents takes time proportional to their term count.
Dim SumExtents(const ShapeContext& op, int axis, int begin, int end) {
  if (end - begin == 1) return op.rank(begin) == 0 ? Dim(1) : op.shape(begin)[axis];
  const int middle = std::midpoint(begin, end);
  return SumExtents(op, axis, begin, middle) + SumExtents(op, axis, middle, end);
}

Status InferConcatenation(ShapeContext& op) {
  if (GetActivation(op.attributes()) != Activation::kNone)
    return MakeUnsupportedError("fused_activation_function is {}; expected NONE",
                                op.attributes().Text("fused_activation_function"));
  Shape joined = op.shape(0);
  // Scalars join into a vector, as converters rely on when they assemble a shape.
  if (joined.empty()) joined.push_back(1);
  TENON_ASSIGN(const int axis, op.Axis(op.attributes().Int("axis"), static_cast<int>(joined.size())));
  for (int i = 1; i < op.input_count(); ++i) {
    TENON_TRY(op.RequireRank(i, op.rank(0)));
    if (op.rank(i) == 0) continue;
    joined[axis] = op.shape(i)[axis];
    TENON_ASSIGN(joined, op.RequireShape(i, joined, "as in input 0; inputs may differ only on the concatenation axis"));
  }
  joined[axis] = SumExtents(op, axis, 0, op.input_count());
  op.Resolve("axis", {axis});
  op.SetOutput(0, joined);
  return {};
}

Status InferPack(ShapeContext& op) {
  Shape packed = op.shape(0);
  for (int i = 1; i < op.input_count(); ++i) {
    TENON_ASSIGN(packed, op.RequireShape(i, packed, "as in input 0"));
  }
  TENON_ASSIGN(const int axis, op.Axis(op.attributes().Int("axis"), op.rank(0) + 1));
  packed.insert(packed.begin() + axis, op.input_count());
  op.Resolve("axis", {axis});
  op.SetOutput(0, packed);
  return {};
}

// For each index of the outer axes, copies one contiguous chunk from each input, in order.
Status EvaluateConcatenation(KernelContext& op) {
  const MutableTensorView& output = op.output();
  const int64_t rows = ElementCount(output.shape.first(op.resolved("axis")[0]));
  const int64_t row_length = output.count() / rows;
  int64_t column = 0;
  for (int i = 0; i < op.input_count(); ++i) {
    const int64_t chunk_size = op.input(i).count() / rows;
    if (const bool is_in_place = i == 0 && op.input(0).data == output.data; !is_in_place) {
      StridedCopy(op.input(i), output)
          .Skip(0, column)
          .Repeat(rows, chunk_size, row_length)
          .Repeat(chunk_size, 1, 1)
          .Run(op.threads());
    }
    column += chunk_size;
  }
  return {};
}

}  // namespace

void DefineConcatenation(OpTable& table) {
  table.Add(
      MakeDataMovementOp("CONCATENATION", {Data("values").Repeated()}, InferConcatenation, EvaluateConcatenation));
  table.Add(MakeDataMovementOp("PACK", {Data("values").Repeated()}, InferPack, EvaluateConcatenation));
}

}  // namespace tenon::ops
