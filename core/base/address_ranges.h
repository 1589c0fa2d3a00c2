// A set of address ranges, which may overlap each other, with an overlap query in logarithmic time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace tenon {

struct AddressRange {
  // Ranges with different values of `memory_kind` never overlap.
  AddressRange(const void* data, size_t bytes, uint32_t memory_kind = 0)
      : begin(memory_kind, reinterpret_cast<uintptr_t>(data)), end(memory_kind, begin.second + bytes) {}

  std::pair<uint32_t, uintptr_t> begin, end;
};

class AddressRanges {
 public:
  // Replaces the set with `get_range(item)` for each of `items`, omitting null. Reuses its allocation.
  template <class Items, class GetRange>
  void Assign(const Items& items, const GetRange& get_range) {
    ranges_.clear();
    ranges_.reserve(items.size());
    for (const auto& item : items) {
      if (const AddressRange range = get_range(item); range.begin.second != 0) ranges_.push_back(range);
    }
    std::ranges::sort(ranges_, {}, &AddressRange::begin);
    for (size_t i = 1; i < ranges_.size(); ++i) ranges_[i].end = std::max(ranges_[i].end, ranges_[i - 1].end);
  }

  bool Overlaps(AddressRange range) const {
    const auto next = std::ranges::lower_bound(ranges_, range.end, {}, &AddressRange::begin);
    return next != ranges_.begin() && range.begin < next[-1].end;
  }

 private:
  std::vector<AddressRange> ranges_;  // Sorted by `begin`. Each `end` is the maximum of those up to its index.
};

}  // namespace tenon
