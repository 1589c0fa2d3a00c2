// UNIQUE lists a vector's distinct values, in the order that they first appear, and says which one each element is.
#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "core/ops/indexing/indices.h"
#include "core/ops/support/type_list.h"

namespace tenon::ops {
namespace {

template <class T>
uint64_t GetHashKey(T value) {
  uint64_t bits = 0;
  if (value != T{}) std::memcpy(&bits, &value, sizeof value);  // The two zeros of a float are one value.
  return bits;
}

int64_t GetSlotCount(int64_t elements) { return static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * elements + 2)); }

// Calls `visit(element, first)`, where `first` is the earliest element of the same value. `slots` is a hash table.
template <class Visit>
Status FindFirstOccurrences(const TensorView& input, std::span<int32_t> slots, const Visit& visit) {
  constexpr int32_t kFree = -1;
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  std::ranges::fill(slots, kFree);
  const int shift = 64 - std::countr_zero(slots.size());
  return CommonNumbers::Dispatch(input.type, [&]<class T>() {
    const std::span<const T> values = input.As<T>();
    for (int32_t i = 0; i < std::ssize(values); ++i) {
      const uint64_t key = GetHashKey(values[i]);
      size_t slot = key * kGoldenRatio >> shift;
      while (slots[slot] != kFree && GetHashKey(values[slots[slot]]) != key) slot = (slot + 1) & (slots.size() - 1);
      if (slots[slot] == kFree) slots[slot] = i;
      visit(i, slots[slot]);
    }
    return Status();
  });
}

Status InferUnique(ShapeContext& op) {
  TENON_TRY(op.RequireRank(0, 1));
  op.SetOutput(1, op.shape(0));
  const TensorView* input = op.data(0);
  if (!input) {
    op.SetOutput(0, {op.Unknown({0, op.shape(0)[0].range().high})});
    return {};
  }
  std::vector<int32_t> slots(GetSlotCount(input->count()));
  int64_t distinct = 0;
  TENON_TRY(FindFirstOccurrences(*input, slots,
                                 [&](int32_t element, int32_t first) { distinct += element == first ? 1 : 0; }));
  op.SetOutput(0, {distinct});
  return {};
}

Status EvaluateUnique(KernelContext& op) {
  const TensorView& input = op.input(0);
  TENON_ASSIGN(const std::span<int32_t> slots, op.Scratch<int32_t>(GetSlotCount(input.count())));
  TENON_ASSIGN(const std::span<int64_t> first_indices, op.Scratch<int64_t>(input.count()));
  TENON_ASSIGN(const std::span<int64_t> unique_indices, op.Scratch<int64_t>(input.count()));
  int64_t distinct = 0;
  TENON_TRY(FindFirstOccurrences(input, slots, [&](int32_t element, int32_t first) {
    unique_indices[element] = element == first ? distinct : unique_indices[first];
    if (element == first) first_indices[distinct++] = element;
  }));
  CopyRows(op.threads(), {input.data, op.output(0).data, BytesOf(input.type, 1)},
           first_indices.first(std::min(distinct, op.output(0).count())));
  WriteIndices(unique_indices, op.output(1));
  return {};
}

}  // namespace

void DefineUnique(OpTable& table) {
  table.Add({.name = "UNIQUE",
             .types = CommonNumbers::kStored,
             .inputs = {Data("input").DecidesShape()},
             .outputs = {Data("values"), Typed("indices", kI32 | kI64)},
             .operand_conversion = OperandConversion::kNone,
             .infer = InferUnique,
             .evaluate = EvaluateUnique});
}

}  // namespace tenon::ops
