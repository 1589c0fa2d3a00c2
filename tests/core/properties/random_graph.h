// Seeded random graphs over one input of shape [n,h,w,4], built from the patterns that converters emit.
#pragma once

#include <cstdint>

#include "tenon/tenon.h"

namespace tenon::testing {

// Valid at [2,9,8,4]; at other sizes it may not be.
Model GenerateRandomModel(uint32_t seed);

}  // namespace tenon::testing
