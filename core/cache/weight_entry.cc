#include "core/cache/weight_entry.h"

#include <array>
#include <cstring>

namespace tenon {
namespace {

// Precedes each block, which is padded with zeros to a multiple of the header's size.
struct RecordHeader {
  Digest key;
  uint64_t block_bytes = 0;
  std::array<std::byte, 40> reserved = {};
};
static_assert(sizeof(RecordHeader) == kHostAlignment);

}  // namespace

void AppendWeightRecord(Digest key, std::span<const std::byte> block, const CacheDirectory::Append& append) {
  constexpr std::array<std::byte, kHostAlignment> kZeros = {};
  const RecordHeader header = {key, block.size()};
  append(std::as_bytes(std::span(&header, 1)));
  append(block);
  append(std::span(kZeros).first(-block.size() % kHostAlignment));
}

std::map<Digest, SharedBytes> ReadWeightRecords(const SharedBytes& entry) {
  std::map<Digest, SharedBytes> blocks;
  for (size_t offset = 0; offset + sizeof(RecordHeader) <= entry.size();) {
    RecordHeader header;
    std::memcpy(static_cast<void*>(&header), entry.data() + offset, sizeof header);
    offset += sizeof header;
    if (header.block_bytes > entry.size() - offset) break;
    blocks[header.key] = entry.Slice(offset, header.block_bytes);
    offset += AlignUp(header.block_bytes, kHostAlignment);
  }
  return blocks;
}

}  // namespace tenon
