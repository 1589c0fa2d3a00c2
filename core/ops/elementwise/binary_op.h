// The loop, shape rule and operand list shared by broadcasting binary operators.
#pragma once

#include <type_traits>

#include "core/ops/op.h"
#include "core/ops/support/broadcast.h"
#include "core/ops/support/type_list.h"
#include "core/ops/support/value_propagation.h"

namespace tenon::ops {

// The only code that is instantiated for each function and element type.
using TileKernel = void (*)(const BroadcastLoop::Tile& tile, const std::byte* a, const std::byte* b, std::byte* output);

template <class Function, class T>
void ComputeBinaryTile(const BroadcastLoop::Tile& tile, const std::byte* a_data, const std::byte* b_data,
                       std::byte* output) {
  const Function function;
  const auto [first, rows, columns, offsets, row_steps, column_steps] = tile;
  for (int64_t row = 0; row < rows; ++row) {
    const T* a = reinterpret_cast<const T*>(a_data) + offsets[0] + row * row_steps[0];
    const T* b = reinterpret_cast<const T*>(b_data) + offsets[1] + row * row_steps[1];
    auto* out = reinterpret_cast<std::invoke_result_t<Function, T, T>*>(output) + first + row * columns;
    if (column_steps[1] == 0) {
      const T fixed = *b;
      for (int64_t i = 0; i < columns; ++i) out[i] = function(a[i], fixed);
    } else if (column_steps[0] == 0) {
      const T fixed = *a;
      for (int64_t i = 0; i < columns; ++i) out[i] = function(fixed, b[i]);
    } else {
      for (int64_t i = 0; i < columns; ++i) out[i] = function(a[i], b[i]);
    }
  }
}

// Fills the output, and applies any fused activation. `cost` is as for ThreadPool::ForRanges.
Status ComputeBinaryTiles(KernelContext& op, TileKernel kernel, int64_t cost = 1);

// Applies `Function` elementwise to the two inputs, whose element type is in `Types`.
template <class Function, class Types, int64_t kCost = 1>
Status EvaluateBinary(KernelContext& op) {
  return Types::Dispatch(op.input(0).type,
                         [&]<class T>() { return ComputeBinaryTiles(op, ComputeBinaryTile<Function, T>, kCost); });
}

// `track` (nullable) is the same function on Dim expressions, for value propagation.
OpDef MakeBinaryOp(const char* name, Status (*evaluate)(KernelContext&), TypeSet types, DimFunction track = nullptr,
                   OperandConversion operand_conversion = OperandConversion::kFloat);

}  // namespace tenon::ops
