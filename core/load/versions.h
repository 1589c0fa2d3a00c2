// The versions of each builtin operator that Tenon implements.
#pragma once

#include <string_view>

#include "tenon/result.h"

namespace tenon {

// A new version adds a type or changes a behaviour, so running it as an older one could give a wrong result.
Status CheckOperatorVersion(std::string_view op, int version);

}  // namespace tenon
