// SUM, MEAN and the REDUCE operators, which combine all the elements along some axes.
#include <algorithm>

#include "core/base/copy.h"
#include "core/ops/op.h"
#include "core/ops/reduction/reduce_kernel.h"
#include "core/ops/support/broadcast.h"
#include "core/ops/support/scalar_math.h"
#include "core/ops/support/type_list.h"
#include "core/ops/support/value_propagation.h"

namespace tenon::ops {
namespace {

// Sorted and unique. A scalar has nothing to reduce, whatever axes are named.
Result<Extents> ReadReducedAxes(ShapeContext& op) {
  if (op.rank(0) == 0) return Extents();
  TENON_ASSIGN(Extents axes, op.Integers(1));
  for (int64_t& axis : axes) {
    TENON_ASSIGN(axis, op.Axis(axis, op.rank(0)));
  }
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return axes;
}

// Combines the input's values that fall on element `index` of an output of shape `keep_dims_shape`.
Dim TrackReduction(const ShapeContext& op, const Shape& keep_dims_shape, int64_t index, DimFunction track) {
  const BroadcastLoop loop(ToExtents(op.shape(0)), {ToExtents(keep_dims_shape)});
  const Shape& values = *op.tracked(0);
  std::optional<Dim> result;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (loop.GetOffsets(i)[0] == index) result = result ? track(*result, values[i]) : values[i];
  }
  return result.value_or(Dim::kUndefined);
}

Status InferReduce(ShapeContext& op, DimFunction track) {
  const bool keep_dims = op.attributes().Bool("keep_dims");
  if (!op.data(1) && op.rank(0) > 0 && (keep_dims || ElementCount(op.shape(1)) == 1)) {
    op.SetOutput(0, op.UnknownShape(op.rank(0) - (keep_dims ? 0 : 1)));
    return {};
  }
  TENON_ASSIGN(const Extents axes, ReadReducedAxes(op));
  op.Resolve("axes", ToShape(axes));
  Shape keep_dims_shape = op.shape(0);
  for (const int64_t axis : axes) keep_dims_shape[axis] = 1;
  Shape shape = keep_dims_shape;
  for (auto axis = axes.rbegin(); !keep_dims && axis != axes.rend(); ++axis) shape.erase(shape.begin() + *axis);
  if (track && op.tracked(0)) {
    SetTrackedOutput(op, shape, [&](int64_t index) { return TrackReduction(op, keep_dims_shape, index, track); });
  } else {
    op.SetOutput(0, std::move(shape));
  }
  return {};
}

template <class Function, class T>
Status ReduceInto(KernelContext& op, const TensorView& input, std::span<T> output) {
  if (input.count() > 0) {
    return ReduceAxes(op, input, op.resolved("axes"), ReduceColumns<Function, T>,
                      std::as_writable_bytes(output).data());
  }
  std::ranges::fill(output, scalar::GetEmptyReductionValue<Function, T>());
  return {};
}

template <class Function, class Types>
Status EvaluateReduce(KernelContext& op) {
  return Types::Dispatch(op.input(0).type,
                         [&]<class T>() { return ReduceInto<Function>(op, op.input(0), op.output().As<T>()); });
}

// The mean of zero elements is NaN.
Status ComputeFloatMean(KernelContext& op, int64_t terms) {
  const std::span<float> means = op.output().As<float>();
  TENON_TRY(ReduceInto<scalar::Add>(op, op.input(0), means));
  for (float& mean : means) mean /= static_cast<float>(terms);
  return {};
}

// Summed in 64 bits, and rounded towards zero. The mean of zero elements is 0.
template <class T>
Status ComputeIntegerMean(KernelContext& op, int64_t terms) {
  const TensorView& input = op.input(0);
  TENON_ASSIGN(const std::span widened, op.Scratch<int64_t>(input.count()));
  TENON_ASSIGN(const std::span sums, op.Scratch<int64_t>(op.output().count()));
  CopyAll(input.As<T>(), widened.begin());
  TENON_TRY(ReduceInto<scalar::Add>(op, {DataType::kInt64, input.shape, std::as_bytes(widened).data()}, sums));
  std::ranges::transform(sums, op.output().As<T>().begin(),
                         [&](int64_t sum) { return static_cast<T>(sum / std::max<int64_t>(terms, 1)); });
  return {};
}

Status EvaluateMean(KernelContext& op) {
  const int64_t terms = op.input(0).count() / op.output().count();
  return CommonNumbers::Dispatch(op.input(0).type, [&]<class T>() {
    if constexpr (std::integral<T>) return ComputeIntegerMean<T>(op, terms);
    return ComputeFloatMean(op, terms);
  });
}

OpDef MakeReductionOp(const char* name, Status (*evaluate)(KernelContext&), TypeSet types, DimFunction track = nullptr,
                      OperandConversion operand_conversion = OperandConversion::kFloat) {
  return {.name = name,
          .types = types,
          .inputs = {Data("input"), Sizes("axes")},
          .outputs = {Data("output")},
          .operand_conversion = operand_conversion,
          .infer = [track](ShapeContext& op) { return InferReduce(op, track); },
          .evaluate = evaluate};
}

}  // namespace

void DefineReduce(OpTable& table) {
  using Types = CommonNumbers;
  table.Add(MakeReductionOp("MEAN", EvaluateMean, Types::kConverted));
  table.Add(MakeReductionOp("SUM", EvaluateReduce<scalar::Add, Types>, Types::kConverted, TrackAdd));
  table.Add(MakeReductionOp("REDUCE_PROD", EvaluateReduce<scalar::Multiply, Types>, Types::kConverted, TrackMultiply));
  table.Add(MakeReductionOp("REDUCE_MAX", EvaluateReduce<scalar::Maximum, Types>, Types::kConverted, Max,
                            OperandConversion::kOrderPreserving));
  table.Add(MakeReductionOp("REDUCE_MIN", EvaluateReduce<scalar::Minimum, Types>, Types::kConverted, Min,
                            OperandConversion::kOrderPreserving));
  table.Add(MakeReductionOp("REDUCE_ANY", EvaluateReduce<scalar::Or, Booleans>, kBool));
  table.Add(MakeReductionOp("REDUCE_ALL", EvaluateReduce<scalar::And, Booleans>, kBool));
}

}  // namespace tenon::ops
