// LSH_PROJECTION gives one bit for each seed: the sign of the weighted sum of the hashes of the input's rows.
#include <farmhash.h>

#include <algorithm>
#include <cstring>

#include "core/base/text.h"
#include "core/ops/op.h"

namespace tenon::ops {
namespace {

enum LshInput : uint8_t { kSeeds, kRows, kRowWeights };

Status InferProjection(ShapeContext& op) {
  TENON_TRY(op.RequireRank(kSeeds, 2));
  TENON_TRY(op.RequireRankAtLeast(kRows, 1));
  if (op.has_input(kRowWeights))
    TENON_TRY(op.RequireShape(kRowWeights, {op.shape(kRows)[0]}, "one weight for each row"));
  const Shape& seeds = op.shape(kSeeds);
  if (ProvablyLess(32, seeds[1]))
    return MakeInvalidInputError("{} can have at most 32 seeds in a row", op.Describe(kSeeds));
  const std::string_view type = op.attributes().Text("type");
  if (type != "SPARSE" && type != "DENSE")
    return MakeInvalidModelError("option type is {}, but must be SPARSE or DENSE", QuoteText(type));
  op.SetOutput(0, {type == "DENSE" ? ElementCount(seeds) : seeds[0]});
  return {};
}

// `key` is scratch for a seed and a row, which are hashed together.
bool ComputeSignBit(const KernelContext& op, float seed, std::span<std::byte> key) {
  const TensorView& rows = op.input(kRows);
  const size_t row_bytes = key.size() - sizeof seed;
  const float* weights = op.has_input(kRowWeights) ? op.input(kRowWeights).As<float>().data() : nullptr;
  std::memcpy(key.data(), &seed, sizeof seed);
  // Empty rows take no memory, so there may be billions. All hash alike, and one gives the sign of their sum.
  const int64_t count = row_bytes == 0 && !weights ? std::min<int64_t>(rows.shape[0], 1) : rows.shape[0];
  double sum = 0;
  for (int64_t row = 0; row < count; ++row) {
    std::copy_n(rows.data + row * row_bytes, row_bytes, key.data() + sizeof seed);
    const auto hash = static_cast<int64_t>(util::Fingerprint64(reinterpret_cast<const char*>(key.data()), key.size()));
    sum += static_cast<double>(hash) * (weights ? weights[row] : 1);
  }
  return sum > 0;
}

Status EvaluateProjection(KernelContext& op) {
  const std::span<const float> seeds = op.input(kSeeds).As<float>();
  const size_t row_bytes = BytesOf(op.input(kRows).type, ElementCount(op.input(kRows).shape.subspan(1)));
  TENON_ASSIGN(const std::span<std::byte> key, op.Scratch<std::byte>(static_cast<int64_t>(sizeof(float) + row_bytes)));
  const std::span<int32_t> output = op.output().As<int32_t>();
  const bool is_dense = op.attributes().Text("type") == "DENSE";
  const size_t bits = seeds.size() / output.size();
  for (size_t i = 0; i < output.size(); ++i) {
    // A sparse result has its index above its sign bits, so that no two can be equal.
    uint64_t signature = is_dense ? 0 : i;
    for (const float seed : seeds.subspan(i * bits, bits))
      signature = 2 * signature + (ComputeSignBit(op, seed, key) ? 1 : 0);
    output[i] = static_cast<int32_t>(signature);
  }
  return {};
}

}  // namespace

void DefineLshProjection(OpTable& table) {
  table.Add({.name = "LSH_PROJECTION",
             .types = kAnyType,
             .inputs = {Typed("seeds", kF32), Data("input"), Typed("weights", kF32).Optional()},
             .outputs = {Typed("output", kI32)},
             .operand_conversion = OperandConversion::kNone,
             .infer = InferProjection,
             .evaluate = EvaluateProjection});
}

}  // namespace tenon::ops
