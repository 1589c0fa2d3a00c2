// Lists of dimensions: a Shape may hold symbolic expressions, and Extents hold only integers. Both also serve for other
// short lists of integers, such as axes or a shape operand's values.
#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "core/shape/dim.h"

namespace tenon {

// Both also serve for other short lists of integers, such as axes or a shape operand's values.
using Shape = boost::container::small_vector<Dim, kMaxRank>;
using Extents = boost::container::small_vector<int64_t, kMaxRank>;

// In Extents, stands for what is not yet known.
inline constexpr int64_t kUnknown = Dim::kUndefined;

// Borrows Extents, or any other contiguous integers.
class ExtentsView : public std::span<const int64_t> {
 public:
  using span::span;
  ExtentsView(std::span<const int64_t> extents) : span(extents) {}
  ExtentsView(const Extents& extents) : span(extents.data(), extents.size()) {}

  Extents Copy() const { return {begin(), end()}; }
};

Shape ToShape(ExtentsView extents);
// Expressions become kUnknown.
Extents ToExtents(const Shape& shape);
bool IsConstant(const Shape& shape);

Dim ElementCount(const Shape& shape);
int64_t ElementCount(ExtentsView extents);
// Row-major, in elements.
Extents DenseStrides(ExtentsView extents);

// As in "[batch,224,224,3]".
std::string ToString(const Shape& shape);
std::string ToString(ExtentsView extents);

}  // namespace tenon
