// Querying and compiling the nodes of a test graph on a device.
#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "core/backend/accelerator.h"
#include "core/cache/packed_weights.h"
#include "tools/conform/harness/device.h"
#include "tools/conform/oracle/test_vector.h"

namespace tenon::conform {

// Offers the first `offered_count` nodes, and returns a result for every node.
std::vector<NodeSupport> Query(const Device& device, const PreparedTestGraph& test_graph,
                               size_t offered_count = SIZE_MAX, GuardedConstants* persistent_constants = nullptr);

class Partition;

class Program : NonCopyable {
 public:
  // Compiles the partition, or loads it from `saved`. Only a fixed-shape device receives the sizes of `evaluation`.
  Program(const Partition& partition, const ReferenceEvaluation& evaluation,
          const std::vector<std::byte>* saved = nullptr);
  ~Program();

  std::vector<std::byte> Save() const;

  const Partition& partition;
  TenonProgram* handle = nullptr;

 private:
  GuardedArguments graph_;
  std::optional<GuardedPages> saved_;
  PackedWeights weights_;
};

class Partition : NonCopyable {
 public:
  // Takes the longest sequence of accepted nodes. Declined if that has fewer than 2 nodes and is not the whole graph.
  Partition(const Device& device, const GraphSpec& spec);
  // Takes `count` nodes of `whole`, starting at index `first`.
  Partition(const Partition& whole, size_t first, size_t count);

  // Whether splitting before the node at `position` keeps every group together.
  bool CanSplitAt(size_t position) const;
  // Each call generates new input data.
  TestVector MakeTestVector(const SymbolValues& symbol_values) const;
  // Returns the program for these sizes; only a fixed-shape device has more than one. Thread-safe.
  std::shared_ptr<const Program> GetOrCompileProgram(const ReferenceEvaluation& evaluation) const;
  // The copy has concrete sizes unless `evaluation` is null.
  const TenonGraph* CopyGraph(GuardedArguments& arguments, const ReferenceEvaluation* evaluation) const;
  // Equal for evaluations whose sizes the device cannot distinguish.
  std::vector<int64_t> ComputeSizeKey(const ReferenceEvaluation& evaluation) const;

  const Device& device;
  const std::shared_ptr<const PreparedTestGraph> test_graph;
  Region region;

 private:
  void SelectNodes(size_t first, size_t count);

  std::vector<uint32_t> groups_;  // For each node.
  mutable std::atomic<uint64_t> test_vector_count_ = 0;
  mutable std::recursive_mutex mutex_;
  mutable GuardedConstants constants_;
  mutable std::deque<std::pair<std::vector<int64_t>, std::shared_ptr<const Program>>> programs_;
};

}  // namespace tenon::conform
