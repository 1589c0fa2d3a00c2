// NumPy's broadcasting: shape inference and iteration.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>

#include "core/ops/shape_context.h"

namespace tenon {

// `a` and `b` are the shapes of those two inputs, or their leading parts, such as a matrix product's batches.
Result<Shape> BroadcastShapes(const ShapeContext& op, const Shape& a, const Shape& b, int a_input = 0, int b_input = 1);
// Over all of the node's inputs.
Result<Shape> BroadcastInputs(const ShapeContext& op);

// Maps each element of a non-empty output to an element of each input. Merges adjacent axes that broadcast alike.
class BroadcastLoop {
 public:
  static constexpr int kMaxInputs = 3;
  using PerInput = std::array<int64_t, kMaxInputs>;

  // Consecutive output elements, as a matrix. Its element [row, column] is the output's `first + row * columns +
  // column`, and comes from input i's `offsets[i] + row * row_steps[i] + column * column_steps[i]`.
  struct Tile {
    int64_t first;
    int64_t rows;
    int64_t columns;
    PerInput offsets;
    PerInput row_steps;
    PerInput column_steps;  // Each is 0 or 1.
  };

  BroadcastLoop(ExtentsView output, std::initializer_list<ExtentsView> inputs);

  // For each input, the element that the output's element `index` comes from.
  PerInput GetOffsets(int64_t index) const;

  // Calls `body(tile)` on tiles that cover the output's elements from `begin` to `end`.
  template <class Body>
  void ForEachTile(int64_t begin, int64_t end, const Body& body) const {
    while (begin < end) {
      const Tile tile = GetLargestTile(begin, end);
      body(tile);
      begin += tile.rows * tile.columns;
    }
  }

 private:
  struct Axis {
    int64_t extent;
    PerInput steps;
  };

  Tile GetLargestTile(int64_t begin, int64_t end) const;

  std::array<Axis, kMaxRank> axes_;  // Innermost first.
  int rank_ = 0;                     // At least 2, once built.
};

}  // namespace tenon
