// std::copy for a whole range.
#pragma once

#include <algorithm>

namespace tenon {

template <class Range, class Output>
Output CopyAll(const Range& from, Output to) {
  return std::copy(from.begin(), from.end(), to);
}

}  // namespace tenon
