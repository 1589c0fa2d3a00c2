// The nodes that OpenVINO computes correctly from a .tflite file.
#pragma once

#include "tenon/plugin/query.hpp"

namespace tenon::openvino {

void QueryNodes(plugin::Graph graph, plugin::Verdicts verdicts);
// Whether OpenVINO needs the node's sizes when it compiles.
bool NeedsFixedShapes(plugin::Node node);
// Throws a Failure with TENON_UNSUPPORTED if a tensor is empty or too large, or a sum too long.
void RequireSupportedSizes(plugin::Graph sized);

}  // namespace tenon::openvino
