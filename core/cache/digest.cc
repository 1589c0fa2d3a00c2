#include "core/cache/digest.h"

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>
// It picks AVX2 or AVX-512 at run time. Hashing weights is most of the time to load from a cache.
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

namespace tenon {

Digest ComputeDigest(std::span<const std::byte> bytes) {
  Hasher hasher;
  hasher.Append(bytes);
  return hasher.digest();
}

Hasher::Hasher() : state_(new XXH3_state_t(), [](XXH3_state_t* state) { delete state; }) {
  XXH3_128bits_reset(state_.get());
}

void Hasher::Append(std::span<const std::byte> bytes) { XXH3_128bits_update(state_.get(), bytes.data(), bytes.size()); }

Digest Hasher::digest() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  return {hash.high64, hash.low64};
}

}  // namespace tenon
