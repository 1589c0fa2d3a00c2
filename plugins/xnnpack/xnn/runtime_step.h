// A step that XNNPACK runs: one node, as a runtime of its own that is reshaped in place.
//
// Larger runtimes would be no faster, and would have to be rebuilt whenever any one of their static parameters changed.
#pragma once

#include <optional>

#include "steps/step.h"
#include "xnn/subgraph.h"
#include "xnn/thread_pool.h"
#include "xnn/weight_cache.h"

namespace tenon::xnnpack {

// How XNNPACK computes a node.
struct XnnNodeDefinition {
  std::function<void(Subgraph&, Node)> define;
  // The shape that XNNPACK is to see for an input, if not its own.
  Dims (*get_input_dims)(Node sized, size_t operand) = nullptr;
  // The parameters that a resize can change but that are fixed in a runtime. It may also decline the shape.
  std::vector<int64_t> (*get_static_parameters)(Node sized) = nullptr;
  // Multiply-adds for each element of the output, if it takes more than a pass over the operands.
  int64_t (*get_cost)(Node sized) = nullptr;
  // How many groups the weights are packed in, if a resize can change that.
  int64_t (*get_group_count)(Node node) = nullptr;
};

struct XnnPlan {
  uint32_t node;
  XnnNodeDefinition definition;
  std::shared_ptr<XnnWeightCache> weights;
};

class XnnRuntime {
 public:
  // `node` need not be sized if the runtime is only made to pack weights.
  XnnRuntime(const XnnPlan& plan, Node node, xnn_workspace_t workspace, pthreadpool_t pool);

  void Reshape(Node sized, int64_t output_count);
  void Run(const Memory& memory);
  // For a runtime that has one input.
  void Run(void* input, void* output);

 private:
  Dims GetOutputDims() const;
  void Invoke(std::span<void* const> addresses);

  const XnnPlan& plan_;
  XnnWeightCache::Provider provider_;
  std::unique_ptr<xnn_runtime, decltype(&xnn_delete_runtime)> runtime_;

  struct Input {
    size_t operand;
    std::optional<Dims> dims;
  };
  std::vector<Input> inputs_;
  std::vector<int32_t> tensors_;               // The inputs, then the output.
  std::vector<xnn_external_value> addresses_;  // Likewise.
};

class XnnRuntimeStep : public Step {
 public:
  XnnRuntimeStep(const Environment& environment, const XnnPlan& plan)
      : plan_(plan), pool_(environment.threads), workspace_(environment.workspace) {}

  size_t Resize(Graph sized) override;
  void Run(const Memory& memory) override { GetRuntime().Run(memory); }

 protected:
  // Selects or creates the runtime for the sized `node`, and reshapes it to compute `output_count` elements in each
  // call.
  void PrepareRuntime(Node node, int64_t output_count);
  XnnRuntime& GetRuntime() { return *variants_.back().runtime; }

  const XnnPlan& plan_;
  pthreadpool pool_;

 private:
  struct Variant {
    std::vector<int64_t> static_parameters;
    std::unique_ptr<XnnRuntime> runtime;
  };

  xnn_workspace_t workspace_;
  std::vector<Variant> variants_;  // The one in use is last.
};

}  // namespace tenon::xnnpack
