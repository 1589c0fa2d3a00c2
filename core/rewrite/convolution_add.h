// Marks each layer with a residual ADD as a composite, so that a plugin can add in the layer's epilogue.
#pragma once

#include "core/graph/graph.h"

namespace tenon {

// tenon.convolution_add (x, filter, bias, addend) has two nodes and no attributes; read those from the nodes.
//   1. A CONV_2D, DEPTHWISE_CONV_2D or FULLY_CONNECTED of x, filter and bias (-1 if absent). Only the ADD reads its
//      output, which is not a graph output.
//   2. An ADD of that output and addend, in either order. Both operands have the result's type and, at every size, its
//      shape.
// The type may be float or quantized, and each node may have a fused activation. If both operands of the ADD qualify,
// the later layer is marked. Nodes that are already in a composite are skipped.
void MarkConvolutionAddComposites(Graph& graph);

}  // namespace tenon
