// Index maps describe reshapes, transposes and broadcasts in one form, so that a chain of them is one map however it
// was spelled.
#pragma once

#include <optional>
#include <vector>

#include "core/shape/shape.h"

namespace tenon {

// One digit of an index: it takes `extent` values, and each step adds `stride` to the offset.
struct IndexDigit {
  Dim extent;
  Dim stride;

  bool operator==(const IndexDigit&) const = default;
};

// Maps a row-major index to an offset into a dense tensor. The most significant digit is first.
using IndexMap = std::vector<IndexDigit>;

// `dividend / divisor`, if that is provably an integer.
std::optional<Dim> FindExactQuotient(const Dim& dividend, const Dim& divisor);

// One digit for each axis of `shape`, unit axes included.
IndexMap MakeDenseMap(const Shape& shape);
IndexMap MakeTransposeMap(const Shape& input, ExtentsView permutation);
// Returns nullopt unless each axis of `input` is provably 1 or provably the extent in `output`.
std::optional<IndexMap> MakeBroadcastMap(const Shape& input, const Shape& output);

// The normal form: no digit of extent 1, and no neighbours that are one digit.
IndexMap Coalesce(const IndexMap& map);
// The normal form of `index -> inner(outer(index))`, or nullopt if the digits of the two do not divide each other.
std::optional<IndexMap> Compose(const IndexMap& outer, const IndexMap& inner);
bool IsIdentity(const IndexMap& map);
bool HasOnlyZeroStrides(const IndexMap& map);

// The permutation that sorts the digits into storage order, if they visit each offset of a dense tensor once. Digits of
// extent 1 keep their positions.
std::optional<Extents> FindStorageOrder(const IndexMap& map);

Extents InvertPermutation(ExtentsView permutation);
Shape PermuteShape(const Shape& shape, ExtentsView permutation);
// Prepends axes of extent 1.
Shape ExpandRank(Shape shape, size_t rank);

}  // namespace tenon
