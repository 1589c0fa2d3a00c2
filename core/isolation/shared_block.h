// Memory that the app and a child both have mapped.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/isolation/connection.h"

namespace tenon::isolation {

// In the child, a block starts at a multiple of this, the largest alignment that a plugin may require.
inline constexpr size_t kBlockAlignment = 65536;

class SharedBlock {
 public:
  enum class Access : uint8_t { kChildReads, kChildWrites };

  // There are kHostPadding readable bytes after `bytes`.
  SharedBlock(Connection& child, size_t bytes, Access access);
  SharedBlock(const SharedBlock&) = delete;
  SharedBlock& operator=(const SharedBlock&) = delete;
  ~SharedBlock();

  // Makes `block` a writable one of at least that size. Growing loses the contents.
  static void Reserve(std::unique_ptr<SharedBlock>& block, Connection& child, size_t bytes);

  std::byte* data() const { return static_cast<std::byte*>(mapping_.get()); }
  uint64_t address_in_child() const { return address_; }
  // For a block that is written once: unmaps it from the app, which invalidates `data`.
  void UnmapFromApp() { mapping_.reset(); }

 private:
  Connection& child_;
  const size_t mapped_bytes_;
  const bool is_read_only_;
  std::shared_ptr<void> mapping_;
  uint64_t address_ = 0;
};

}  // namespace tenon::isolation
