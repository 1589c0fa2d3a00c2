// Runs a node's reference kernel, converting quantized and 16-bit operands as its OperandConversion specifies.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/ops/kernel_context.h"

namespace tenon {

// Immutable, so sessions share it, and with it the constants that it has converted.
class NodeKernel {
 public:
  // The node must be bound, and both must outlive the kernel.
  static Result<NodeKernel> Create(const Graph& graph, const Node& node);

  // Whether output 0 has the same bytes as input 0, so that they may share memory.
  bool is_view() const { return is_view_; }

  // `inputs` and `outputs` have one unconverted view for each operand. The call overwrites these views.
  Status Run(std::span<TensorView> inputs, std::span<MutableTensorView> outputs, std::span<const Resolved> resolved,
             Workspace& workspace, uint64_t& counter) const;

 private:
  struct InputConversion {
    size_t input;
    std::shared_ptr<const Quantization> quantization;
    SharedBytes constant;  // As float32, if the input is constant.
  };

  NodeKernel(const Graph& graph, const Node& node) : graph_(&graph), node_(&node) {}
  Status PlanConversions();
  Status FillLookupTable();
  Status RunConverted(std::span<TensorView> inputs, std::span<MutableTensorView> outputs,
                      std::span<const Resolved> resolved, Workspace& workspace, uint64_t& counter) const;

  const Graph* graph_;
  const Node* node_;
  bool is_view_ = false;
  std::vector<InputConversion> converted_inputs_;
  Extents converted_outputs_;
  std::vector<std::byte> lookup_table_;  // For an 8-bit unary operator, the result for each input byte.
};

}  // namespace tenon
