// The right-hand side of a convolution or a GEMM, and the form that `convolve` reads it in.
#pragma once

#include <compare>

#include "lowering/operands.h"

namespace tenon::opencl {

// A tensor, seen as `groups` matrices.
struct Filter {
  auto operator<=>(const Filter&) const = default;

  int32_t tensor;
  int64_t groups;  // Negative if it is not known until resize.
  int64_t columns;
  int64_t depth;
  bool has_dense_columns;  // It is stored as [columns, depth], and not as [depth, columns].
};

// A launch of `pack`, and the layout of its result.
struct Packing {
  Packing(const Filter& filter, const Tuning& tuning)
      : parameters{.groups = filter.groups,
                   .columns = filter.columns,
                   .depth = filter.depth,
                   .panels = CeilDiv(filter.columns, tuning.tile_columns),
                   .group_stride = filter.columns * filter.depth,
                   .column_stride = filter.has_dense_columns ? filter.depth : 1,
                   .depth_stride = filter.has_dense_columns ? 1 : filter.columns},
        group_stride(parameters.panels * filter.depth),
        zeros(parameters.groups * group_stride),
        // The zeros are read as a row of floats, even where the weights are halves.
        items(zeros + CeilDiv(2 * filter.depth, tuning.tile_columns)),
        words(Index(items * tuning.tile_columns) / (tuning.uses_fp16_gemm ? 2 : 1)) {}

  PackParameters parameters;
  Index group_stride;  // These two count rows of a panel.
  Index zeros;
  int64_t items;
  int64_t words;
};

}  // namespace tenon::opencl
