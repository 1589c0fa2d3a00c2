// Operators that pick elements by the values of an operand: lookups and selects.
#pragma once

#include "lowering/builder.h"
#include "lowering/conditions.h"

namespace tenon::xnnpack {

UnsupportedReason CheckLookupSupport(Node node);
UnsupportedReason CheckSelectSupport(Node node);

void LowerLookup(Builder& builder, Node node);
void LowerSelect(Builder& builder, Node node);

}  // namespace tenon::xnnpack
