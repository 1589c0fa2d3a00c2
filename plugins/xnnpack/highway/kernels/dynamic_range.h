// The kernels that multiply float rows by a constant int8 or int4 matrix, on x86-64. They quantize each row alone, in
// blocks with separate scales, so a row's result depends on neither the other rows nor their count.
#pragma once

#include "highway/kernels/kernels.h"

namespace tenon::xnnpack {

// Depth is padded to whole slices, and multiplied one chunk at a time.
inline constexpr int64_t kSliceDepth = 32, kChunkDepth = 512;

// One core reads memory about 1.5 times as fast from several sequential streams as from one.
inline constexpr int kStreamCount = 4;
// Of a cache line. A panel's width is a multiple of it.
inline constexpr int64_t kLineWords = 16;

// A panel holds DynamicRangeKernels::panel_width columns. For each step of depth it has a 32-bit word from each column:
// 4 int8 or 8 int4 values, each with its sign bit flipped, which makes it unsigned.
struct QuantizedMatrix {
  int64_t depth, columns, panel_count;
  const int32_t* words;  // As [step % kStreamCount, panel, step / kStreamCount, column].
  int64_t stream_stride;
  const float* column_scales;
  // For int4 only: float16 factors of `column_scales`, as [panel, block, column].
  const uint16_t* block_scales = nullptr;
  int64_t block_count = 0, slices_per_block = 0;
};

struct QuantizedRows {
  static constexpr int64_t kMaxCount = 192;

  int64_t count;
  std::byte* chunks;  // DynamicRangeKernels::chunk_bytes for each chunk of each row.
  float* magnitudes;  // The largest in each row. It is not finite if one of the row's values is not.
};

// For one type of weights.
struct DynamicRangeKernels {
  int64_t panel_width;
  int64_t tile_rows;  // They are fastest on multiples of this.
  int64_t chunk_bytes;

  void (*quantize)(const float* from, int64_t depth, const QuantizedRows& rows);
  // Computes the panels from `begin` up to `end`. It does not write the rows whose magnitude is not finite.
  void (*multiply)(const QuantizedRows& rows, const QuantizedMatrix& matrix, int64_t begin, int64_t end,
                   const Epilogue& epilogue);
};

// Those for the instruction set of `kernels`, or null if it has none.
const DynamicRangeKernels* FindDynamicRangeKernels(const Kernels& kernels, bool is_int4);

}  // namespace tenon::xnnpack
