#include "core/shape/shape.h"

#include <algorithm>

#include "core/shape/polynomial.h"

namespace tenon {

Shape ToShape(ExtentsView extents) { return {extents.begin(), extents.end()}; }

Extents ToExtents(const Shape& shape) {
  Extents extents;
  for (const Dim& dim : shape) extents.push_back(dim.is_constant() ? dim.value() : kUnknown);
  return extents;
}

bool IsConstant(const Shape& shape) { return std::ranges::all_of(shape, &Dim::is_constant); }

Dim ElementCount(const Shape& shape) {
  Dim count = 1;
  for (const Dim& dim : shape) count *= dim;
  return count;
}

int64_t ElementCount(ExtentsView extents) {
  int64_t count = 1;
  for (const int64_t extent : extents) count = CheckedMultiply(count, extent);
  return count;
}

Extents DenseStrides(ExtentsView extents) {
  Extents strides(extents.size(), 1);
  for (size_t axis = extents.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * extents[axis - 1];
  return strides;
}

std::string ToString(const Shape& shape) {
  std::string text;
  for (const Dim& dim : shape) text += (text.empty() ? "" : ",") + dim.ToString();
  return "[" + text + "]";
}

std::string ToString(ExtentsView extents) {
  std::string text;
  for (const int64_t extent : extents) {
    text += (text.empty() ? "" : ",") + (extent == kUnknown ? "?" : std::to_string(extent));
  }
  return "[" + text + "]";
}

}  // namespace tenon
