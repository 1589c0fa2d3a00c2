// The kernels' parameters. This file is both C++ and OpenCL C, so that the two agree on every layout.
// Sizes and strides count elements. Each is an Index: an int on the device, and checked to fit one on the host.
#ifdef __cplusplus
#pragma once

#include "kernels/index.h"

namespace tenon::opencl {
#else
typedef int Index;
typedef uint uint32_t;
#endif

enum {
  kLanes = 8,  // Neighbouring elements that a work-item handles as one vector.
  kMaxAxes = 8,
  kDepthwisePixels = 4,  // Neighbouring pixels that share each load of a depthwise filter.
};

// GPUs have no instruction to divide integers. For any Index n, n / value is (n * multiplier) >> shift.
typedef struct Divisor {
  Index value;
  uint32_t multiplier, shift;
} Divisor;

// A fused activation.
typedef struct Bounds {
  float low, high;
} Bounds;

// An axis of a loop over up to three tensors at once.
typedef struct Axis {
  Index extent;
  Index strides[3];
} Axis;

// Nested loops, the innermost first.
typedef struct LoopNest {
  Index rank;
  Axis axes[kMaxAxes];
} LoopNest;

// Rows, each of which is cut into vectors.
typedef struct VectorizedLoopNest {
  Axis row;
  LoopNest rows;
} VectorizedLoopNest;

// On one axis of an image, tap t of output o reads input o * stride + t * dilation - before.
typedef struct Window {
  Index input, output, taps, stride, dilation, before;
} Window;

typedef struct ImageStrides {
  Index image, y, x;
} ImageStrides;

typedef struct PackParameters {
  Index groups, columns, depth, panels;
  Index group_stride, column_stride, depth_stride;
} PackParameters;

// What a tap outside the image adds. That matters only if a weight is not finite, since zero times that is NaN.
enum PaddingMode { kPaddingFastest, kPaddingMultiplied, kPaddingIgnored };

typedef struct ConvolveParameters {
  LoopNest groups;  // Over the input, the packed weights and the output.
  Window y, x;
  ImageStrides input, output;
  Index depth, depth_stride;                    // What each tap sums over.
  Index first_tap, tap_stride_y, tap_stride_x;  // Among a panel's taps.
  Index panel_stride, zeros;  // In rows of a panel. The packed weights end in zeros, which padding reads.
  Index images, columns;
  Divisor tiles_down, tiles_across, panels;
  Divisor band, bands;  // The tiles of a band read the same panel together.
  Bounds bounds;
  Index padding_mode;
} ConvolveParameters;

typedef struct DepthwiseParameters {
  Window y, x;
  Index input_channels, channels, multiplier;
  Divisor tiles_down, tiles_across, vectors;
  Bounds bounds;
} DepthwiseParameters;

enum PoolKind { kAveragePool, kL2Pool, kMaxPool };

typedef struct PoolParameters {
  Index kind;
  Window y, x;
  Index channels;
  Bounds bounds;
} PoolParameters;

enum Sampling { kBilinear, kNearestBelow, kNearestRounded };

typedef struct ResizeAxis {
  Index input, output;
  float scale;
} ResizeAxis;

typedef struct ResizeParameters {
  Index sampling;
  ResizeAxis y, x;
  Index channels;
  float center_offset;
} ResizeParameters;

enum UnaryFunction {
  kAbs,
  kCeil,
  kCos,
  kElu,
  kExp,
  kFloor,
  kFromInt,
  kGelu,
  kGeluByTanh,
  kHardSwish,
  kIdentity,
  kLeakyRelu,
  kLog,
  kLogistic,
  kNegate,
  kRsqrt,
  kSqrt,
  kRound,
  kSign,
  kSin,
  kSquare,
  kTanh,
};

typedef struct UnaryParameters {
  Index function, count;
  float parameter;  // kLeakyRelu's slope, or what kRsqrt adds first.
  Bounds bounds;
} UnaryParameters;

// The first four can also reduce.
enum BinaryFunction { kAdd, kMultiply, kMaximum, kMinimum, kSubtract, kDivide, kPower, kPrelu, kSquaredDifference };

typedef struct BinaryParameters {
  Index function;
  VectorizedLoopNest nest;
  Bounds bounds;
} BinaryParameters;

// Shortens the middle axis of [outer, length, inner] to `chunk_count`, by combining runs of `run` elements.
typedef struct ReduceParameters {
  Index function, length, inner, run, chunk_count;
  float start, divisor;
} ReduceParameters;

typedef struct RoundParameters {
  Index length;
} RoundParameters;

typedef struct SoftmaxParameters {
  Index length, is_logarithmic;
  float beta;
} SoftmaxParameters;

// Divides each row by max(sqrt(sum of squares / divisor + epsilon), min_norm).
typedef struct NormalizeParameters {
  Index length, is_centred, scale_stride, bias_stride;
  float divisor, epsilon, min_norm;
  Bounds bounds;
} NormalizeParameters;

// The input is dense along `read`, and the output along `written`.
typedef struct TransposeParameters {
  Axis read, written;
  LoopNest matrices;
} TransposeParameters;

// The table is [batches, tables, rows, length], and the indices are [batches, picks].
typedef struct GatherParameters {
  Index tables, rows, length, index_count;
  Index index_words;
  Index error_code;  // The code to report for an index that is out of range.
} GatherParameters;

#ifdef __cplusplus
}  // namespace tenon::opencl
#endif
