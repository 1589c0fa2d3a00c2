#include "xnn/weight_cache.h"

#include <cpuinfo.h>

#include <cstring>
#include <utility>

namespace tenon::xnnpack {
namespace {

// The "offsets" passed to XNNPACK are addresses.
constexpr size_t kNotFound = SIZE_MAX;

}  // namespace

XnnWeightCache::Provider::Provider(XnnWeightCache& cache, int64_t grouping) : cache_(cache), grouping_(grouping) {
  using Key = const xnn_weights_cache_look_up_key*;
  table_ = {
      .context = this,
      .look_up = [](void* self, Key key) { return static_cast<Provider*>(self)->LookUp(key->seed); },
      .reserve_space = [](void* self, size_t bytes) { return static_cast<Provider*>(self)->Reserve(bytes); },
      .look_up_or_insert = [](void* self, Key key, void* packed,
                              size_t bytes) { return static_cast<Provider*>(self)->Insert(key->seed, packed, bytes); },
      .is_finalized = [](void*) { return true; },
      .offset_to_addr = [](void*, size_t offset) { return reinterpret_cast<void*>(offset); },
      .delete_cache = [](void*) { return xnn_status_success; },
  };
}

// XNNPACK chooses its kernels, and so its layouts, by the CPU's features and the window.
WeightKey XnnWeightCache::Provider::MakeKey(uint32_t layout) const {
  const Node node = cache_.node_;
  return {node,
          "XNNPACK " + std::string(node.op()),
          layout,
          grouping_,
          cpuinfo_isa,
          cpuinfo_get_uarch(0)->uarch,
          node.Int("adj_y"),
          node.Int("stride_h"),
          node.Int("stride_w")};
}

size_t XnnWeightCache::Provider::LookUp(uint32_t layout) noexcept try {
  const std::scoped_lock lock(cache_.mutex_);
  const void*& packed = cache_.by_layout_[{layout, grouping_}];
  if (!packed) packed = PackedWeights::Find(MakeKey(layout)).data();
  if (packed) return reinterpret_cast<size_t>(packed);
  missed_layout_ = layout;
  return kNotFound;
} catch (const std::bad_alloc&) {
  return kNotFound;
}

void* XnnWeightCache::Provider::Reserve(size_t bytes) noexcept try {
  const std::scoped_lock lock(cache_.mutex_);
  if (missed_layout_) return cache_.weights_.Create(MakeKey(*std::exchange(missed_layout_, {})), bytes);
  return (staging_buffer_ = AllocateFromHost(bytes)).get();
} catch (const std::bad_alloc&) {
  return nullptr;
}

size_t XnnWeightCache::Provider::Insert(uint32_t layout, void* packed, size_t bytes) noexcept try {
  const std::scoped_lock lock(cache_.mutex_);
  const void*& known = cache_.by_layout_[{layout, grouping_}];
  if (!known && staging_buffer_) {
    known = cache_.weights_.GetOrCreate<std::byte>(MakeKey(layout), bytes,
                                                   [&](std::byte* to) { std::memcpy(to, packed, bytes); });
  }
  if (!known) known = packed;
  staging_buffer_.reset();
  return reinterpret_cast<size_t>(known);
} catch (const std::bad_alloc&) {
  return reinterpret_cast<size_t>(packed);  // This runtime keeps its own copy.
}

}  // namespace tenon::xnnpack
