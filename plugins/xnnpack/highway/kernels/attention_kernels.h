// The kernels of attention. A tile of query rows visits the keys one block at a time, and keeps a running maximum, sum
// of weights and weighted sum of values for each row (online softmax). All may read up to 64 bytes past an operand.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "highway/kernels/kernels.h"

namespace tenon::xnnpack {

struct MaskFormat {
  bool is_boolean = false;  // If false, the mask is float32 and is added to the scores.
  bool varies_by_key = true;
  float masked_score = 0;  // Replaces the score where a boolean mask is false.
};

// A mask value at or below this hides its key. -1e4 is the mildest value that models use for that.
inline constexpr float kMaxHidingValue = -8192;

// 64 consecutive keys of one mask row, one bit each.
struct MaskBits {
  static constexpr int64_t kKeyCount = 64;

  uint64_t visible;
  uint64_t modified;  // The mask changes the key's score.
};

struct AttentionParameters {
  int64_t depth, value_depth;
  float scale, logit_cap;  // `logit_cap` is 0 for none.
  MaskFormat mask;
  // Multiplies the zeros of a row whose scores are all -inf: 0 or NaN.
  float empty_row_factor;
};

// The keys or values of one head. One of the strides is 1.
struct HeadMatrix {
  const float* data;
  int64_t token_stride, channel_stride;

  const float* GetToken(int64_t token) const { return data + token * token_stride; }
};

struct KeyRange {
  int64_t begin = 0, end = 0;

  int64_t count() const { return end - begin; }
  bool empty() const { return end <= begin; }
};

// Up to 64 keys and their values as pairs of int16.
struct QuantizedKeyBlock {
  int64_t first_key;
  int32_t* keys;        // [key, pair of channels], with rows of GetPaddedDepth(depth) / 2 words.
  int32_t* values;      // [pair of keys, channel], with rows of GetPaddedDepth(value_depth) words.
  float* value_scales;  // For each channel.
  std::array<float, MaskBits::kKeyCount> key_scales;
};

// The row length of every buffer that has an element for each channel.
constexpr int64_t GetPaddedDepth(int64_t depth) { return (depth + 63) / 64 * 64; }

struct KeyBlock {
  HeadMatrix keys, values;
  KeyRange range;
  bool applies_mask;
  const QuantizedKeyBlock* quantized;  // May be null. Otherwise it covers `range`.
  // If set, each token holds several heads side by side, which visit each block in order, and this is one's index.
  std::optional<int64_t> interleaved_head;
};

// One query of one head.
struct QueryRow {
  const float* query;
  const void* mask;  // At key 0.
  float* output;
  int64_t mask_row, output_row;  // Indices, for the caller.
};

struct QueryTile {
  static constexpr int64_t kMaxRows = 32;

  const QueryRow* rows;
  int64_t row_count;
  // Scratch, with a padded row for each of the kernels' `row_count`. `quantized_queries` is null for float32 products.
  float *queries, *totals, *block_totals;
  int32_t* quantized_queries;
  // By row: the largest score, and the sum of the weights relative to it, in a unit that all tiles share.
  std::array<float, kMaxRows> maxima, sums;
  std::array<float, kMaxRows> query_scales;
};

struct TileKernels {
  int64_t row_count, key_count;  // The largest tile and block.

  void (*initialize)(const AttentionParameters& parameters, QueryTile& tile);
  void (*accumulate)(const AttentionParameters& parameters, const KeyBlock& block, QueryTile& tile);
  void (*write_output)(const AttentionParameters& parameters, const QueryTile& tile);
};

struct AttentionKernels {
  // The number of keys that one tile may visit, such that no float32 sum has over kMaxSequentialTerms terms.
  static constexpr int64_t kMaxKeysPerTile = 8192;

  TileKernels wide;    // A lane for each row, which is bound by arithmetic.
  TileKernels narrow;  // For a few rows, which are bound by memory.
  // Fills `bits` for one mask row. Returns the largest value that hides a key, or -inf.
  float (*scan_mask)(const MaskFormat& format, const void* mask, int64_t key_count, MaskBits* bits);
  // For wide tiles; both channel strides are 1. Returns false if a value is huge or NaN. The function is null if this
  // CPU's int16 products are no faster than its float32 ones.
  bool (*quantize_block)(const AttentionParameters& parameters, const KeyBlock& block, QuantizedKeyBlock& quantized);
};

// Those for the instruction set of `kernels`.
AttentionKernels GetAttentionKernels(const Kernels& kernels);

}  // namespace tenon::xnnpack
