// BATCH_MATMUL multiplies matrices in the last two axes, either perhaps transposed, and broadcasts the other axes.
#include <algorithm>
#include <cmath>

#include "core/ops/op.h"
#include "core/ops/quantization.h"
#include "core/ops/support/broadcast.h"
#include "core/ops/support/gemm.h"

namespace tenon::ops {
namespace {

enum : uint8_t { kLeft, kRight };

bool IsTransposed(const Attributes& attributes, int input) {
  return attributes.Bool(input == kLeft ? "adj_x" : "adj_y");
}

Status CheckTypes(const ShapeContext& op) {
  const bool has_int32_output = op.output_tensor(0).type == DataType::kInt32;
  for (const int input : {kLeft, kRight}) {
    const Tensor& tensor = op.input_tensor(input);
    const bool is_int8 = tensor.type == DataType::kInt8 && (!tensor.quantization || tensor.quantization->per_tensor());
    if (has_int32_output && !is_int8) {
      return MakeUnsupportedError("{} must be int8 with at most one scale, because the output is int32",
                                  op.Describe(input));
    }
    if (has_int32_output && tensor.quantization && tensor.quantization->zero_points[0] != 0) {
      return MakeUnsupportedError(
          "{} has zero point {}, but an int32 output requires 0. Quantize the operand symmetrically.",
          op.Describe(input), tensor.quantization->zero_points[0]);
    }
    if (!has_int32_output && kI8.Contains(tensor)) {
      return MakeUnsupportedError("{} is int8 with no scale, so the output must be int32", op.Describe(input));
    }
  }
  return {};
}

Status InferBatchMatmul(ShapeContext& op) {
  TENON_TRY(CheckTypes(op));
  TENON_TRY(op.RequireRankAtLeast(kLeft, 2));
  TENON_TRY(op.RequireRankAtLeast(kRight, 2));
  const auto row_axis = [&](int input) { return op.rank(input) - (IsTransposed(op.attributes(), input) ? 1 : 2); };
  const auto column_axis = [&](int input) { return op.rank(input) - (IsTransposed(op.attributes(), input) ? 2 : 1); };
  const auto batch = [&](int input) { return Shape(op.shape(input).begin(), op.shape(input).end() - 2); };
  TENON_TRY(op.RequireDim(kLeft, column_axis(kLeft), op.shape(kRight)[row_axis(kRight)],
                          "to match the axis that is summed over in input 1"));
  TENON_ASSIGN(Shape output, BroadcastShapes(op, batch(kLeft), batch(kRight)));
  output.push_back(op.shape(kLeft)[row_axis(kLeft)]);
  output.push_back(op.shape(kRight)[column_axis(kRight)]);
  op.SetOutput(0, std::move(output));
  return {};
}

// Calls `multiply(left, right, first)` for each of the output's matrices, which starts at its element `first`.
template <class Multiply>
void ForEachGemm(KernelContext& op, const float* left, const float* right, Multiply multiply) {
  const auto batch = [](ExtentsView shape) { return ExtentsView(shape.first(shape.size() - 2)); };
  const auto matrix = [&](int input, const float* values, int64_t index) {
    const ExtentsView size = op.input(input).shape.last(2);
    const Matrix stored = {values + index * size[0] * size[1], size[0], size[1]};
    return IsTransposed(op.attributes(), input) ? stored.Transposed() : stored;
  };
  const ExtentsView output = op.output().shape;
  const BroadcastLoop loop(batch(output), {batch(op.input(kLeft).shape), batch(op.input(kRight).shape)});
  const int64_t matrix_size = ElementCount(output.last(2));
  const int64_t cost = matrix_size * matrix(kLeft, left, 0).columns;
  op.threads().ForRanges(ElementCount(batch(output)), cost, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const BroadcastLoop::PerInput indices = loop.GetOffsets(i);
      multiply(matrix(kLeft, left, indices[kLeft]), matrix(kRight, right, indices[kRight]), i * matrix_size);
    }
  });
}

// Recovers the stored integers of an input, which operand conversion has dequantized if it has a scale.
Result<const float*> ReadStoredIntegers(const KernelContext& op, int input) {
  TENON_ASSIGN(const std::span<float> values, op.Scratch<float>(op.input(input).count()));
  ToFloat(op.input(input), 0, values);
  if (const auto& quantization = op.graph().tensors[op.node().inputs[input]].quantization) {
    for (float& value : values) value = std::round(value / quantization->scales[0]);
  }
  return values.data();
}

// An exact integer GEMM on the stored values. Scales are ignored.
Status MultiplyIntegers(KernelContext& op) {
  TENON_ASSIGN(const float* all_left, ReadStoredIntegers(op, kLeft));
  TENON_ASSIGN(const float* all_right, ReadStoredIntegers(op, kRight));
  const std::span<uint32_t> sums = op.output().As<uint32_t>();  // Unsigned, so that overflow wraps.
  TENON_ASSIGN(const std::span<float> partial_sums, op.Scratch<float>(std::ssize(sums)));
  std::ranges::fill(sums, 0);
  ForEachGemm(op, all_left, all_right, [&](const Matrix& left, const Matrix& right, int64_t first) {
    constexpr int64_t kExactTerms = (1 << 24) / (128 * 128);
    const std::span<float> partial = partial_sums.subspan(first, left.rows * right.columns);
    for (int64_t k = 0; k < left.columns; k += kExactTerms) {
      const int64_t terms = std::min(kExactTerms, left.columns - k);
      FillRows({}, partial);
      AccumulateGemm(op.threads(), left.Columns(k, terms), right.Rows(k, terms), partial.data(), right.columns);
      for (size_t i = 0; i < partial.size(); ++i) sums[first + i] += static_cast<uint32_t>(std::lrint(partial[i]));
    }
  });
  return {};
}

Status EvaluateBatchMatmul(KernelContext& op) {
  if (op.output().type == DataType::kInt32) return MultiplyIntegers(op);
  const std::span<float> sums = op.output().As<float>();
  FillRows({}, sums);
  ForEachGemm(op, op.input(kLeft).As<float>().data(), op.input(kRight).As<float>().data(),
              [&](const Matrix& left, const Matrix& right, int64_t first) {
                AccumulateGemm(op.threads(), left, right, &sums[first], right.columns);
              });
  return {};
}

Operand MakeRealOrIntegerOperand(const char* name, TypeSet integers) {
  Operand operand = Real(name);
  operand.types = operand.types | integers;
  return operand;
}

}  // namespace

void DefineBatchMatmul(OpTable& table) {
  table.Add({.name = "BATCH_MATMUL",
             .types = kRealTypes | kI8,
             .inputs = {Data("left"), MakeRealOrIntegerOperand("right", kI8)},
             .outputs = {MakeRealOrIntegerOperand("output", kI32)},
             .infer = InferBatchMatmul,
             .evaluate = EvaluateBatchMatmul});
}

}  // namespace tenon::ops
