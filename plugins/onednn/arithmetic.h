// The number formats that GEMMs compute in, and the loops that convert to and from them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "matmul.h"

namespace tenon::onednn {

// In each, a value is one or more terms. A row holds the first term of every value, then the second, and so on.
struct Arithmetic {
  // Converts `count` values. `stride` is the number of elements from one term of a value to the next.
  using Encode = void (*)(const void* from, int64_t count, void* to, int64_t stride);

  Matmul::Types types;
  int64_t terms, term_bytes;
  Encode encode_left, encode_weights;
  // oneDNN may add a dot product's terms one after another in float32, so deeper rows are multiplied in slices.
  int64_t max_slice_terms = INT32_MAX;
};

extern const Arithmetic kFloat32;
extern const Arithmetic kBfloat16;
// Each value is the sum of two bfloat16. Three of the four partial products are summed, which keeps 16 bits.
extern const Arithmetic kSplitBfloat16;
// Activations are offset by 128, since the CPU multiplies unsigned bytes by signed ones.
extern const Arithmetic kInt8;

// Converts a row of sums to outputs. The arrays have an entry for each column; floats use only `bias`.
struct Epilogue {
  const float* bias;
  const float* scales;
  const int32_t* offsets;  // Added to the sums first.
  float min, max;
};

// Totals the sums of a GEMM's slices in double, and converts the totals back.
void AddToTotals(const float* sums, int64_t count, double* totals);
void NarrowTotals(const double* totals, int64_t count, float* sums);

void ApplyFloatEpilogue(const float* sums, int64_t count, const Epilogue& epilogue, float* to);
void ApplyInt8Epilogue(const int32_t* sums, int64_t count, const Epilogue& epilogue, int8_t* to);

}  // namespace tenon::onednn
