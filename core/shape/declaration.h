// Parses shapes ("1x224x224x3") and declarations of dynamic dimensions ("u8[batch<=8,_,256,3]").
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/shape/shape.h"
#include "tenon/result.h"

namespace tenon {

struct Declaration {
  struct Axis {
    std::optional<int64_t> size;  // Absent if it may vary.
    std::string name;             // Axes of the same name must be equal. Empty for "_".
    int64_t max_size = kMaxExtent;
  };

  std::string type;  // May be empty.
  std::vector<Axis> axes;
};

Result<Declaration> ParseDeclaration(std::string_view text);
// Takes "1x3x2", "1,3,2" and "[1,3,2]"; "[]" is a scalar.
Result<Extents> ParseExtents(std::string_view text);

}  // namespace tenon
