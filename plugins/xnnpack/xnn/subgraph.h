// Builds the small XNNPACK subgraph that computes one node.
#pragma once

#include <xnnpack.h>

#include <array>
#include <memory>
#include <vector>

#include "steps/operands.h"
#include "xnn/status.h"

namespace tenon::xnnpack {

using ValueId = uint32_t;

class Subgraph {
 public:
  // An operand of the node whose shape is set at resize, and whose address is set at run time.
  struct External {
    ValueId value;
    size_t operand;
  };
  static constexpr size_t kMaxInputs = 2;
  static constexpr ValueId kOutput = kMaxInputs;

  explicit Subgraph(Node node);

  xnn_subgraph_t get() const { return subgraph_.get(); }
  std::span<const External> inputs() const { return inputs_; }

  // `rank` is that of XnnNodeDefinition::get_input_dims, if it is set.
  ValueId DefineInput(size_t operand, int rank = -1);
  ValueId DefineOutput();
  // A value that lives in the workspace, and takes its shape from the operator that writes it.
  ValueId DefineTemporary(int rank);
  // Quantizes at run time, with one scale for all of the last `shared_axes` axes.
  ValueId DefineQuantized(ValueId float_input, int rank, int shared_axes);

  // Each returns `output`.
  ValueId DefineUnary(xnn_unary_operator op, ValueId input, ValueId output, xnn_unary_params params = {});
  ValueId DefineBinary(xnn_binary_operator op, ValueId a, ValueId b, ValueId output);

  // Storage for converted weights, valid until they are packed.
  template <class T>
  T* AllocateWeights(size_t count) {
    return reinterpret_cast<T*>(weight_buffers_.emplace_back(count * sizeof(T) + XNN_EXTRA_BYTES).data());
  }

 private:
  ValueId Define(Tensor tensor, ValueId external, uint32_t flags, int rank = -1);

  Node node_;
  std::unique_ptr<xnn_subgraph, decltype(&xnn_delete_subgraph)> subgraph_;
  std::vector<External> inputs_;
  std::vector<std::vector<std::byte>> weight_buffers_;
};

// Dimensions as XNNPACK takes them.
struct Dims {
  Dims() = default;
  Dims(std::initializer_list<int64_t> dims) : Dims(std::span(dims.begin(), dims.size())) {}
  // One that is not known yet becomes 1.
  explicit Dims(std::span<const int64_t> dims) : rank(dims.size()) {
    std::ranges::transform(dims, values.begin(), [](int64_t dim) { return dim < 0 ? 1 : dim; });
  }
  bool operator==(const Dims&) const = default;
  const size_t* data() const { return values.data(); }

  size_t rank = 0;
  std::array<size_t, TENON_MAX_RANK> values = {};
};

}  // namespace tenon::xnnpack
