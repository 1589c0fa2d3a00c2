// AVERAGE_POOL_2D, L2_POOL_2D and MAX_POOL_2D, and MediaPipe's MaxPoolingWithArgmax2D and its inverse, MaxUnpooling2D.
#include <algorithm>
#include <cmath>
#include <limits>

#include "core/ops/op.h"
#include "core/ops/support/window_sum.h"

namespace tenon::ops {
namespace {

Result<WindowOptions> CheckPool(ShapeContext& op) {
  TENON_TRY(op.RequireRank(0, 4));
  TENON_ASSIGN(WindowOptions options, ReadWindowOptions(op.attributes(), WindowKind::kPool));
  if (op.attributes().Has("custom_options")) {  // So that plugins need not decode them.
    op.Resolve("strides", ToShape(options.strides));
    op.Resolve("window", ToShape(options.size));
  }
  return options;
}

Status InferPool(ShapeContext& op) {
  TENON_ASSIGN(const WindowOptions options, CheckPool(op));
  const Shape pooled = InferWindowShape(op, options, ToShape(options.size), op.shape(0));
  for (int output = 0; output < std::ssize(op.node().outputs); ++output) op.SetOutput(output, pooled);
  return {};
}

Status InferUnpool(ShapeContext& op) {
  TENON_ASSIGN(const WindowOptions options, CheckPool(op));
  TENON_ASSIGN(const Shape input, op.RequireShape(1, op.shape(0), "an index for each value"));
  const Shape output = {input[0], input[1] * options.size[0], input[2] * options.size[1], input[3]};
  ResolveTransposedPadding(op, options, ToShape(options.size), input, output);
  op.SetOutput(0, output);
  return {};
}

bool IsNewMaximum(float value, float best) { return value > best || std::isnan(value); }

// Both exclude padding: `count` is the number of input pixels in the window.
struct Average {
  static float Add(float sum, float value) { return sum + value; }
  static float Finish(float sum, float count) { return sum / count; }
};

struct RootMeanSquare {
  static float Add(float sum, float value) { return sum + value * value; }
  static float Finish(float sum, float count) { return std::sqrt(sum / count); }
};

// Calls `pool(window, position, results)` for each output pixel, then applies the fused activation.
template <class PoolOne>
Status ForEachPosition(KernelContext& op, PoolOne pool) {
  TENON_ASSIGN(const WindowOptions options, ReadWindowOptions(op.attributes(), WindowKind::kPool));
  const ExtentsView input = op.input(0).shape;
  const Window window(op, options, options.size, input, op.output().shape);
  const std::span<float> output = op.output().As<float>();
  const int64_t channels = input[3];
  const int64_t cost = std::min(options.size[0], input[1]) * std::min(options.size[1], input[2]) * channels;
  op.threads().ForRanges(window.position_count(), cost, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) pool(window, i, output.subspan(i * channels, channels));
  });
  Activate(options.activation, output);
  return {};
}

template <class Reduction>
Status EvaluateSumPool(KernelContext& op) {
  const float* input = op.input(0).As<float>().data();
  return ForEachPosition(op, [&](const Window& window, int64_t position, std::span<float> results) {
    std::ranges::fill(results, 0.0F);
    int64_t count = 0;
    AddOverWindow(window, position, results, [&](int64_t /*tap*/, int64_t pixel, int64_t first, std::span<float> sums) {
      const float* values = input + pixel * results.size() + first;
      for (size_t i = 0; i < sums.size(); ++i) sums[i] = Reduction::Add(sums[i], values[i]);
      count += first == 0 ? 1 : 0;
    });
    for (float& result : results) result = Reduction::Finish(result, static_cast<float>(count));
  });
}

Status EvaluateMaxPool(KernelContext& op) {
  const float* input = op.input(0).As<float>().data();
  return ForEachPosition(op, [&](const Window& window, int64_t position, std::span<float> results) {
    std::ranges::fill(results, -std::numeric_limits<float>::infinity());
    window.ForEachTap(position, [&](int64_t /*tap*/, int64_t pixel) {
      const float* values = input + pixel * results.size();
      for (size_t i = 0; i < results.size(); ++i)
        results[i] = IsNewMaximum(values[i], results[i]) ? values[i] : results[i];
    });
  });
}

// An index is the tap number of the maximum, as a float. MediaPipe adds kIndexOffset so that truncation is safe.
Status EvaluateMaxPoolWithArgmax(KernelContext& op) {
  constexpr float kIndexOffset = 0.1F;
  const float* input = op.input(0).As<float>().data();
  float* all_indices = op.output(1).As<float>().data();
  return ForEachPosition(op, [&](const Window& window, int64_t position, std::span<float> results) {
    float* indices = all_indices + position * results.size();
    bool is_first = true;
    window.ForEachTap(position, [&](int64_t tap, int64_t pixel) {
      const float* values = input + pixel * results.size();
      for (size_t i = 0; i < results.size(); ++i) {
        if (!is_first && !IsNewMaximum(values[i], results[i])) continue;
        results[i] = values[i];
        indices[i] = static_cast<float>(tap) + kIndexOffset;
      }
      is_first = false;
    });
  });
}

// Puts each value under the tap that its index names, and zeros elsewhere.
Status EvaluateMaxUnpool(KernelContext& op) {
  TENON_ASSIGN(const WindowOptions options, ReadWindowOptions(op.attributes(), WindowKind::kPool));
  const Window window(op, options, options.size, op.output().shape, op.input(0).shape);
  const std::span<const float> values = op.input(0).As<float>();
  const std::span<const float> indices = op.input(1).As<float>();
  const auto taps = static_cast<float>(ElementCount(ExtentsView(options.size)));
  const auto outside = std::ranges::find_if_not(indices, [&](float index) { return index >= 0 && index < taps; });
  if (outside != indices.end())
    return MakeInvalidInputError("index {} is outside the pooling window of {} elements", *outside, taps);

  const std::span<float> output = op.output().As<float>();
  const int64_t channels = op.output().shape[3];
  std::ranges::fill(output, 0.0F);
  for (int64_t position = 0; position < window.position_count(); ++position) {
    window.ForEachTap(position, [&](int64_t tap, int64_t pixel) {
      for (int64_t i = 0; i < channels; ++i) {
        const int64_t source = position * channels + i;
        if (static_cast<int64_t>(indices[source]) == tap) output[pixel * channels + i] = values[source];
      }
    });
  }
  return {};
}

}  // namespace

void DefinePooling(OpTable& table) {
  for (const auto& [name, evaluate] : {std::pair{"AVERAGE_POOL_2D", &EvaluateSumPool<Average>},
                                       {"L2_POOL_2D", &EvaluateSumPool<RootMeanSquare>},
                                       {"MAX_POOL_2D", &EvaluateMaxPool}}) {
    table.Add({.name = name,
               .types = kRealTypes,
               .inputs = {Data("input")},
               .outputs = {Data("output")},
               .infer = InferPool,
               .evaluate = evaluate});
  }
  table.Add({.name = "MaxPoolingWithArgmax2D",
             .types = kRealTypes,
             .inputs = {Data("input")},
             .outputs = {Data("output"), Typed("indices", kF32)},
             .infer = InferPool,
             .evaluate = EvaluateMaxPoolWithArgmax});
  table.Add({.name = "MaxUnpooling2D",
             .types = kRealTypes,
             .inputs = {Data("input"), Typed("indices", kF32)},
             .outputs = {Data("output")},
             .infer = InferUnpool,
             .evaluate = EvaluateMaxUnpool});
}

}  // namespace tenon::ops
