// Shape inference through branches, loops and variables.
#pragma once

#include <string>

#include "core/infer/infer.h"

namespace tenon {

// Infers the node's bodies for its inputs, and from them its outputs' shapes.
Status InferControl(Inference& inference, Graph& graph, Node& node);

// "WHILE (node 10), body 1".
std::string DescribeBody(const Node& node, size_t body);

}  // namespace tenon
