// The arguments of a reference kernel. Its shape rule has run, so shapes need no checking; values, such as indices, do.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "core/base/errors.h"
#include "core/base/thread_pool.h"
#include "core/graph/graph.h"
#include "core/graph/tensor_view.h"

namespace tenon {

// The thread pool and scratch memory shared by kernels that run sequentially.
class Workspace {
 public:
  explicit Workspace(ThreadPool& threads) : threads_(&threads) {}

  ThreadPool& threads() const { return *threads_; }
  // Uninitialised, and valid until Reset. The blocks are kept, so a run at an unchanged shape allocates nothing.
  Result<std::byte*> Allocate(size_t bytes);
  void Reset() { used_block_count_ = 0; }

 private:
  ThreadPool* threads_;
  std::vector<HostBuffer> blocks_;
  size_t used_block_count_ = 0;
};

class KernelContext {
 public:
  KernelContext(const Graph& graph, const Node& node, std::span<const TensorView> inputs,
                std::span<const MutableTensorView> outputs, std::span<const Resolved> resolved, Workspace& workspace,
                uint64_t& counter)
      : graph_(graph),
        node_(node),
        inputs_(inputs),
        outputs_(outputs),
        resolved_(resolved),
        workspace_(workspace),
        counter_(counter) {}

  const Graph& graph() const { return graph_; }
  const Node& node() const { return node_; }
  const Attributes& attributes() const { return node_.attributes; }
  // The values that the shape rule passed to Resolve.
  ExtentsView resolved(std::string_view name) const;

  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const;  // Not counting updated State.
  bool has_input(int input) const { return input < input_count() && node_.inputs[input] != kNoTensor; }
  const TensorView& input(int input) const { return inputs_[input]; }
  const MutableTensorView& output(int output = 0) const { return outputs_[output]; }
  // A copy of that State input, for the kernel to update in place.
  const MutableTensorView& state(int input) const;

  ThreadPool& threads() const { return workspace_.threads(); }
  template <class T>
  Result<std::span<T>> Scratch(int64_t count) const {
    TENON_ASSIGN(std::byte * memory, workspace_.Allocate(static_cast<size_t>(count) * sizeof(T)));
    return std::span(reinterpret_cast<T*>(memory), count);
  }
  // Starts at 0 in each session, and lasts from run to run: a random generator's position.
  uint64_t& counter() const { return counter_; }

 private:
  const Graph& graph_;
  const Node& node_;
  std::span<const TensorView> inputs_;
  std::span<const MutableTensorView> outputs_;
  std::span<const Resolved> resolved_;
  Workspace& workspace_;
  uint64_t& counter_;
};

}  // namespace tenon
