// Lets every runtime made for one operation, in any session or program, use the weights that the first of them packed.
#pragma once

#include <xnnpack.h>

#include <map>
#include <mutex>
#include <optional>

#include "steps/constants.h"

namespace tenon::xnnpack {

// One operation's. XNNPACK's own cache would repack to compare, and takes nothing new once it has been used.
class XnnWeightCache {
 public:
  explicit XnnWeightCache(Node node) : node_(node) {}

  // One runtime's weights cache. It must outlive the runtime.
  class Provider {
   public:
    // XNNPACK's hash does not tell one `grouping` of the channels from another.
    Provider(XnnWeightCache& cache, int64_t grouping);
    Provider(const Provider&) = delete;
    Provider& operator=(const Provider&) = delete;

    xnn_weights_cache_t get() { return &table_; }

   private:
    WeightKey MakeKey(uint32_t layout) const;
    size_t LookUp(uint32_t layout) noexcept;
    void* Reserve(size_t bytes) noexcept;
    size_t Insert(uint32_t layout, void* packed, size_t bytes) noexcept;

    XnnWeightCache& cache_;
    int64_t grouping_;
    xnn_weights_cache_provider table_;
    std::optional<uint32_t> missed_layout_;  // Of the lookup before Reserve.
    HostBytes staging_buffer_;               // Depthwise convolutions pack before any lookup.
  };

 private:
  Node node_;
  std::mutex mutex_;
  PackedWeights weights_;
  // By XNNPACK's hash of how it packs, and the grouping. There is rarely more than one.
  std::map<std::pair<uint32_t, int64_t>, const void*> by_layout_;
};

}  // namespace tenon::xnnpack
