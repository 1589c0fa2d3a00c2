// TRANSPOSE_CONV, CONV_3D_TRANSPOSE, and MediaPipe's Convolution2DTransposeBias, which infers its output size.
#include <algorithm>
#include <ranges>

#include "core/ops/support/scalar_math.h"
#include "core/ops/support/weights.h"
#include "core/ops/support/window.h"

namespace tenon::ops {
namespace {

// The filter is [outputs, height, width, inputs] or [depth, height, width, outputs, inputs].
struct FilterLayout {
  int rank;
  int input;
  int bias;

  WindowKind kind() const { return rank == 5 ? WindowKind::kConvolution3d : WindowKind::kConvolution2d; }
};

constexpr int kOutputShape = 0;
constexpr int kTransposedFilter = 1;
constexpr FilterLayout kBuiltin2d = {.rank = 4, .input = 2, .bias = 3};
constexpr FilterLayout kBuiltin3d = {.rank = 5, .input = 2, .bias = 3};
constexpr FilterLayout kMediaPipe = {.rank = 4, .input = 0, .bias = 2};

constexpr int64_t kMaxCol2ImElements = int64_t{1} << 19;  // The capacity of the GEMM result buffer.

// Gives the number of output channels.
Result<Dim> CheckChannels(const ShapeContext& op, const FilterLayout& layout) {
  TENON_TRY(op.RequireRank(layout.input, layout.rank));
  TENON_TRY(op.RequireRank(kTransposedFilter, layout.rank));
  TENON_TRY(op.RequireDim(layout.input, layout.rank - 1, op.shape(kTransposedFilter).back(), "to match the filter"));
  const Dim& channels = op.shape(kTransposedFilter)[layout.rank == 5 ? 3 : 0];
  TENON_TRY(RequirePerChannel(op, layout.bias, channels));
  return channels;
}

// A constant output size does not follow a resized input. The result would be cropped, or padded with the bias.
Status CheckConstantOutputSize(const ShapeContext& op, const FilterLayout& layout, const WindowOptions& options,
                               const Shape& size, const Shape& output) {
  for (int axis = 0; axis < std::ssize(size); ++axis) {
    const Dim& extent = output[axis + 1];
    if (ProvablyLess(extent, 0)) continue;  // Reported for every operator's output.
    const Dim stride = options.strides[axis];
    const Dim effective_kernel_size = (size[axis] - 1) * options.dilations[axis] + 1;
    const Dim expected = options.pads ? CeilDiv(extent, stride) : FloorDiv(extent - effective_kernel_size, stride) + 1;
    if (!ProvablyDifferent(op.shape(layout.input)[axis + 1], expected)) continue;
    return MakeInvalidInputError(
        "the constant output shape {} does not fit {}: expected {} on axis {}. Use the input size that the model was "
        "exported for, or export it with dynamic shapes.",
        ToString(output), op.Describe(layout.input), expected.ToString(), axis + 1);
  }
  return {};
}

Status InferBuiltin(ShapeContext& op, const FilterLayout& layout) {
  TENON_ASSIGN(const Dim channels, CheckChannels(op, layout));
  TENON_ASSIGN(const WindowOptions options, ReadWindowOptions(op.attributes(), layout.kind()));
  TENON_ASSIGN(const Shape size, GetFilterSize(op, kTransposedFilter));
  TENON_TRY(op.RequireShape(kOutputShape, {layout.rank}, "an extent for each axis of the output"));
  TENON_ASSIGN(Shape output, op.Dims(kOutputShape));
  if (op.input_tensor(kOutputShape).is_constant()) {
    TENON_TRY(CheckConstantOutputSize(op, layout, options, size, output));
    output.front() = op.shape(layout.input).front();  // As in LiteRT, so that the batch can be resized.
  }
  TENON_ASSIGN(output.front(),
               op.RequireDim(layout.input, 0, output.front(), "to match the batch size in output_shape"));
  if (ProvablyDifferent(output.back(), channels)) {
    return MakeInvalidInputError("output_shape is {}, but must end in the filter's {} channels", ToString(output),
                                 channels.ToString());
  }
  output.back() = channels;
  ResolveTransposedPadding(op, options, size, op.shape(layout.input), output);
  op.SetOutput(0, std::move(output));
  return {};
}

// "SAME" multiplies the size by the stride, as in the Keras layer that these are exported from.
Status InferMediaPipe(ShapeContext& op) {
  TENON_ASSIGN(const Dim channels, CheckChannels(op, kMediaPipe));
  TENON_ASSIGN(const WindowOptions options, ReadWindowOptions(op.attributes(), kMediaPipe.kind()));
  TENON_ASSIGN(const Shape size, GetFilterSize(op, kTransposedFilter));
  const Shape& input = op.shape(kMediaPipe.input);
  Shape output = {input[0], 0, 0, channels};
  for (int axis = 0; axis < 2; ++axis) {
    const Dim stride = options.strides[axis];
    output[axis + 1] = options.pads ? input[axis + 1] * stride : (input[axis + 1] - 1) * stride + size[axis];
  }
  ResolveTransposedPadding(op, options, size, input, output);
  op.Resolve("strides", ToShape(options.strides));
  op.SetOutput(0, std::move(output));
  return {};
}

// Multiplies input pixels by every filter tap (GEMM), then adds each result to its output pixel (col2im).
template <class Sum>
Status AccumulateGemmAndCol2Im(KernelContext& op, const FilterLayout& layout, const Window& window,
                               std::span<Sum> sums) {
  const TensorView& filter = op.input(kTransposedFilter);
  const int64_t inputs = filter.shape.back();
  const int64_t outputs = op.output().shape.back();
  const int64_t taps = ElementCount(GetFilterSize(filter));
  const int64_t taps_per_gemm = layout.rank == 5 ? taps : 1;  // Their weights are evenly strided.
  const int64_t output_stride = layout.rank == 5 ? inputs : taps * inputs;
  const int64_t positions = window.position_count();
  const int64_t max_rows = std::clamp<int64_t>(kMaxCol2ImElements / (taps * outputs), 1, positions);
  TENON_ASSIGN(const std::span<float> products, op.Scratch<float>(max_rows * taps * outputs));

  for (int64_t first = 0; first < positions; first += max_rows) {
    const Matrix pixels = {&op.input(layout.input).As<float>()[first * inputs], std::min(max_rows, positions - first),
                           inputs};
    FillRows({}, products.first(pixels.rows * taps * outputs));
    for (int64_t tap = 0; tap < taps; tap += taps_per_gemm) {
      const Matrix weights = {&filter.As<float>()[tap * inputs], taps_per_gemm * outputs, inputs, output_stride};
      AccumulateGemm(op.threads(), pixels, weights.Transposed(), &products[tap * outputs], taps * outputs);
    }
    for (int64_t row = 0; row < pixels.rows; ++row) {
      window.ForEachRun(first + row, [&](int64_t tap, int64_t pixel, int64_t count) {
        const float* product = &products[(row * taps + tap) * outputs];
        Sum* __restrict sum = &sums[pixel * outputs];
        for (int64_t i = 0; i < count * outputs; ++i) sum[i] += product[i];
      });
    }
  }
  return {};
}

Status EvaluateTransposedConvolution(KernelContext& op, const FilterLayout& layout) {
  const TensorView& input = op.input(layout.input);
  TENON_ASSIGN(const WindowOptions options, ReadWindowOptions(op.attributes(), layout.kind()));
  const Window window(op, options, GetFilterSize(op.input(kTransposedFilter)), op.output().shape, input.shape);
  const std::span<float> sums = InitializeWithBias(op, layout.bias);
  int64_t terms_per_output = 1;
  for (const auto [taps, stride] : std::views::zip(GetFilterSize(op.input(kTransposedFilter)), options.strides)) {
    terms_per_output *= (taps + stride - 1) / stride;
  }
  if (input.count() > 0 && terms_per_output <= scalar::kMaxSequentialTerms) {
    TENON_TRY(AccumulateGemmAndCol2Im(op, layout, window, sums));
  } else if (input.count() > 0) {
    TENON_ASSIGN(const std::span totals, op.Scratch<double>(std::ssize(sums)));
    std::ranges::copy(sums, totals.begin());
    TENON_TRY(AccumulateGemmAndCol2Im(op, layout, window, totals));
    std::ranges::transform(totals, sums.begin(), [](double total) { return static_cast<float>(total); });
  }
  Activate(options.activation, sums);
  return {};
}

}  // namespace

void DefineTransposedConvolution(OpTable& table) {
  for (const auto& [name, layout] : {std::pair{"TRANSPOSE_CONV", kBuiltin2d}, {"CONV_3D_TRANSPOSE", kBuiltin3d}}) {
    table.Add({.name = name,
               .types = kRealTypes,
               .inputs = {Sizes("output_shape"), Real("filter"), Data("input"), Bias()},
               .outputs = {Data("output")},
               .infer = [layout = layout](ShapeContext& op) { return InferBuiltin(op, layout); },
               .evaluate = [layout = layout](KernelContext& op) { return EvaluateTransposedConvolution(op, layout); }});
  }
  table.Add({.name = "Convolution2DTransposeBias",
             .types = kRealTypes,
             .inputs = {Data("input"), Real("filter"), Bias()},
             .outputs = {Data("output")},
             .infer = InferMediaPipe,
             .evaluate = [](KernelContext& op) { return EvaluateTransposedConvolution(op, kMediaPipe); }});
}

}  // namespace tenon::ops
