#include "core/cache/packed_weights.h"

#include <mutex>
#include <utility>

#include "core/backend/graph_view.h"
#include "core/cache/weight_entry.h"
#include "core/platform/fork.h"

namespace tenon {
namespace {

thread_local PackingScope* current_packing_scope = nullptr;

// The blocks of all live programs. An address in a key cannot be reused while its block lives, because each program
// that uses the block also keeps that constant alive.
struct BlockRegistry {
  ForkDelayingMutex mutex;
  std::map<Digest, std::weak_ptr<const PackedBlock>> blocks;
};

BlockRegistry& GetBlockRegistry() {
  static auto* const registry = new BlockRegistry;  // Programs may be destroyed after static destructors have run.
  return *registry;
}

std::shared_ptr<const PackedBlock> FindPublishedBlock(Digest identity_key) {
  BlockRegistry& registry = GetBlockRegistry();
  const std::scoped_lock lock(registry.mutex);
  const auto entry = registry.blocks.find(identity_key);
  return entry == registry.blocks.end() ? nullptr : entry->second.lock();
}

size_t CountConstantBytes(const TenonGraph& partition) {
  size_t bytes = 0;
  for (const TenonTensor* tensor : std::span(partition.tensors, partition.tensor_count))
    bytes += GetTensorData(*tensor).size();
  return bytes;
}

// Hashes what both kinds of key cover. `add_values` adds a tensor's quantization and data.
Digest ComputeWeightKey(Digest configuration, const TenonWeightKey& key, const auto& add_values) {
  Hasher hasher;
  hasher.AddNumbers(configuration, key.tensor_count);
  hasher.AddList(static_cast<const std::byte*>(key.layout), key.layout_bytes);
  for (const TenonTensor* tensor : std::span(key.tensors, key.tensor_count)) {
    hasher.AddNumbers(tensor != nullptr);
    if (!tensor) continue;
    hasher.AddNumbers(tensor->type, tensor->quantized_axis, tensor->block_size);
    hasher.AddList(tensor->dims, tensor->data ? tensor->rank : 0);
    add_values(*tensor, hasher);
  }
  return hasher.digest();
}

}  // namespace

const void* FindPackedWeights(const TenonWeightKey* key, size_t* bytes) noexcept try {
  const PackedBlock* const block = current_packing_scope ? current_packing_scope->Find(*key) : nullptr;
  if (!block) return nullptr;
  *bytes = block->bytes.size();
  return block->bytes.data();
} catch (const std::exception&) {
  return nullptr;
}

void* CreatePackedWeights(const TenonWeightKey* key, size_t bytes) noexcept try {
  return current_packing_scope ? current_packing_scope->Create(*key, bytes) : nullptr;
} catch (const std::exception&) {
  return nullptr;
}

void PackedWeights::Clear() {
  BlockRegistry& registry = GetBlockRegistry();
  for (auto& [identity_key, block] : std::exchange(blocks_, {})) {
    block.reset();
    const std::scoped_lock lock(registry.mutex);
    const auto entry = registry.blocks.find(identity_key);
    if (entry != registry.blocks.end() && entry->second.expired()) registry.blocks.erase(entry);
  }
}

PackingScope::PackingScope(PackedWeights& weights, const TenonGraph& partition, const PackingSettings& settings)
    : weights_(weights),
      configuration_(settings.configuration),
      cache_(settings.cache),
      cache_configuration_(settings.cache_configuration),
      outer_scope_(std::exchange(current_packing_scope, this)),
      arena_(CountConstantBytes(partition) / 8 * 9) {
  weights.Clear();  // A call that failed may have left unfilled blocks.
}

PackingScope::~PackingScope() { current_packing_scope = outer_scope_; }

const PackedBlock* PackingScope::Find(const TenonWeightKey& key) {
  const Digest identity_key = ComputeIdentityKey(key);
  if (const auto own = weights_.blocks_.find(identity_key); own != weights_.blocks_.end()) return own->second.get();
  std::shared_ptr<const PackedBlock> block = FindPublishedBlock(identity_key);
  if (!block && UsesCache(key)) block = FindInCache(ComputeContentKey(key));
  return block ? (weights_.blocks_[identity_key] = std::move(block)).get() : nullptr;
}

std::byte* PackingScope::Create(const TenonWeightKey& key, size_t bytes) {
  const Digest identity_key = ComputeIdentityKey(key);
  if (weights_.blocks_.contains(identity_key)) return nullptr;
  const std::shared_ptr<std::byte> memory = arena_.Allocate(bytes);
  if (!memory) return nullptr;
  const std::span block(memory.get(), bytes);
  weights_.blocks_[identity_key] = std::make_shared<const PackedBlock>(memory, block);
  if (UsesCache(key)) new_blocks_.emplace_back(ComputeContentKey(key), block);
  return memory.get();
}

Status PackingScope::Publish() {
  arena_.Trim();
  if (!new_blocks_.empty()) {
    TENON_TRY(cache_->Store(new_blocks_.front().first, [&](const CacheDirectory::Append& append) {
      for (const auto& [content_key, bytes] : new_blocks_) AppendWeightRecord(content_key, bytes, append);
      return Status();
    }));
  }
  BlockRegistry& registry = GetBlockRegistry();
  const std::scoped_lock lock(registry.mutex);
  for (const auto& [identity_key, block] : weights_.blocks_) {
    if (auto& published = registry.blocks[identity_key]; published.expired()) published = block;
  }
  return {};
}

Digest PackingScope::ComputeIdentityKey(const TenonWeightKey& key) const {
  return ComputeWeightKey(configuration_, key, [](const TenonTensor& tensor, Hasher& hasher) {
    // A shape operand's data is a temporary.
    if ((tensor.flags & TENON_TENSOR_CONSTANT) == 0)
      hasher.Append(GetTensorData(tensor));
    else
      hasher.AddNumbers(tensor.data);
    // Blockwise scales are too many to hash, and the loader shares them among subgraphs.
    if (tensor.block_size > 0) return hasher.AddNumbers(tensor.scales);
    hasher.AddList(tensor.scales, tensor.scale_count);
    hasher.AddList(tensor.zero_points, tensor.scale_count);
  });
}

Digest PackingScope::ComputeContentKey(const TenonWeightKey& key) {
  return ComputeWeightKey(cache_configuration_, key, [&](const TenonTensor& tensor, Hasher& hasher) {
    const auto [entry, is_new] = tensor_digests_.try_emplace(&tensor);
    if (is_new) entry->second = ComputeValuesDigest(tensor);
    hasher.AddNumbers(entry->second);
  });
}

// A program's new blocks form one entry, under the key of the first. Signatures begin with the same layers, so each
// finds the others' entries with no index.
std::shared_ptr<const PackedBlock> PackingScope::FindInCache(Digest content_key) {
  if (!cached_blocks_.contains(content_key)) {
    if (const std::optional<SharedBytes> entry = cache_->Find(content_key))
      cached_blocks_.merge(ReadWeightRecords(*entry));
  }
  const auto block = cached_blocks_.find(content_key);
  if (block == cached_blocks_.end()) return nullptr;
  return std::make_shared<const PackedBlock>(std::make_shared<SharedBytes>(block->second), block->second.span());
}

}  // namespace tenon
