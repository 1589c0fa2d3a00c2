// Names a limit in an error message, as each interface spells it.
#pragma once

#include <algorithm>
#include <string>

namespace tenon {

// A field of Limits, for a message, with its spellings outside C++: "the limit nodes (--max-nodes; max_nodes in
// Python)".
inline std::string FormatLimitName(const std::string& field) {
  std::string flag = field;
  std::ranges::replace(flag, '_', '-');
  return "the limit " + field + " (--max-" + flag + "; max_" + field + " in Python)";
}

}  // namespace tenon
