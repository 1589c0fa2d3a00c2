#include "lowering/method.h"

#include "steps/operands.h"

namespace tenon::xnnpack {
namespace {

Window GetLayerWindow(Node node) { return GetLayerFilter(node).is_matrix() ? Window() : GetWindow(node); }

bool CanUseDepthwiseKernel(const Kernels& kernels, Node node) {
  return IsFloat(node.output()) || kernels.filters_integers;
}

// A dynamic-range convolution of small depth or few channels is computed in float32, on its dequantized weights,
// because quantizing its inputs would cost more than integer products save.
Arithmetic ChooseArithmetic(Node node, const Filter& filter) {
  const Arithmetic arithmetic = filter.GetArithmetic(node.input(0));
  if (arithmetic != Arithmetic::kDynamic || filter.is_matrix()) return arithmetic;
  constexpr int64_t kMinIntegerDepth = 64, kMinIntegerChannels = 32;
  const int64_t group_channels = filter.channels() / std::max<int64_t>(GetGroupCount(node), 1);
  return filter.depth() < kMinIntegerDepth || group_channels < kMinIntegerChannels ? Arithmetic::kFloat : arithmetic;
}

bool CanUseGemm(const Kernels& kernels, Node node, const Filter& filter) {
  const Arithmetic arithmetic = ChooseArithmetic(node, filter);
  if (arithmetic == Arithmetic::kFloat) return true;
  return arithmetic == Arithmetic::kQuantized && filter.depth() <= kernels.max_integer_gemm_depth;
}

// Encoding a row must cost less than `gemm` saves on it, and so must the padding of its depth and columns.
struct GemmThresholds {
  int64_t min_depth, min_columns;
  double max_padding;

  const NormalizedGemm* Select(const NormalizedGemm* gemm, int64_t depth, int64_t columns) const {
    if (!gemm || depth < min_depth || depth > NormalizedGemm::kMaxDepth || columns < min_columns) return nullptr;
    const int64_t padded_depth = 4 * gemm->GetWordCount(depth) / gemm->value_bytes;
    const auto padded_products = static_cast<double>(padded_depth * RoundUp(columns, gemm->panel_width));
    return padded_products <= max_padding * static_cast<double>(depth * columns) ? gemm : nullptr;
  }
};

constexpr GemmThresholds kInt16Thresholds = {48, 48, 1.25}, kInnerProductThresholds = {128, 128, 1.0625};

// `depth` is that of the direct GEMM, or of Winograd's.
const NormalizedGemm* ChooseInt16Gemm(const Builder& builder, Node node, int64_t depth) {
  const Filter filter = GetLayerFilter(node);
  if (builder.settings().precision != TENON_PRECISION_REDUCED ||
      filter.GetArithmetic(node.input(0)) != Arithmetic::kFloat)
    return nullptr;
  return kInt16Thresholds.Select(FindInt16Gemm(*builder.kernels()), depth, filter.channels());
}

}  // namespace

int64_t GetGroupCount(Node node) {
  const Filter filter = GetLayerFilter(node);
  if (filter.is_matrix()) return 1;
  const int64_t input_channels = node.input(0).dim(3);
  // XNNPACK cannot take so deep a filter, so the ungrouped case is packed, and a resize to another is declined.
  if (input_channels < 0 && filter.NeedsBlockedSums(node.input(0))) return 1;
  return input_channels / filter.values.dim(3);
}

bool IsPointwise(Node node) {
  const Window window = GetLayerWindow(node);
  return window.tap_count() == 1 && IsUnstrided(window);
}

PackedFormat ChoosePackedFormat(const Builder& builder, Node node) {
  const Filter filter = GetLayerFilter(node);
  const Kernels& kernels = *builder.kernels();
  if (ChooseArithmetic(node, filter) != Arithmetic::kFloat) {
    return filter.values.type() == TENON_UINT8 ? PackedFormat::kS16x2 : kernels.int8_format;
  }
  // For a single vector of columns, rounding the rows to bfloat16 costs more than it saves.
  const bool rounds = builder.settings().precision == TENON_PRECISION_REDUCED && kernels.multiplies_bfloat &&
                      filter.depth() % 2 == 0 && filter.channels() > kernels.lanes;
  return rounds ? PackedFormat::kBf16x2 : PackedFormat::kF32;
}

int64_t ChooseTileSide(const Builder& builder, Node node) {
  const Filter filter = GetLayerFilter(node);
  const Window window = GetLayerWindow(node);
  if (builder.settings().precision == TENON_PRECISION_EXACT || filter.use != Filter::kConvolution ||
      !IsUnstrided(window))
    return 0;
  if (window.height.filter_size != 3 || window.height.effective_filter_size() != 3 || window.width.filter_size != 3 ||
      window.width.effective_filter_size() != 3)
    return 0;
  const int64_t depth = filter.values.dim(3), pairs = depth * filter.channels();
  if (depth < 8 || filter.channels() < 8) return 0;
  const auto output = node.output().dims().first(3);
  const auto is_under = [](int64_t dim, int64_t size) { return dim >= 0 && dim < size; };
  if (is_under(output[1], 2) || is_under(output[2], 2)) return 0;
  // Large tiles make the weights 4 times as large, and small ones 16/9 times. On few pixels, reading them dominates.
  constexpr int64_t kMaxPairsForLargeTiles = 128 * 128;
  const bool sized = std::ranges::min(output) >= 0;
  if (sized && CountElements(output) < 32) return 0;
  const bool small = (pairs > kMaxPairsForLargeTiles && (!sized || CountElements(output) < 1024)) ||
                     is_under(output[1], 3) || is_under(output[2], 3) || (sized && CountElements(output) < 100);
  // Direct GEMM in a two-value format is slower than large float tiles, but not than small ones. kU8S8x4 is faster than
  // both.
  const PackedFormat direct = ChoosePackedFormat(builder, node);
  if (direct == PackedFormat::kF32 || ChooseInt16Gemm(builder, node, depth)) return small ? 2 : 4;
  if (direct == PackedFormat::kBf16x2) return small ? 0 : 4;
  return small || direct == PackedFormat::kU8S8x4 || builder.kernels()->max_integer_gemm_depth == 0 ? 0 : 4;
}

const NormalizedGemm* ChooseNormalizedGemm(const Builder& builder, Node node) {
  const Filter filter = GetLayerFilter(node);
  // The inner product gains nothing on the few tiles of a Winograd block.
  if (ChooseMethod(builder, node) == Method::kWinograd) return ChooseInt16Gemm(builder, node, filter.values.dim(3));
  if (builder.settings().precision == TENON_PRECISION_EXACT ||
      ChoosePackedFormat(builder, node) != PackedFormat::kF32 || GetGroupCount(node) != 1)
    return nullptr;
  if (const NormalizedGemm* const gemm = ChooseInt16Gemm(builder, node, filter.depth())) return gemm;
  return kInnerProductThresholds.Select(FindInnerProductGemm(*builder.kernels()), filter.depth(), filter.channels());
}

// A panel would be mostly padding, and the sums are long enough to amortize the horizontal addition.
bool CanUseDotProducts(const Builder& builder, Node node) {
  const Filter filter = GetLayerFilter(node);
  const int64_t lanes = builder.kernels()->lanes;
  return ChoosePackedFormat(builder, node) == PackedFormat::kF32 && IsPointwise(node) && GetGroupCount(node) == 1 &&
         4 * filter.channels() <= lanes && filter.depth() >= 2 * lanes * filter.channels();
}

bool NeedsIntegerBias(Node node) {
  const Filter filter = GetLayerFilter(node);
  if (IsFloat(node.output()) || !filter.bias) return false;
  constexpr float kMaxBiasSteps = 1 << 18;
  const float ratio = GetLayerInput(node).scales()[0] / node.output().scales()[0];
  const std::span<const float> scales = filter.values.scales();
  for (int64_t channel = 0; channel < filter.channels(); ++channel) {
    const auto bias = static_cast<float>(filter.bias.data<int32_t>()[channel]);
    if (std::abs(bias) * ratio * scales[scales.size() > 1 ? channel : 0] > kMaxBiasSteps) return true;
  }
  return false;
}

bool NeedsRoundedInput(Node node) {
  if (node.op() != "CONV_2D") return false;
  const Filter filter = GetLayerFilter(node);
  return filter.IsDynamicOn(node.input(0)) && filter.values.scales().size() > 1 && !IsPointwise(node);
}

Method ChooseMethod(const Builder& builder, Node node) {
  if (NeedsIntegerBias(node)) return Method::kXnn;
  const Kernels* kernels = builder.kernels();
  const Filter filter = GetLayerFilter(node);
  if (builder.prefers_xnn() && !filter.NeedsBlockedSums(node.input(0))) return Method::kXnn;
  if (filter.use == Filter::kDepthwise)
    return CanUseDepthwiseKernel(*kernels, node) ? Method::kDepthwise : Method::kXnn;
  const int64_t groups = GetGroupCount(node);
  // A group's part of each tap must be whole steps.
  if (groups < 1 || (groups > 1 && filter.values.dim(3) % GetValuesPerStep(ChoosePackedFormat(builder, node)) != 0)) {
    return Method::kXnn;
  }
  if (groups == 1 && ChooseTileSide(builder, node) > 0 && node.input(0).dim(3) > 0) return Method::kWinograd;
  return CanUseGemm(*kernels, node, filter) ? Method::kGemm : Method::kXnn;
}

}  // namespace tenon::xnnpack
