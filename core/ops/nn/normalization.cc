// Operators that rescale each row of the last axis: SOFTMAX, LOG_SOFTMAX, L2_NORMALIZATION,
// LOCAL_RESPONSE_NORMALIZATION and Circle's RMS_NORM. Also Circle's INSTANCE_NORM, which rescales each channel.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/ops/op.h"
#include "core/ops/reduction/reduce_kernel.h"
#include "core/ops/support/activation.h"
#include "core/ops/support/scalar_math.h"
#include "core/ops/support/vector_math.h"

namespace tenon::ops {
namespace {

using Row = std::span<const float>;

constexpr int64_t kCostPerElement = 8;

Status InferRows(ShapeContext& op) {
  TENON_TRY(op.RequireRankAtLeast(0, 1));
  return InferSameShape(op);
}

Status InferL2Normalization(ShapeContext& op) {
  if (GetActivation(op.attributes()) == Activation::kNone) return InferRows(op);
  return MakeUnsupportedError("fused_activation_function is {}; expected NONE",
                              op.attributes().Text("fused_activation_function"));
}

Status InferLocalResponse(ShapeContext& op) {
  const int64_t radius = op.attributes().Int("radius");
  if (radius < 0) return MakeInvalidModelError("option radius is {}, but cannot be negative", radius);
  return InferRows(op);
}

// Scales and offsets have a value for each index of `axis`, or one for all.
Status InferScaled(ShapeContext& op, int axis) {
  for (int input = 1; input < op.input_count(); ++input) {
    const Dim count = ElementCount(op.shape(input));
    if (ProvablyDifferent(count, 1)) TENON_TRY(op.RequireDim(0, axis, count, "to match its scale and offset"));
  }
  return InferSameShape(op);
}

Status InferRmsNorm(ShapeContext& op) {
  TENON_TRY(op.RequireRankAtLeast(0, 1));
  return InferScaled(op, op.rank(0) - 1);
}

// Inputs are [batch, height, width, channels] or [batch, channels, length].
int GetInstanceChannelAxis(int rank) { return rank == 3 ? 1 : 3; }

Status InferInstanceNorm(ShapeContext& op) {
  if (op.rank(0) != 3 && op.rank(0) != 4) return MakeInvalidInputError("{} must have rank 3 or 4", op.Describe(0));
  return InferScaled(op, GetInstanceChannelAxis(op.rank(0)));
}

float GetChannelValue(Row values, size_t channel) { return values[values.size() == 1 ? 0 : channel]; }

// Calls `normalize(row, results)` for each row, then applies any fused activation.
template <class Normalize>
Status ForEachRow(KernelContext& op, Normalize normalize) {
  const Row input = op.input(0).As<float>();
  const std::span<float> output = op.output().As<float>();
  const int64_t size = op.output().shape.back();
  op.threads().ForRanges(std::ssize(input) / size, size * kCostPerElement, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) normalize(input.subspan(row * size, size), &output[row * size]);
  });
  Activate(GetActivation(op.attributes()), output);
  return {};
}

double SumSquares(Row row) {
  double sum = 0;
  for (const double value : row) sum += value * value;
  return sum;
}

// Calls `finish(row, pivot, powers, sum)` for each row, where `exponentials` are the outputs, set to
// exp(beta * (value - pivot)). The pivot prevents overflow. Short rows are exponentiated many at a time.
template <class Finish>
Status ForEachExponentiatedRow(KernelContext& op, float beta, Finish finish) {
  constexpr int64_t kGroupRows = 128;
  const int64_t size = op.output().shape.back();
  const int64_t rows = op.output().count() / size;
  const int64_t group = std::clamp<int64_t>(2048 / size, 1, kGroupRows);
  op.threads().ForRanges((rows + group - 1) / group, group * size * kCostPerElement, [&](int64_t begin, int64_t end) {
    std::array<float, kGroupRows> pivots;
    for (int64_t first = begin * group; first < std::min(end * group, rows); first += group) {
      const int64_t count = std::min(group, rows - first);
      const Row input = op.input(0).As<float>().subspan(first * size, count * size);
      const std::span<float> exponentials = op.output().As<float>().subspan(first * size, count * size);
      for (int64_t row = 0; row < count; ++row) {
        const float* values = &input[row * size];
        const float pivot =
            beta < 0 ? ReduceRow<scalar::Minimum>(values, size) : ReduceRow<scalar::Maximum>(values, size);
        for (int64_t i = 0; i < size; ++i) exponentials[row * size + i] = beta * (values[i] - pivot);
        pivots[row] = pivot;
      }
      vector_math::Exp(exponentials, exponentials);
      for (int64_t row = 0; row < count; ++row) {
        const std::span<float> results = exponentials.subspan(row * size, size);
        const double sum = std::reduce(results.begin(), results.end(), 0.0, std::plus<double>());
        finish(input.subspan(row * size, size), pivots[row], results, static_cast<float>(sum));
      }
    }
  });
  return {};
}

Status EvaluateSoftmax(KernelContext& op) {
  return ForEachExponentiatedRow(op, op.attributes().Float("beta", 1), [](Row, float, auto exponentials, float sum) {
    const float scale = 1 / sum;
    for (float& exponential : exponentials) exponential *= scale;
  });
}

Status EvaluateLogSoftmax(KernelContext& op) {
  return ForEachExponentiatedRow(op, 1, [](Row row, float pivot, auto results, float sum) {
    const float log_sum = std::log(sum);
    for (size_t i = 0; i < row.size(); ++i) results[i] = row[i] - pivot - log_sum;
  });
}

Status EvaluateL2Normalization(KernelContext& op) {
  return ForEachRow(op, [](Row row, float* results) {
    constexpr double kMinNorm = 1e-6;
    const double scale = 1 / std::max(std::sqrt(SumSquares(row)), kMinNorm);  // The norm may overflow a float.
    for (size_t i = 0; i < row.size(); ++i) results[i] = static_cast<float>(row[i] * scale);
  });
}

Status EvaluateLocalResponseNormalization(KernelContext& op) {
  const auto radius = static_cast<size_t>(op.attributes().Int("radius"));
  const float bias = op.attributes().Float("bias");
  const float alpha = op.attributes().Float("alpha");
  const float beta = op.attributes().Float("beta");
  return ForEachRow(op, [&](Row row, float* results) {
    for (size_t i = 0; i < row.size(); ++i) {
      const Row neighbours = row.first(std::min(row.size(), i + radius + 1)).subspan(i - std::min(i, radius));
      results[i] = row[i] * std::pow(bias + alpha * static_cast<float>(SumSquares(neighbours)), -beta);
    }
  });
}

Status EvaluateRmsNorm(KernelContext& op) {
  const float epsilon = op.attributes().Float("epsilon");
  const Row scales = op.input(1).As<float>();
  return ForEachRow(op, [&](Row row, float* results) {
    const auto rms = static_cast<float>(std::sqrt(SumSquares(row) / static_cast<double>(row.size()) + epsilon));
    for (size_t i = 0; i < row.size(); ++i) results[i] = row[i] / rms * GetChannelValue(scales, i);
  });
}

Status EvaluateInstanceNorm(KernelContext& op) {
  const TensorView& input = op.input(0);
  const float epsilon = op.attributes().Float("epsilon");
  const int64_t channels = input.shape[GetInstanceChannelAxis(input.rank())];
  const int64_t size = input.count() / (input.shape[0] * channels);
  const int64_t stride = input.rank() == 3 ? 1 : channels;
  op.threads().ForRanges(input.shape[0] * channels, size, [&](int64_t begin, int64_t end) {
    for (int64_t instance = begin; instance < end; ++instance) {
      const int64_t channel = instance % channels;
      const int64_t first = input.rank() == 3 ? instance * size : (instance - channel) * size + channel;
      const float* values = &input.As<float>()[first];
      double mean = 0;
      for (int64_t i = 0; i < size; ++i) mean += values[i * stride];
      mean /= static_cast<double>(size);
      double squares = 0;
      for (int64_t i = 0; i < size; ++i) squares += (values[i * stride] - mean) * (values[i * stride] - mean);
      const double scale =
          GetChannelValue(op.input(1).As<float>(), channel) / std::sqrt(squares / static_cast<double>(size) + epsilon);
      const float offset = GetChannelValue(op.input(2).As<float>(), channel);
      float* results = &op.output().As<float>()[first];
      for (int64_t i = 0; i < size; ++i)
        results[i * stride] = static_cast<float>((values[i * stride] - mean) * scale) + offset;
    }
  });
  return Activate(op.attributes(), op.output());
}

}  // namespace

void DefineNormalization(OpTable& table) {
  const auto define = [&](const char* name, std::vector<Operand> inputs, Status (*infer)(ShapeContext&),
                          Status (*evaluate)(KernelContext&), Operand output = Data("output")) {
    table.Add({.name = name,
               .types = kRealTypes,
               .inputs = std::move(inputs),
               .outputs = {output},
               .infer = infer,
               .evaluate = evaluate});
  };
  define("SOFTMAX", {Data("input")}, InferRows, EvaluateSoftmax, Real("output"));  // An 8-bit input may give 16 bits.
  define("LOG_SOFTMAX", {Data("input")}, InferRows, EvaluateLogSoftmax);
  define("L2_NORMALIZATION", {Data("input")}, InferL2Normalization, EvaluateL2Normalization);
  define("LOCAL_RESPONSE_NORMALIZATION", {Data("input")}, InferLocalResponse, EvaluateLocalResponseNormalization);
  define("RMS_NORM", {Data("input"), Real("scale")}, InferRmsNorm, EvaluateRmsNorm);
  define("INSTANCE_NORM", {Data("input"), Real("scale"), Real("offset")}, InferInstanceNorm, EvaluateInstanceNorm);
}

}  // namespace tenon::ops
