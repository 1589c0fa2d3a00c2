// Estimates operation counts and memory traffic for the cost model, with assumed values for unknown dimensions.
#pragma once

#include <set>
#include <string>

#include "core/graph/graph.h"

namespace tenon {

class WorkEstimator {
 public:
  explicit WorkEstimator(const Graph& graph);

  double EstimateBytes(TensorId tensor) const;
  // Read and written.
  double EstimateBytesMoved(const Node& node) const;
  // A multiply-add is two.
  double CountOperations(const Node& node) const;

 private:
  double EstimateExtent(const Dim& dim) const;
  double EstimateAxisExtent(TensorId tensor, size_t axis_from_end) const;
  double EstimateElementCount(TensorId tensor) const;

  const Graph& graph_;
  std::set<std::string> batch_symbols_;
};

}  // namespace tenon
