// A tensor as read from a file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tenon/data_type.h"

namespace tenon::cli {

// Dense, in C order and in the machine's byte order.
struct Array {
  DataType type;
  std::vector<int64_t> shape;
  std::vector<std::byte> bytes;
  std::string remark;  // How it was converted, if the user may not expect it.
};

// Absent above 2^48 elements.
inline std::optional<size_t> ComputeDenseBytes(DataType type, std::span<const int64_t> shape) {
  double count = 1;
  for (const int64_t size : shape) count *= static_cast<double>(size);
  if (count > 0x1p48) return std::nullopt;
  return BytesOf(type, static_cast<int64_t>(count));
}

}  // namespace tenon::cli
