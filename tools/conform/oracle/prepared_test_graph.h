// A graph that is ready to be offered to a plugin, and to be run by the reference kernels.
#pragma once

#include <vector>

#include "core/graph/region.h"
#include "core/ops/node_kernel.h"
#include "tools/conform/graphs/graph_parser.h"

namespace tenon::conform {

// Quantized results are calibrated at kDefaultSize.
inline constexpr SymbolValues kSmallSize = {1, 2, 3};
inline constexpr SymbolValues kDefaultSize = {2, 5, 7};

class PreparedTestGraph {
 public:
  explicit PreparedTestGraph(GraphSpec spec);
  PreparedTestGraph(const PreparedTestGraph&) = delete;
  PreparedTestGraph& operator=(const PreparedTestGraph&) = delete;

  // Returns the graph text, then a line for each quantized tensor.
  std::string Describe() const;

  const GraphSpec spec;
  Graph graph;
  std::vector<InputSpec> input_specs;  // One for each of the graph's inputs.
  Region region;                       // Every node except those that compute shape operands.
  std::vector<NodeKernel> kernels;
};

}  // namespace tenon::conform
