// TenonHost::find_weights and create_weights: packed weights that programs share, in memory and in the compile cache.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "core/cache/compile_cache.h"
#include "core/cache/weight_arena.h"
#include "tenon/plugin.h"

namespace tenon {

// These return null unless a PackingScope exists on the calling thread.
const void* FindPackedWeights(const TenonWeightKey* key, size_t* bytes) noexcept;
void* CreatePackedWeights(const TenonWeightKey* key, size_t bytes) noexcept;

struct PackedBlock {
  std::shared_ptr<const void> owner;
  std::span<const std::byte> bytes;
};

// The blocks that one program uses. Destroy it after the program, and before the partition's constants.
class PackedWeights {
 public:
  PackedWeights() = default;
  PackedWeights(const PackedWeights&) = delete;
  PackedWeights& operator=(const PackedWeights&) = delete;
  ~PackedWeights() { Clear(); }

 private:
  friend class PackingScope;

  void Clear();

  std::map<Digest, std::shared_ptr<const PackedBlock>> blocks_;  // By identity key.
};

struct PackingSettings {
  Digest configuration;           // Programs share blocks only if this is equal.
  CompileCache* cache = nullptr;  // Optional.
  Digest cache_configuration{};   // As `configuration`, for the blocks in `cache`.
};

// Serves a plugin's requests during one call of `compile` or `load`.
class PackingScope {
 public:
  PackingScope(PackedWeights& weights, const TenonGraph& partition, const PackingSettings& settings);
  PackingScope(const PackingScope&) = delete;
  PackingScope& operator=(const PackingScope&) = delete;
  ~PackingScope();

  const PackedBlock* Find(const TenonWeightKey& key);
  std::byte* Create(const TenonWeightKey& key, size_t bytes);
  // Call if the plugin succeeded, so that the new blocks are filled. Stores them, and offers them to other programs.
  Status Publish();

 private:
  bool UsesCache(const TenonWeightKey& key) const { return cache_ && (key.flags & TENON_WEIGHTS_PROCESS_LOCAL) == 0; }
  // A constant is identified by its address, so that finding a block in memory reads no weights.
  Digest ComputeIdentityKey(const TenonWeightKey& key) const;
  // For the cache, by its contents.
  Digest ComputeContentKey(const TenonWeightKey& key);
  std::shared_ptr<const PackedBlock> FindInCache(Digest content_key);

  PackedWeights& weights_;
  const Digest configuration_;
  CompileCache* const cache_;
  const Digest cache_configuration_;
  PackingScope* const outer_scope_;
  WeightArena arena_;
  std::map<const TenonTensor*, Digest> tensor_digests_;
  std::map<Digest, SharedBytes> cached_blocks_;  // By content key: those of the entries that have been opened.
  std::vector<std::pair<Digest, std::span<const std::byte>>> new_blocks_;  // With their content keys.
};

}  // namespace tenon
