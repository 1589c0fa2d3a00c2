// Host memory with the plugin ABI's guarantees: aligned, and readable past its end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "tenon/result.h"

namespace tenon {

inline constexpr size_t kHostAlignment = 64;
inline constexpr size_t kHostPadding = 64;

constexpr size_t AlignUp(size_t size, size_t alignment) { return (size + alignment - 1) / alignment * alignment; }

// A buffer that only grows, so that it is reused from shape to shape.
class HostBuffer {
 public:
  // Growing loses the contents. A failure leaves the buffer unchanged.
  Status Reserve(size_t bytes, size_t alignment = kHostAlignment);

  std::byte* data() const { return data_; }
  size_t capacity() const { return capacity_; }
  // Keeps the current allocation alive, even after Reserve has replaced it.
  const std::shared_ptr<void>& owner() const { return owner_; }

 private:
  std::shared_ptr<void> owner_;
  std::byte* data_ = nullptr;
  size_t capacity_ = 0;
  size_t huge_page_bytes_ = SIZE_MAX;  // The prefix that has huge pages, or SIZE_MAX if it is never extended.
};

// Immutable bytes with shared ownership: a mapped file, a part of one, or a computed constant.
class SharedBytes {
 public:
  SharedBytes() = default;
  SharedBytes(const HostBuffer& filled, size_t size) : SharedBytes(filled.owner(), {filled.data(), size}) {}
  static Result<SharedBytes> CopyFrom(std::span<const std::byte> bytes);
  static Result<SharedBytes> MapFile(const std::string& path);

  SharedBytes Slice(size_t offset, size_t size) const { return {owner_, bytes_.subspan(offset, size)}; }

  // False only for the default; an empty constant is still a constant.
  explicit operator bool() const { return owner_ != nullptr; }
  const std::byte* data() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }
  std::span<const std::byte> span() const { return bytes_; }

 private:
  SharedBytes(std::shared_ptr<void> owner, std::span<const std::byte> bytes)
      : owner_(std::move(owner)), bytes_(bytes) {}

  std::shared_ptr<void> owner_;
  std::span<const std::byte> bytes_;
};

}  // namespace tenon
