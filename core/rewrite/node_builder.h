// Builds the nodes that replace others, and infers their shapes as it goes.
#pragma once

#include <functional>
#include <span>

#include "core/graph/graph.h"

namespace tenon {

// Runs the shape rule of `node` and sets `node.resolved`. Returns the shape of output 0, or nullopt if the node is
// invalid or that shape needs a new symbol.
std::optional<Shape> InferNode(const Graph& graph, Node& node);

// A composite is one *fused node* while the graph is rewritten, so that rules can treat it as an operator.
// ExpandFusedNodes replaces it by its labelled nodes.
bool IsFusedNode(const Node& node);

// Each Add method returns the resulting tensor. After a failure, they return an arbitrary valid one and Finish returns
// no nodes. They append to `graph.tensors`, which invalidates references into it.
class NodeBuilder {
 public:
  // New tensors are named after `output`, which the last node will write.
  NodeBuilder(Graph& graph, TensorId output) : graph_(graph), output_(output), first_tensor_(graph.tensors.size()) {}

  Shape shape(TensorId id) const { return *graph_.tensors[id].shape; }
  DataType type(TensorId id) const { return graph_.tensors[id].type; }

  // The result has the quantization of input 0, and its type unless `result_type` is given. Constants are folded.
  TensorId Add(std::string op, std::vector<TensorId> inputs, Attributes attributes = {},
               std::optional<DataType> result_type = std::nullopt);
  // Adds `node`, with a new output that has the type and quantization of its current one.
  TensorId AddCopy(Node node);
  // Like AddCopy, for a node whose changes affect neither its shape nor its resolved attributes.
  TensorId AddCopyWithSameShape(Node node);
  TensorId AddFusedNode(std::string name, std::vector<TensorId> inputs, Attributes attributes, Shape result_shape);
  // These two add no node if the result would equal `input`.
  TensorId AddReshape(TensorId input, const Shape& target);
  TensorId AddTranspose(TensorId input, ExtentsView permutation);

  TensorId AddScalar(double value);
  TensorId AddFloats(std::span<const float> values, ExtentsView constant_shape);
  // An int32 constant; a vector if `constant_shape` is empty.
  TensorId AddIntegers(ExtentsView values, ExtentsView constant_shape = {});
  // An int32 vector that holds `dims`. Symbolic ones are computed from the shapes of the graph's inputs, or of the
  // existing tensors that this builder's nodes read.
  TensorId AddSizes(const Shape& dims);
  // Lets AddSizes read the shape of `id` before any node reads the tensor.
  void AddShapeSource(TensorId id);

  // Returns whether `build` succeeds on a new builder. Discards what it adds.
  bool CanBuild(const std::function<void(NodeBuilder&)>& build);

  // Returns the nodes, of which the last writes `result` to the output. `result` must have the output's shape. The
  // first size_node_count() only compute sizes.
  std::vector<Node> Finish(TensorId result);
  size_t size_node_count() const { return size_node_count_; }

 private:
  TensorId Append(Node node, TensorId prototype, DataType result_type, std::optional<Shape> result_shape);
  TensorId AddConstant(DataType constant_type, ExtentsView constant_shape, std::span<const std::byte> bytes);
  TensorId AppendReshape(TensorId input, const Shape& target);
  TensorId AddSize(const Dim& dim);
  TensorId AddSizeFromShape(const Dim& dim);
  TensorId AddSizeNode(std::string op, std::vector<TensorId> inputs);
  TensorId Fail();

  Graph& graph_;
  TensorId output_;
  size_t first_tensor_;
  std::vector<Node> nodes_;
  size_t size_node_count_ = 0;
  std::vector<TensorId> shape_sources_;
  bool has_failed_ = false;
};

}  // namespace tenon
