// The option `batched`: a vectorizing map from the graph of one sample to the graph of any number of samples.
#pragma once

#include <span>

#include "core/graph/graph.h"
#include "core/infer/inputs.h"

namespace tenon {

// `sample_graph` is stateless and has its shapes inferred. `batched_inputs` lead with 1, and `outputs` names its
// outputs. In the result, those inputs lead with `batch_size`, and so does each output that led with 1. Its shapes must
// be inferred again.
Result<Graph> BatchGraph(Graph sample_graph, std::span<const TensorId> batched_inputs, const Dim& batch_size,
                         std::span<const Port> outputs);

}  // namespace tenon
