#include "core/rewrite/index_map.h"

#include <algorithm>
#include <ranges>

namespace tenon {
namespace {

// Appends the digits of `inner` that `digit` spans to `reversed`, least significant first.
bool AppendSpannedDigits(const IndexDigit& digit, const IndexMap& inner, IndexMap& reversed) {
  Dim skipped = digit.stride;
  Dim remaining = digit.extent;
  for (const IndexDigit& next : std::views::reverse(inner)) {
    if (remaining == 1) break;
    if (const std::optional<Dim> quotient = FindExactQuotient(skipped, next.extent)) {
      skipped = *quotient;
      continue;
    }
    const std::optional<Dim> available = FindExactQuotient(next.extent, skipped);
    if (!available) return false;
    const std::optional<Dim> rest = FindExactQuotient(remaining, *available);
    if (!rest && !FindExactQuotient(*available, remaining)) return false;
    reversed.push_back({rest ? *available : remaining, next.stride * skipped});
    remaining = rest.value_or(1);
    skipped = 1;
  }
  return remaining == 1;
}

}  // namespace

std::optional<Dim> FindExactQuotient(const Dim& dividend, const Dim& divisor) {
  if (divisor == 0 || dividend.is_undefined() || divisor.is_undefined()) return std::nullopt;
  if (divisor == 1) return dividend;
  if (dividend == divisor) return 1;
  if (dividend.is_constant() && !divisor.is_constant()) return std::nullopt;
  const Dim quotient = FloorDiv(dividend, divisor);
  return quotient * divisor == dividend ? std::optional(quotient) : std::nullopt;
}

IndexMap MakeDenseMap(const Shape& shape) {
  IndexMap map(shape.size());
  Dim stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    map[axis] = {shape[axis], stride};
    if (axis > 0) stride *= shape[axis];
  }
  return map;
}

IndexMap MakeTransposeMap(const Shape& input, ExtentsView permutation) {
  const IndexMap dense = MakeDenseMap(input);
  IndexMap map;
  for (const int64_t axis : permutation) map.push_back(dense[axis]);
  return map;
}

std::optional<IndexMap> MakeBroadcastMap(const Shape& input, const Shape& output) {
  if (input.size() > output.size()) return std::nullopt;
  IndexMap map = MakeDenseMap(ExpandRank(input, output.size()));
  for (auto&& [digit, extent] : std::views::zip(map, output)) {
    if (digit.extent == extent) continue;
    if (digit.extent != 1) return std::nullopt;
    digit = {extent, 0};
  }
  return map;
}

IndexMap Coalesce(const IndexMap& map) {
  IndexMap merged;
  for (const IndexDigit& digit : map) {
    if (digit.extent == 1) continue;
    if (!merged.empty() && merged.back().stride == digit.extent * digit.stride) {
      merged.back() = {merged.back().extent * digit.extent, digit.stride};
    } else {
      merged.push_back(digit);
    }
  }
  return merged;
}

std::optional<IndexMap> Compose(const IndexMap& outer, const IndexMap& inner) {
  const IndexMap merged = Coalesce(inner);
  if (merged.size() == 1 && merged[0].stride == 1) return Coalesce(outer);
  IndexMap composed;
  for (const IndexDigit& digit : std::views::reverse(outer)) {
    if (digit.stride == 0) {
      composed.push_back(digit);
    } else if (!AppendSpannedDigits(digit, merged, composed)) {
      return std::nullopt;
    }
  }
  std::ranges::reverse(composed);
  return Coalesce(composed);
}

bool IsIdentity(const IndexMap& map) {
  const IndexMap merged = Coalesce(map);
  return merged.empty() || (merged.size() == 1 && merged[0].stride == 1);
}

bool HasOnlyZeroStrides(const IndexMap& map) {
  return std::ranges::all_of(map, [](const IndexDigit& digit) { return digit.extent == 1 || digit.stride == 0; });
}

std::optional<Extents> FindStorageOrder(const IndexMap& map) {
  Extents order(map.size());
  Dim stride = 1;
  for (int64_t position = std::ssize(map) - 1; position >= 0; --position) {
    order[position] = position;
    if (map[position].extent == 1) continue;
    const auto next =
        std::ranges::find_if(map, [&](const IndexDigit& digit) { return digit.extent != 1 && digit.stride == stride; });
    if (next == map.end() || next->extent == 0) return std::nullopt;
    order[position] = next - map.begin();
    stride *= next->extent;
  }
  return order;
}

Extents InvertPermutation(ExtentsView permutation) {
  Extents inverse(permutation.size());
  for (const auto [position, axis] : std::views::enumerate(permutation)) inverse[axis] = position;
  return inverse;
}

Shape PermuteShape(const Shape& shape, ExtentsView permutation) {
  Shape permuted;
  for (const int64_t axis : permutation) permuted.push_back(shape[axis]);
  return permuted;
}

Shape ExpandRank(Shape shape, size_t rank) {
  if (shape.size() < rank) shape.insert(shape.begin(), rank - shape.size(), Dim(1));
  return shape;
}

}  // namespace tenon
