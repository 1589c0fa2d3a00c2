// 128-bit hashes, for keys and checksums.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>

struct XXH3_state_s;

namespace tenon {

struct Digest {
  uint64_t high = 0;
  uint64_t low = 0;

  auto operator<=>(const Digest&) const = default;
};

Digest ComputeDigest(std::span<const std::byte> bytes);

class Hasher {
 public:
  Hasher();

  // Hashes `bytes` as if concatenated to the preceding ones.
  void Append(std::span<const std::byte> bytes);

  template <class... Numbers>
  void AddNumbers(Numbers... numbers) {
    (Append(std::as_bytes(std::span(&numbers, 1))), ...);
  }
  // These add the length too, so that different sequences of lists have different encodings.
  template <class T>
  void AddList(const T* values, size_t count) {
    static_assert(!std::is_pointer_v<T>);
    AddNumbers(count);
    Append(std::as_bytes(std::span(values, count)));
  }
  void AddText(std::string_view text) { AddList(text.data(), text.size()); }

  Digest digest() const;

 private:
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

}  // namespace tenon
