// CONV_2D, CONV_3D and DEPTHWISE_CONV_2D.
#include <algorithm>

#include "core/ops/support/dynamic_range.h"
#include "core/ops/support/weights.h"
#include "core/ops/support/window_sum.h"

namespace tenon::ops {
namespace {

enum : uint8_t { kInput, kFilter, kBias };

constexpr int64_t kMaxIm2ColElements = int64_t{1} << 19;  // The capacity of the im2col buffer.

WindowKind GetWindowKind(int rank) { return rank == 5 ? WindowKind::kConvolution3d : WindowKind::kConvolution2d; }

Status RequireRanks(const ShapeContext& op, int rank) {
  TENON_TRY(op.RequireRank(kInput, rank));
  return op.RequireRank(kFilter, rank);
}

// For channel groups, 0 counts as a multiple of 0 only.
bool ProvablyNotMultiple(const Dim& total, const Dim& part) {
  if (total == 0 || part == 0) return ProvablyDifferent(total, part);
  return ProvablyDifferent(FloorMod(total, part), 0);
}

Status SetConvolvedShape(ShapeContext& op, const Dim& channels) {
  TENON_TRY(RequirePerChannel(op, kBias, channels));
  TENON_ASSIGN(const WindowOptions options, ReadWindowOptions(op.attributes(), GetWindowKind(op.rank(kInput))));
  TENON_ASSIGN(const Shape size, GetFilterSize(op, kFilter));
  Shape output = InferWindowShape(op, options, size, op.shape(kInput));
  output.back() = channels;
  op.SetOutput(0, std::move(output));
  return {};
}

// The filter is [outputs, height, width, inputs of a group].
Status InferConv2d(ShapeContext& op) {
  TENON_TRY(RequireRanks(op, 4));
  const Dim& inputs = op.shape(kInput)[3];
  const Dim& group_inputs = op.shape(kFilter)[3];
  const Dim& outputs = op.shape(kFilter)[0];
  if (inputs != group_inputs) {
    if (ProvablyNotMultiple(inputs, group_inputs) ||
        ProvablyDifferent(FloorMod(outputs, FloorDiv(inputs, group_inputs)), 0)) {
      return MakeInvalidInputError(
          "{}: expected {} channels on axis 3, to match the filter, or equal groups of that size whose count divides "
          "the {} output channels, but found {}",
          op.Describe(kInput), group_inputs.ToString(), outputs.ToString(), inputs.ToString());
    }
  }
  return SetConvolvedShape(op, outputs);
}

// The filter is [depth, height, width, inputs, outputs].
Status InferConv3d(ShapeContext& op) {
  TENON_TRY(RequireRanks(op, 5));
  TENON_TRY(op.RequireDim(kInput, 4, op.shape(kFilter)[3], "to match the filter"));
  return SetConvolvedShape(op, op.shape(kFilter)[4]);
}

// The filter is [1, height, width, outputs]. Files often get depth_multiplier wrong, so it comes from the shapes.
Status InferDepthwise(ShapeContext& op) {
  TENON_TRY(RequireRanks(op, 4));
  TENON_TRY(op.RequireDim(kFilter, 0, 1, "as in any depthwise filter"));
  const Dim& outputs = op.shape(kFilter)[3];
  if (ProvablyNotMultiple(outputs, op.shape(kInput)[3])) {
    return MakeInvalidInputError("{}: expected channels on axis 3 that divide the filter's {}", op.Describe(kInput),
                                 outputs.ToString());
  }
  return SetConvolvedShape(op, outputs);
}

// im2col: copies the input window at each output position, from `first` on, into a row of `patches`.
void Im2Col(ThreadPool& threads, const Window& window, const Matrix& pixels, int64_t first, std::span<float> patches,
            int64_t patch_size) {
  threads.ForRanges(std::ssize(patches) / patch_size, patch_size, [&](int64_t begin, int64_t end) {
    std::fill(&patches[begin * patch_size], patches.data() + end * patch_size, 0.0F);
    for (int64_t row = begin; row < end; ++row) {
      const auto copy = [&](int64_t tap, int64_t pixel, int64_t count = 1) {
        std::copy_n(pixels.Rows(pixel, count).data, count * pixels.columns,
                    &patches[row * patch_size + tap * pixels.columns]);
      };
      // In a grouped convolution, the channels of adjacent pixels are not contiguous.
      pixels.row_stride == pixels.columns ? window.ForEachRun(first + row, copy) : window.ForEachTap(first + row, copy);
    }
  });
}

// Under a dynamic-range filter with a scale for each channel, each image is rounded as a whole.
Result<std::span<const float>> ReadActivations(const KernelContext& op) {
  const Quantization* weights = GetDynamicRangeQuantization(op, kFilter);
  if (!weights || weights->per_tensor()) return GetFloats(op, kInput);
  return RoundActivations(op, ElementCount(op.input(kInput).shape.subspan(1)));
}

Status AddConvolution(KernelContext& op, const Window& window, std::span<float> sums) {
  TENON_ASSIGN(const std::span<const float> input, ReadActivations(op));
  const TensorView& filter = op.input(kFilter);
  const int64_t inputs = op.input(kInput).shape.back();
  const int64_t outputs = op.output().shape.back();
  const int64_t groups = inputs / filter.shape[3];
  const int64_t patch_size = filter.count() / outputs;
  const int64_t positions = window.position_count();
  const int64_t max_rows = std::clamp<int64_t>(kMaxIm2ColElements / patch_size, 1, positions);
  TENON_ASSIGN(const std::span<float> patches, op.Scratch<float>(window.is_pointwise() ? 0 : max_rows * patch_size));

  for (int64_t group = 0; group < groups; ++group) {
    const Matrix pixels = {&input[group * filter.shape[3]], std::ssize(input) / inputs, filter.shape[3], inputs};
    const int64_t first_output = group * (outputs / groups);
    const float* values = filter.As<float>().data() + first_output * patch_size;
    const Matrix weights = filter.rank() == 5 ? Matrix{values, patch_size, outputs}
                                              : Matrix{values, outputs / groups, patch_size}.Transposed();
    if (window.is_pointwise()) {
      AccumulateGemm(op.threads(), pixels, weights, &sums[first_output], outputs);
      continue;
    }
    for (int64_t first = 0; first < positions; first += max_rows) {
      const int64_t rows = std::min(max_rows, positions - first);
      Im2Col(op.threads(), window, pixels, first, patches.first(rows * patch_size), patch_size);
      AccumulateGemm(op.threads(), {patches.data(), rows, patch_size}, weights, &sums[first * outputs + first_output],
                     outputs);
    }
  }
  return {};
}

Status AddDepthwise(KernelContext& op, const Window& window, std::span<float> sums) {
  const float* input = op.input(kInput).As<float>().data();
  const float* filter = op.input(kFilter).As<float>().data();
  const int64_t inputs = op.input(kInput).shape[3];
  const int64_t outputs = op.output().shape[3];
  const int64_t multiplier = outputs / inputs;
  const auto add_tap = [=](int64_t tap, int64_t pixel, int64_t first, std::span<float> partial_sums) {
    const float* values = input + pixel * inputs;
    const float* weights = filter + tap * outputs + first;
    float* __restrict sum = partial_sums.data();
    const int64_t count = std::ssize(partial_sums);
    if (multiplier == 1) {
      for (int64_t i = 0; i < count; ++i) sum[i] += values[first + i] * weights[i];
      return;
    }
    for (int64_t source = first == 0 ? 0 : first / multiplier, i = 0; i < count; ++source) {
      const int64_t end = std::min(count, (source + 1) * multiplier - first);
      for (; i < end; ++i) sum[i] += values[source] * weights[i];
    }
  };
  op.threads().ForRanges(window.position_count(), op.input(kFilter).count(), [&](int64_t begin, int64_t end) {
    for (int64_t position = begin; position < end; ++position) {
      AddOverWindow(window, position, sums.subspan(position * outputs, outputs), add_tap);
    }
  });
  return {};
}

template <auto kAccumulate>
Status EvaluateConvolution(KernelContext& op) {
  const TensorView& input = op.input(kInput);
  TENON_ASSIGN(const WindowOptions options, ReadWindowOptions(op.attributes(), GetWindowKind(input.rank())));
  const Window window(op, options, GetFilterSize(op.input(kFilter)), input.shape, op.output().shape);
  const std::span<float> sums = InitializeWithBias(op, kBias);
  if (input.count() > 0) TENON_TRY(kAccumulate(op, window, sums));
  Activate(options.activation, sums);
  return {};
}

}  // namespace

void DefineConvolution(OpTable& table) {
  const auto define = [&](const char* name, Status (*infer)(ShapeContext&), Status (*evaluate)(KernelContext&)) {
    table.Add({.name = name,
               .types = kRealTypes,
               .inputs = {Data("input"), Real("filter"), Bias()},
               .outputs = {Data("output")},
               .infer = infer,
               .evaluate = evaluate});
  };
  define("CONV_2D", InferConv2d, EvaluateConvolution<AddConvolution>);
  define("CONV_3D", InferConv3d, EvaluateConvolution<AddConvolution>);
  define("DEPTHWISE_CONV_2D", InferDepthwise, EvaluateConvolution<AddDepthwise>);
}

}  // namespace tenon::ops
