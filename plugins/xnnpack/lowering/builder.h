// Collects the operations that a partition's nodes are lowered to.
#pragma once

#include <optional>

#include "highway/kernels/kernels.h"
#include "steps/constants.h"
#include "steps/step.h"
#include "xnn/runtime_step.h"

namespace tenon::xnnpack {

struct Settings {
  const TenonThreads& threads;
  int32_t precision;
  const Kernels* kernels;    // Null if this CPU has none. The query then declines the nodes that need them.
  bool prefers_xnn = false;  // To use XNNPACK's kernels wherever they are correct, even if they are slower.
};

class Builder {
 public:
  Builder(Graph partition, const Settings& settings, PackedWeights& weights, std::vector<int32_t> fused_composites);

  const Settings& settings() const { return settings_; }
  const Kernels* kernels() const { return settings_.kernels; }
  bool prefers_xnn() const { return settings_.prefers_xnn || !settings_.kernels; }
  PackedWeights& weights() const { return weights_; }
  // Workers for packing `constant`.
  Workers MakePackingWorkers(Tensor constant) const;
  uint32_t GetNodeIndex(Node node) const { return producers_[node.output().id()]; }

  // The only consumer of `tensor`, if it is neither lowered yet nor in a fused composite.
  std::optional<Node> FindSingleConsumer(Tensor tensor) const;
  // Makes `node` part of the next operation to be added.
  void MarkLowered(Node node);
  bool is_lowered(Node node) const { return is_lowered_[GetNodeIndex(node)]; }
  bool is_in_fused_composite(Node node) const {
    return node.composite() >= 0 && fused_composites_[node.composite()] >= 0;
  }
  std::optional<Node> FindComposite(Node node) const {
    return node.composite() < 0 ? std::nullopt : std::optional(partition_.composite(node.composite()));
  }

  void Add(Operation operation);
  // `operands` are the inputs that `definition` reads at run time.
  void AddXnnOperation(Node node, XnnNodeDefinition definition, std::initializer_list<size_t> operands);
  // For elementwise operations, whose output may overwrite an input.
  void AddInPlace(Operation operation);
  void AddInPlace(Node node, XnnNodeDefinition definition, std::initializer_list<size_t> operands);
  // For a convolution or matrix multiplication. Packs its filter now, and releases the stored one.
  void AddXnnLayer(Node node, XnnNodeDefinition definition);

  // Returns the operations in execution order.
  std::vector<Operation> Finish();

 private:
  static constexpr int32_t kNoConsumer = -1, kMultipleConsumers = -2;

  XnnPlan MakeXnnPlan(Node node, XnnNodeDefinition definition) const;

  Graph partition_;
  const Settings& settings_;
  PackedWeights& weights_;
  std::vector<int32_t> fused_composites_;  // From plugin::FindFusedComposites.
  std::vector<uint32_t> producers_;        // By tensor.
  std::vector<int32_t> consumers_;
  std::vector<bool> is_lowered_;  // By node.
  uint32_t last_lowered_node_ = 0;
  std::multimap<uint32_t, Operation> operations_;  // Keyed by the index of each operation's last node.
};

}  // namespace tenon::xnnpack
