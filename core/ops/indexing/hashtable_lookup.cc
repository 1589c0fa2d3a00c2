// HASHTABLE_LOOKUP finds rows by their keys, which are in ascending order. A key that is missing gives zeros.
#include <algorithm>

#include "core/ops/indexing/indices.h"
#include "core/ops/support/strided_copy.h"

namespace tenon::ops {
namespace {

Status InferHashtableLookup(ShapeContext& op) {
  TENON_TRY(op.RequireRank(0, 1));
  TENON_TRY(op.RequireRankAtLeast(2, 1));
  TENON_TRY(op.RequireShape(1, {op.shape(2)[0]}, "one key for each row of the values"));
  Shape shape = op.shape(2);
  shape[0] = op.shape(0)[0];
  op.SetOutput(0, std::move(shape));
  op.SetOutput(1, op.shape(0));
  return {};
}

Status EvaluateHashtableLookup(KernelContext& op) {
  const std::span<const int32_t> lookup_keys = op.input(0).As<int32_t>();
  const std::span<const int32_t> keys = op.input(1).As<int32_t>();
  if (!std::ranges::is_sorted(keys)) return MakeInvalidInputError("input 1 (keys) must be in ascending order");
  const MutableTensorView& output = op.output(0);
  const std::span<uint8_t> hits = op.output(1).As<uint8_t>();
  const size_t row_bytes = output.bytes() / lookup_keys.size();
  Fill(op.threads(), Zero(output).view(), output);
  for (size_t i = 0; i < lookup_keys.size(); ++i) {
    const auto found = std::ranges::lower_bound(keys, lookup_keys[i]);
    hits[i] = found != keys.end() && *found == lookup_keys[i] ? 1 : 0;
    if (hits[i] == 1)
      std::copy_n(op.input(2).data + (found - keys.begin()) * row_bytes, row_bytes, output.data + i * row_bytes);
  }
  return {};
}

}  // namespace

void DefineHashtableLookup(OpTable& table) {
  table.Add({.name = "HASHTABLE_LOOKUP",
             .types = kAnyType,
             .inputs = {Typed("lookups", kI32), Typed("keys", kI32), Data("values")},
             .outputs = {Data("output"), Typed("hits", kU8 | TypeSet::Quantized(DataType::kUInt8))},
             .operand_conversion = OperandConversion::kDataMovement,
             .infer = InferHashtableLookup,
             .evaluate = EvaluateHashtableLookup});
}

}  // namespace tenon::ops
