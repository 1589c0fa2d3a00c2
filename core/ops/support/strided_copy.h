// The strided copy used by every operator that rearranges elements in a regular pattern.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "core/base/thread_pool.h"
#include "core/graph/tensor_view.h"

namespace tenon {

// Not for packed types, which node_kernel.cc converts to float32 for such operators.
size_t GetElementBytes(DataType type);

// A nest of loops around the copying of one element. No element may be written twice, or both read and written.
class StridedCopy {
 public:
  struct Loop {
    int64_t count;
    int64_t from_step;
    int64_t to_step;
  };

  StridedCopy(const TensorView& from, const MutableTensorView& to);

  // Advances the source offset by `from` elements and the target offset by `to`.
  StridedCopy& Skip(int64_t from, int64_t to);
  // Adds a loop inside those so far, of which there may be two for each axis. Steps are in elements, and may be zero
  // or negative. Adding loops in the target's axis order is fastest.
  StridedCopy& Repeat(int64_t count, int64_t from_step, int64_t to_step);
  void Run(ThreadPool& threads);

 private:
  const std::byte* from_;
  std::byte* to_;
  int64_t element_bytes_;
  int64_t from_start_ = 0;
  int64_t to_start_ = 0;
  std::array<Loop, size_t{2} * kMaxRank + 1> loops_;  // In bytes.
  int loop_count_ = 0;
  bool is_empty_ = false;
};

// Sets every element to the first of `value`.
void Fill(ThreadPool& threads, const TensorView& value, const MutableTensorView& to);

// A scalar that stands for zero in tensors like this one: the zero point, if it is quantized.
class Zero {
 public:
  explicit Zero(const TensorView& like);
  TensorView view() const { return {type_, {}, bytes_.data()}; }

 private:
  DataType type_;
  std::array<std::byte, 16> bytes_ = {};
};

// Like memcpy, but short runs are two moves that overlap rather than a call.
[[gnu::always_inline]] inline void CopyBytes(const std::byte* from, std::byte* to, size_t bytes) {
  const auto copy_ends = [&](size_t chunk_bytes) {
    std::memcpy(to, from, chunk_bytes);
    std::memcpy(to + bytes - chunk_bytes, from + bytes - chunk_bytes, chunk_bytes);
  };
  if (bytes > 64 || bytes < 4) return static_cast<void>(std::memcpy(to, from, bytes));
  if (bytes >= 32) return copy_ends(32);
  if (bytes >= 16) return copy_ends(16);
  if (bytes >= 8) return copy_ends(8);
  copy_ends(4);
}

template <size_t kBytes>
void CopyBytes(const std::byte* from, std::byte* to, std::integral_constant<size_t, kBytes> /*bytes*/) {
  std::memcpy(to, from, kBytes);
}

// Calls `body(bytes)`, with a compile-time constant for the smallest sizes.
template <class Body>
void DispatchConstantSize(size_t bytes, const Body& body) {
  switch (bytes) {
    case 1: return body(std::integral_constant<size_t, 1>());
    case 2: return body(std::integral_constant<size_t, 2>());
    case 3: return body(std::integral_constant<size_t, 3>());
    case 4: return body(std::integral_constant<size_t, 4>());
    case 8: return body(std::integral_constant<size_t, 8>());
    default: return body(bytes);
  }
}

}  // namespace tenon
