// aeq.hadamard_rotation, which the AI Edge Quantizer puts before 4-bit layers to spread outliers: an orthonormal
// Walsh-Hadamard transform of each block of the last axis. As in LiteRT, its "random_binary_vector" has no effect.
#include <bit>
#include <cmath>

#include "core/ops/op.h"

namespace tenon::ops {
namespace {

Status InferHadamard(ShapeContext& op) {
  const int64_t size = op.attributes().Int("hadamard_size");
  if (size < 1 || size > kMaxExtent || !std::has_single_bit(static_cast<uint64_t>(size))) {
    return MakeInvalidModelError("option hadamard_size is {}, but must be a power of two", size);
  }
  TENON_TRY(op.RequireRankAtLeast(0, 1));
  if (ProvablyDifferent(FloorMod(op.shape(0).back(), size), 0)) {
    return MakeInvalidInputError("the last axis of {} must be a multiple of hadamard_size ({})", op.Describe(0), size);
  }
  return InferSameShape(op);
}

Status EvaluateHadamard(KernelContext& op) {
  const int64_t size = op.attributes().Int("hadamard_size");
  const float scale = 1 / std::sqrt(static_cast<float>(size));
  const float* input = op.input(0).As<float>().data();
  float* values = op.output().As<float>().data();
  op.threads().ForRanges(op.output().count() / size, size * 8, [&](int64_t first_block, int64_t end_block) {
    const int64_t begin = first_block * size;
    const int64_t end = end_block * size;
    for (int64_t i = begin; i < end; ++i) values[i] = input[i] * scale;
    for (int64_t half = 1; half < size; half *= 2) {
      for (int64_t start = begin; start < end; start += 2 * half) {
        for (int64_t i = start; i < start + half; ++i) {
          const float difference = values[i] - values[i + half];
          values[i] += values[i + half];
          values[i + half] = difference;
        }
      }
    }
  });
  return {};
}

}  // namespace

void DefineHadamard(OpTable& table) {
  table.Add({.name = "aeq.hadamard_rotation",
             .types = kRealTypes,
             .inputs = {Data("input")},
             .outputs = {Data("output")},
             .infer = InferHadamard,
             .evaluate = EvaluateHadamard});
}

}  // namespace tenon::ops
