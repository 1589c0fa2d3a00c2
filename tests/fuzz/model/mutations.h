// Changes to a model's structure. Most leave a file that still loads, so that they reach the operators.
#pragma once

#include "tests/fuzz/model/tree.h"

namespace tenon::fuzz {

void Mutate(ModelTree& model, uint32_t seed);
// Appends the donor's main graph to one of the model's, reading that one's tensors where their types allow.
void AppendGraph(ModelTree& model, ModelTree donor, uint32_t seed);

}  // namespace tenon::fuzz
