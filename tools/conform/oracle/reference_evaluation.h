// A test graph at one size, with random inputs and the reference kernels' results.
#pragma once

#include <vector>

#include "core/infer/sizes.h"
#include "tools/conform/oracle/prepared_test_graph.h"

namespace tenon::conform {

class ReferenceEvaluation {
 public:
  // A static graph ignores `symbol_values`. Without a seed, only shape operands get values.
  ReferenceEvaluation(const PreparedTestGraph& test_graph, const SymbolValues& symbol_values,
                      std::optional<uint64_t> seed);
  ReferenceEvaluation(const ReferenceEvaluation&) = delete;
  ReferenceEvaluation& operator=(const ReferenceEvaluation&) = delete;

  // Fails if the graph is not valid at this size.
  const Status& sized() const { return sized_; }
  void Replace(TensorId input, std::span<const std::byte> bytes);
  // Computes every tensor. Also fails if the data is not valid.
  Status Evaluate();

  const PreparedTestGraph& test_graph() const { return test_graph_; }
  const GraphSizes& sizes() const { return sizes_; }
  TensorView GetView(TensorId id) const { return sizes_.View(id, values_[id] ? values_[id].data() : sizes_.value(id)); }
  std::vector<float> GetDequantizedValues(TensorId id) const;
  // The inputs' shapes, and the values of the symbols.
  const std::string& description() const { return description_; }

  // Runs the node's kernel in float32. `inputs` has one entry per operand; those of integer operands are ignored.
  // `omits_activation` disables the fused activation.
  std::vector<float> EvaluateNode(NodeId id, std::span<const std::vector<float>> inputs,
                                  bool omits_activation = false) const;

 private:
  Status ResizeInputs(const SymbolValues& symbol_values, std::optional<uint64_t> seed);

  const PreparedTestGraph& test_graph_;
  GraphSizes sizes_;
  std::vector<SharedBytes> values_;
  std::string description_;
  Status sized_;
};

std::vector<float> DequantizeToFloats(const TensorView& view);

}  // namespace tenon::conform
