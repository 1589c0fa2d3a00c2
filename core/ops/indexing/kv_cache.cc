// The operators that write new keys and values into a transformer's caches, of shape [1, entries, heads, channels].
#include <algorithm>

#include "core/ops/op.h"

namespace tenon::ops {
namespace {

// The index of each operand. A value follows its key.
struct CacheOperands {
  int positions;
  int key;
  int key_cache;
};

constexpr CacheOperands kExternalCacheOperands = {.positions = 2, .key = 3, .key_cache = 0};
constexpr CacheOperands kSlidingCacheOperands = {.positions = 0, .key = 1, .key_cache = 3};
constexpr int kFirstCachedPosition = 5;

Status InferCacheUpdate(ShapeContext& op, const CacheOperands& operands) {
  TENON_TRY(op.RequireRank(operands.positions, 1));
  TENON_TRY(op.RequireRank(operands.key_cache, 4));
  const Shape& cache = op.shape(operands.key_cache);
  for (const int i : {0, 1}) {
    TENON_ASSIGN(const Shape output, op.RequireShape(operands.key_cache + i, {1, cache[1], cache[2], cache[3]},
                                                     "for a key cache and a value cache of one batch"));
    TENON_TRY(op.RequireShape(operands.key + i, {1, op.shape(operands.positions)[0], cache[2], cache[3]},
                              "for one cache entry at each position"));
    op.SetOutput(i, output);
  }
  return {};
}

size_t GetEntryBytes(const KernelContext& op) { return ElementCount(op.output().shape.last(2)) * sizeof(float); }

// Positions increase. One that decreases marks the start of padding, which is not written.
Status UpdateExternalCache(KernelContext& op) {
  const auto [positions_input, key, key_cache] = kExternalCacheOperands;
  const std::span<const int32_t> positions = op.input(positions_input).As<int32_t>();
  const int64_t entry_count = op.output().shape[1];
  const size_t entry_bytes = GetEntryBytes(op);
  for (const int i : {0, 1}) {
    const std::byte* const cache = op.input(key_cache + i).data;
    if (cache != op.output(i).data) std::copy_n(cache, op.output(i).bytes(), op.output(i).data);
    int64_t previous = -1;
    for (size_t row = 0; row < positions.size() && positions[row] >= previous; previous = positions[row++]) {
      if (positions[row] < 0 || positions[row] >= entry_count) {
        return MakeInvalidInputError("position {} is outside the range [0, {}) of the cache", positions[row],
                                     entry_count);
      }
      std::copy_n(op.input(key + i).data + row * entry_bytes, entry_bytes,
                  op.output(i).data + positions[row] * entry_bytes);
    }
  }
  return {};
}

Status InferSlidingCache(ShapeContext& op) {
  TENON_TRY(InferCacheUpdate(op, kSlidingCacheOperands));
  TENON_TRY(op.RequireScalar(kFirstCachedPosition));
  const Dim& entry_count = op.shape(kSlidingCacheOperands.key_cache)[1];
  if (ProvablyLess(entry_count, op.shape(kSlidingCacheOperands.positions)[0])) {
    return MakeInvalidInputError("{} has more positions than the cache's {} entries",
                                 op.Describe(kSlidingCacheOperands.positions), entry_count.ToString());
  }
  op.SetOutput(2, op.shape(kFirstCachedPosition));
  return {};
}

// Writes consecutive entries from the first position on. The oldest entries are evicted if those would not fit.
Status UpdateSlidingCache(KernelContext& op) {
  const auto [positions_input, key, key_cache] = kSlidingCacheOperands;
  const std::span<const int64_t> positions = op.input(positions_input).As<int64_t>();
  const int64_t first_cached = op.input(kFirstCachedPosition).As<int64_t>()[0];
  const int64_t position = positions.empty() ? first_cached : positions[0];
  constexpr int64_t kMaxPosition = INT64_MAX / 2;
  if (first_cached < 0 || position < first_cached || position > kMaxPosition) {
    return MakeInvalidInputError("position {} is outside the range [{}, {}] that the cache can still hold", position,
                                 first_cached, kMaxPosition);
  }
  const int64_t entry_count = op.output().shape[1];
  const int64_t evicted_count = std::max<int64_t>(position + std::ssize(positions) - first_cached - entry_count, 0);
  const size_t entry_bytes = GetEntryBytes(op);
  const size_t retained_bytes = std::max<int64_t>(entry_count - evicted_count, 0) * entry_bytes;
  for (const int i : {0, 1}) {
    const std::span cache(op.input(key_cache + i).data, op.output(i).bytes());
    std::byte* output = op.output(i).data;
    const bool is_in_place = output == cache.data();
    if (!is_in_place || evicted_count > 0) std::ranges::copy(cache.last(retained_bytes), output);
    // As in LiteRT, these are not cleared.
    if (!is_in_place) std::ranges::copy(cache.subspan(retained_bytes), output + retained_bytes);
    std::copy_n(op.input(key + i).data, op.input(key + i).bytes(),
                output + (position - first_cached - evicted_count) * entry_bytes);
  }
  op.output(2).As<int64_t>()[0] = first_cached + evicted_count;
  return {};
}

}  // namespace

void DefineKvCache(OpTable& table) {
  table.Add({.name = "odml.update_external_kv_cache",
             .types = kF32,
             .inputs = {Data("key_cache"), Data("value_cache"), Typed("positions", kI32), Data("key"), Data("value")},
             .outputs = {Data("key_cache"), Data("value_cache")},
             .operand_conversion = OperandConversion::kNone,
             .infer = [](ShapeContext& op) { return InferCacheUpdate(op, kExternalCacheOperands); },
             .evaluate = UpdateExternalCache});
  // Binding makes this from odml.update_kv_cache, whose caches are implicit.
  table.Add({.name = "tenon.update_kv_cache",
             .types = kF32,
             .inputs = {Typed("positions", kI64), Data("key"), Data("value"), Data("key_cache"), Data("value_cache"),
                        Typed("first_position", kI64)},
             .outputs = {Data("key_cache"), Data("value_cache"), Typed("first_position", kI64)},
             .operand_conversion = OperandConversion::kNone,
             .infer = InferSlidingCache,
             .evaluate = UpdateSlidingCache});
}

}  // namespace tenon::ops
