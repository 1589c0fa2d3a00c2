// The contents of a cache entry of packed weights: a sequence of records, each a key and a block.
#pragma once

#include <map>

#include "core/cache/cache_directory.h"

namespace tenon {

void AppendWeightRecord(Digest key, std::span<const std::byte> block, const CacheDirectory::Append& append);
// The blocks keep the alignment of `entry`. Stops at a record that does not fit.
std::map<Digest, SharedBytes> ReadWeightRecords(const SharedBytes& entry);

}  // namespace tenon
