// The mappings behind SharedBytes::MapFile, whose contents stay the same whatever happens to the file.
//
// A file is mapped under a lease. When a writer breaks the lease, a monitor thread replaces the mapping with a private
// copy at the same address before the writer may proceed. A small file, or one that cannot be leased, is copied at
// once.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "tenon/result.h"

namespace tenon {

struct MappedFile {
  std::shared_ptr<void> owner;
  std::span<const std::byte> bytes;
};

// At least `padding` readable bytes follow the contents.
Result<MappedFile> MapReadOnlyFile(const std::string& path, size_t padding);

// Drops resident pages once their weights have been packed. The bytes stay readable: an access reloads them from the
// file. Does nothing for bytes outside a mapped file.
void DropMappedPages(std::span<const std::byte> bytes);

// Fails while a mapping exists whose file was modified before it could be copied. Normally costs one atomic load.
Status CheckMappedFiles();

}  // namespace tenon
