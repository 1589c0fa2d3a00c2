// The graph IR: the loader creates it, and each later pass annotates or rewrites it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/memory.h"
#include "core/graph/attributes.h"
#include "core/shape/shape.h"
#include "tenon/data_type.h"

namespace tenon {

struct Graph;
struct OpDef;

// Rewrites only append tensors, so the file's tensors keep their indices.
using TensorId = int32_t;
using NodeId = int32_t;
inline constexpr TensorId kNoTensor = -1;  // An omitted optional operand.
inline constexpr NodeId kNoNode = -1;

struct Tensor {
  std::string name;
  DataType type = DataType::kFloat32;
  std::shared_ptr<const Quantization> quantization;
  SharedBytes data;          // Set for constants.
  bool is_variable = false;  // Keeps its value from run to run.

  // As stored in the file. Trusted only for inputs, constants, variables and the outputs of opaque operators.
  std::vector<int64_t> stored_shape;
  std::vector<int64_t> stored_signature;  // -1 where a dimension is unknown; empty if the file has none.
  bool has_stored_rank = true;            // If false, `stored_shape` is empty because the rank is unknown.
  SharedBytes initial_data;               // Of a graph input that the file stores data for: its value until it is set.

  // Set by shape inference. Absent if the rank is unknown.
  std::optional<Shape> shape;

  bool is_constant() const { return static_cast<bool>(data); }
  bool has_constant_shape() const { return shape && IsConstant(*shape); }
};

// An attribute that a shape rule computes for kernels and plugins, such as the explicit padding for "SAME".
struct Resolved {
  const char* name;  // A literal.
  Extents values;    // At load, kUnknown where they depend on sizes.

  bool operator==(const Resolved&) const = default;
};

enum class NodeClass : uint8_t {
  kStatic,         // No resize affects it.
  kResizable,      // Its sizes follow from its inputs' sizes.
  kDataDependent,  // Its sizes depend on input values or computed values.
};

struct Node {
  std::string op;  // "CONV_2D", or a custom operator's own name.
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  Attributes attributes;
  std::vector<TensorId> intermediates;               // Only there to carry quantization, in fused recurrent cells.
  std::vector<std::shared_ptr<const Graph>> bodies;  // Branches, loop parts, a reducer or a decomposition.
  std::vector<int32_t> sources;                      // The file's nodes that this node replaces.
  int32_t composite = -1;                            // Into Graph::composites.
  bool is_custom = false;                            // The file supplies `op` as a custom operator's name.

  const OpDef* def = nullptr;      // From binding.
  std::vector<Resolved> resolved;  // From inference.

  // From staging.
  NodeClass node_class = NodeClass::kStatic;
  bool folded = false;  // Computed from sizes alone: evaluated while sizing, and no part of the run.
  int size_stage = 0;   // When its shape rule can run. Stage 0 is sized at resize, later ones in mid-run.
  int run_stage = 0;
  bool varies_in_run = false;  // Its sizes depend on data or on a loop iteration.
  std::vector<NodeId> after;   // Nodes that must run first because they use the same variable.
};

// Names a group of nodes that together are one known function, so that a plugin may run them as one.
struct Composite {
  std::string name;
  Attributes attributes;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
};

struct Graph {
  std::string name;
  std::vector<Tensor> tensors;
  std::vector<Node> nodes;  // Producers come before consumers.
  std::vector<Composite> composites;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;

  TensorId AddTensor(Tensor tensor);
};

Tensor MakeConstantTensor(std::string name, DataType type, ExtentsView shape, SharedBytes data);

// "CONV_2D (node 14)", in the file's numbering.
std::string Describe(const Node& node);
const char* NameOf(NodeClass node_class);

// The producer and the consumers of each tensor. A snapshot: it does not follow later changes to the graph.
class Uses {
 public:
  explicit Uses(const Graph& graph);

  NodeId producer(TensorId tensor) const { return producers_[tensor]; }
  // Once per operand, so a node may appear twice.
  const std::vector<NodeId>& consumers(TensorId tensor) const { return consumers_[tensor]; }
  bool is_output(TensorId tensor) const { return is_output_[tensor]; }

 private:
  std::vector<NodeId> producers_;
  std::vector<std::vector<NodeId>> consumers_;
  std::vector<bool> is_output_;
};

}  // namespace tenon
