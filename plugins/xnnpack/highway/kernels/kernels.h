// The Highway kernels, for the operators on which they are faster or more accurate than XNNPACK's. They have no state,
// and neither allocate nor start threads, so they add no cost to a resize. All may read up to 64 bytes past an operand.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>

#include "tenon/plugin/window.hpp"

namespace tenon::xnnpack {

enum class Element : uint8_t { kFloat, kInt8, kUint8 };

inline int64_t GetElementSize(Element element) { return element == Element::kFloat ? 4 : 1; }

// A float32 sum of n terms, added in sequence, has a relative error of up to n * 2.2e-8. Longer sums are blocked.
inline constexpr int64_t kMaxSequentialTerms = 384;

// How a tensor stores real values: real = scale * (stored - zero_point), with min <= stored <= max.
struct ElementFormat {
  Element element = Element::kFloat;
  float scale = 1, zero_point = 0;
  float min = -INFINITY, max = INFINITY;
};

// `count` elements, `stride` elements apart.
struct StridedAxis {
  int64_t count = 1, stride = 1;
};

// A batch of images, with channels last. Quantized values are read as their distance from the zero point.
struct Images {
  const void* data;
  Element element;
  int32_t zero_point;
  int64_t height, width, channels;

  int64_t line_bytes() const { return width * channels * GetElementSize(element); }
};

// A stored value q stands for q * scale + offset.
struct Scaling {
  float scale = 1, offset = 0;
};

// An int8 residual ADD: round(clamp(sum)) * sum_scale + addend * scale + offset, in units of the ADD's output scale.
struct QuantizedAddition {
  float min, max, sum_scale;
  Scaling addend;
};

// The destination of a matrix of sums, and the fused operations: clamp(sum + bias + addend), rounded if 8-bit.
struct Epilogue {
  void* data;
  Element element;
  int64_t stride;                // Between rows, in elements.
  const float* bias = nullptr;   // For each column.
  const void* addend = nullptr;  // Laid out like `data`, and may be it. For floats, or for int8 with `addition`.
  float min = -INFINITY, max = INFINITY;
  const QuantizedAddition* addition = nullptr;

  Epilogue OffsetBy(int64_t row, int64_t column) const {
    const int64_t offset = (row * stride + column) * GetElementSize(element);
    Epilogue moved = *this;
    moved.data = static_cast<std::byte*>(data) + offset;
    if (bias) moved.bias += column;
    if (addend) moved.addend = static_cast<const std::byte*>(addend) + offset;
    return moved;
  }
};

// GEMM's right operand is packed into panels of Kernels::panel_width columns, the last rounded up to whole vectors. For
// each step of depth, a panel holds one packed word from each column.
enum class PackedFormat : uint8_t {
  kF32,         // A step is one float, on both sides.
  kBf16x2,      // Two bfloat16 on both sides.
  kU8S8x4,      // Four uint8 on the left, and four int8 on the right.
  kS16S8x2,     // Two int16 on the left, and two int8 on the right.
  kS16x2,       // Two int16 on both sides.
  kNormalized,  // Defined by a NormalizedGemm, and unknown to these kernels.
};

inline int64_t GetValuesPerStep(PackedFormat packed_format) {
  return packed_format == PackedFormat::kF32 ? 1 : packed_format == PackedFormat::kU8S8x4 ? 4 : 2;
}

inline constexpr int64_t kSingleSegment[] = {0};

struct GemmArguments {
  int64_t rows, columns, steps;
  const void* left;
  int64_t left_stride;  // In bytes.
  const void* right;
  PackedFormat packed_format = PackedFormat::kF32;
  int64_t right_stride = 0;  // If not 0, `right` is unpacked rows of floats with this stride.
  // If false, `right` is column-major floats, with too few columns to fill a panel's vectors.
  bool is_in_panels = true;
  // Each row of `left` consists of equal segments, which start at these byte offsets.
  std::span<const int64_t> segment_offsets = kSingleSegment;
  // For integers. Sums of quads start from the offsets, which cancel the left-hand side's zero point.
  const float* column_scales = nullptr;
  const int32_t* column_offsets = nullptr;
};

// The output size and leading padding of a sliding window.
struct OutputGeometry {
  int64_t height, width;  // Of the output.
  int64_t top, left;      // Padding.
};

struct DepthwiseFilter {
  static constexpr int64_t kMaxQuads = 8192;  // That the kernel holds at once: a quad for each channel of each column.

  const float* values;  // [height, width, channels]; or with `quads`, a scale for each channel.
  int64_t height, width, channels;
  int64_t row_stride, column_stride;
  int64_t row_dilation, column_dilation;
  int64_t multiplier;  // Output channels for each input channel; 0 if unknown at compile.
  // For int8 with PackedFormat::kU8S8x4, up to 3x3: [width, channels], and each channel's initial sum.
  const int32_t* quads = nullptr;
  const int32_t* offsets = nullptr;

  // Whether the kernel that uses `quads` can compute this filter.
  bool SupportsQuads() const {
    return width == 3 && height <= 3 && column_stride <= 2 && row_dilation == 1 && column_dilation == 1 &&
           multiplier == 1 && 4 * channels <= kMaxQuads;
  }
  // Whether a vector can span several pixels.
  bool IsFlat(int64_t lanes) const {
    return column_stride == 1 && multiplier == 1 && channels < lanes && lanes % channels == 0;
  }
};

// The contiguous parts of one position of a window. All but `count` are in bytes.
struct Runs {
  const int64_t* offsets;
  int64_t count, bytes;
  int64_t pixel_stride;  // To the next position.
};

using plugin::InterpolationCoordinate;

struct PoolWindow {
  int64_t height, width, row_stride, column_stride;
  bool averages;  // Or else takes the largest.
};

struct UnaryOp {
  enum Kind : uint8_t {
    kClamp,
    kCosine,
    kExp,
    kGeluByTanh,
    kLeakyRelu,
    kLog,
    kLogistic,
    kAbs,
    kNeg,
    kRsqrt,
    kSqrt,
    kSine,
    kSquare,
  };

  Kind kind;
  float slope;     // For kLeakyRelu.
  float min, max;  // For kClamp.
};

enum class BinaryOp : uint8_t { kAdd, kSub, kMul, kDiv, kMaximum, kMinimum, kPrelu, kSquaredDifference };

// An operand of a BinaryOp, which may be broadcast along rows or columns.
struct StridedOperand {
  const void* data;
  int64_t row_stride;
  bool varies;  // Along a row.
};

// Operands and result have the epilogue's element type. The scalings apply to 8-bit types.
struct BinaryParameters {
  BinaryOp binary_op;
  Scaling a, b;
  Scaling result;  // The inverse: from a real value to a stored one.
};

// Winograd's method turns each `side` by `side` tile of a 3x3 convolution's output into one row of each of (side + 2)^2
// GEMMs, called planes. Tiles are numbered in row-major order, then by image.
struct WinogradTiles {
  int64_t side;  // 2 or 4.
  int64_t first, count;
  float* planes;
  int64_t plane_stride, channels;  // In floats.
};

// Where a tile's first output is.
struct TileCorner {
  TileCorner(const OutputGeometry& output_geometry, int64_t side, int64_t tile) {
    const int64_t tile_column_count = (output_geometry.width + side - 1) / side,
                  tile_row_count = (output_geometry.height + side - 1) / side;
    x = tile % tile_column_count * side;
    y = tile / tile_column_count % tile_row_count * side;
    image = tile / tile_column_count / tile_row_count;
  }

  int64_t image, y, x;
};

struct Normalization {
  enum Kind : uint8_t { kLayer, kRootMeanSquare, kEuclidean };

  Kind kind;
  float epsilon;
  const float* scale;  // Each may be null.
  const float* bias;
};

// A rotary embedding turns pairs of channels: one from each half of a row, or neighbours if `is_interleaved`.
struct Rotation {
  int64_t pair_count;
  bool is_interleaved;
  bool has_angle_per_channel;  // If false, the cosines and sines have an element for each pair.
};

enum class GateActivation : uint8_t { kSilu, kGelu, kGeluByTanh, kRelu };

struct ShortSoftmax {
  static constexpr int64_t kMaxClasses = 16;

  int64_t classes;
  float beta;                      // With the input's scale, if it has one.
  float unit = 1, zero_point = 0;  // How an 8-bit output stores 1, and 0.
};

struct Kernels {
  static constexpr int64_t kTileRows = 6;  // GEMM is fastest on multiples of this.
  const char* name;
  int64_t lanes;  // Of floats in a vector.
  int64_t panel_width;
  PackedFormat int8_format;  // For int8 weights.
  // Integer GEMM is faster than XNNPACK's up to this depth, and unavailable if it is 0. int32 accumulators bound it.
  int64_t max_integer_gemm_depth;
  bool filters_integers;  // Whether `depthwise` is faster than XNNPACK on 8-bit values.
  bool multiplies_bfloat;

  // Packs `columns` rows of `steps` packed words, `stride` bytes apart, into panels.
  void (*pack)(const void* from, int64_t stride, int64_t columns, int64_t steps, PackedFormat packed_format,
               void* panels);
  // Computes the column sums of a kU8S8x4 panel, in whole vectors.
  void (*sum_columns)(const void* panel, int64_t columns, int64_t steps, int32_t* sums);
  void (*multiply)(const GemmArguments& gemm, const Epilogue& epilogue);
  // Converts GEMM's left operand to any format but kF32, writing up to a vector past its end.
  void (*encode)(const void* from, Element element, int32_t zero_point, int64_t count, PackedFormat packed_format,
                 void* to);

  // Convert between 8-bit values and floats. NaN becomes the zero point.
  void (*to_float)(const ElementFormat& format, const void* from, int64_t count, float* to);
  void (*from_float)(const ElementFormat& format, const float* from, int64_t count, void* to);

  // Adds the sum of each column's `rows` to `sums`, which has capacity for whole vectors. One of the strides is 1.
  // 8-bit values are summed exactly, as their distance from the zero point.
  void (*reduce)(const ElementFormat& format, const void* from, StridedAxis rows, StridedAxis columns, double* sums);

  // Computes `count` output pixels, from pixel `first` of the batch, into the first rows of `epilogue`.
  void (*depthwise)(const Images& images, const DepthwiseFilter& filter, const OutputGeometry& output_geometry,
                    int64_t first, int64_t count, const Epilogue& epilogue);

  // Computes one row of the batch's output. 8-bit input and output have the same scale and zero point.
  void (*pool)(const Images& images, const PoolWindow& window, const OutputGeometry& output_geometry, int64_t line,
               const Epilogue& epilogue);

  void (*blend_rows)(const float* from, const float* towards, float weight, int64_t count, float* to);
  void (*blend_pixels)(const float* row, const InterpolationCoordinate* sources, int64_t pixels, int64_t channels,
                       float* to);
  // Copies the runs of each of `pixels` positions, end to end, and up to a vector more.
  void (*gather)(const Runs& runs, const void* from, int64_t pixels, void* to);

  // Reads 9 consecutive taps of `count` floats, and writes `count` floats to each plane.
  void (*winograd_filter)(int64_t side, const float* taps, int64_t count, float* planes, int64_t plane_stride);
  void (*winograd_input)(const Images& images, const OutputGeometry& output_geometry, const WinogradTiles& tiles);
  // Of `count` values from each offset.
  bool (*are_finite)(const float* values, int64_t count, const std::array<int64_t, 4>& offsets);
  // `epilogue` has a row for each pixel of the batch.
  void (*winograd_output)(const WinogradTiles& tiles, const OutputGeometry& output_geometry, const Epilogue& epilogue);

  void (*unary)(const UnaryOp& parameters, const float* from, int64_t count, float* to);
  // The output rows are dense.
  void (*binary)(const BinaryParameters& parameters, StridedOperand a, StridedOperand b, int64_t rows, int64_t columns,
                 const Epilogue& epilogue);

  void (*short_softmax)(const ShortSoftmax& softmax, Element element, const void* from, int64_t rows, void* to);

  // Each works on one row.
  void (*normalize)(const Normalization& normalization, const float* from, int64_t count, float* to);
  // softmax(scale * from). `to` may be `from`.
  void (*softmax)(const float* from, int64_t count, float scale, float* to);
  void (*rotate)(const Rotation& rotation, const float* from, const float* cosines, const float* sines, float* to);
  // activation(gates) * factors. `factors` may be null.
  void (*gate)(GateActivation activation, const float* gates, const float* factors, int64_t count, float* to);
  // The dot product of `row` with each of `count` others.
  void (*dots)(const float* row, const float* others, int64_t depth, int64_t count, float* to);
};

// Those for this CPU, or null if it has neither AVX2 nor 64-bit NEON.
const Kernels* FindKernels();
// Those that a CPU with no more than AVX2 would get, or null if this one lacks it.
const Kernels* FindAvx2Kernels();

}  // namespace tenon::xnnpack
