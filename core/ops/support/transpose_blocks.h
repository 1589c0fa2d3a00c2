// Transposes a matrix in square blocks that fit the vector registers of every processor.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tenon {

// How many elements of that size a block's side has. 0 if there are no blocks for it.
inline int64_t GetTransposeBlockSize(int64_t element_bytes) {
  return element_bytes == 1 || element_bytes == 2 || element_bytes == 4 ? 16 / element_bytes : 0;
}

struct Transposition {
  const std::byte* from;
  std::byte* to;
  int64_t from_stride;  // Between rows, in bytes.
  int64_t to_stride;
  int64_t rows;  // Of the target. Both counts are at least a block's side.
  int64_t columns;
};

void TransposeBlocks(const Transposition& matrix, int64_t element_bytes);

}  // namespace tenon
