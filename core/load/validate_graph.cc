#include "core/load/validate_graph.h"

#include "core/base/errors.h"
#include "core/base/text.h"

namespace tenon {
namespace {

class ConnectivityValidator {
 public:
  explicit ConnectivityValidator(Graph& graph) : graph_(graph), has_source_(graph.tensors.size()) {}

  Status Validate() {
    for (const TensorId input : graph_.inputs) {
      TENON_TRY(CheckIndex(input));
      Tensor& tensor = graph_.tensors[input];
      const bool is_variable = tensor.is_variable;
      tensor.initial_data = tensor.data;
      TENON_TRY(RecordWrite(input));
      tensor.is_variable = is_variable;
    }
    for (const Node& node : graph_.nodes) {
      if (const Status status = CheckNode(node); !status.ok()) return AddErrorContext(Describe(node), status.error());
    }
    for (const TensorId output : graph_.outputs) TENON_TRY(RecordRead(output));
    return {};
  }

 private:
  Status CheckNode(const Node& node) {
    for (const TensorId input : node.inputs) {
      if (input != kNoTensor) TENON_TRY(RecordRead(input, /*may_be_scratch=*/node.attributes.Has("custom_options")));
    }
    for (const TensorId intermediate : node.intermediates) TENON_TRY(CheckIndex(intermediate));
    for (const TensorId output : node.outputs) TENON_TRY(RecordWrite(output));
    return {};
  }

  Status CheckIndex(TensorId id) const {
    if (id >= 0 && id < std::ssize(graph_.tensors)) return {};
    return MakeInvalidModelError("tensor index {} is out of range; the tensor count is {}", id, graph_.tensors.size());
  }

  Status RecordRead(TensorId id, bool may_be_scratch = false) {
    TENON_TRY(CheckIndex(id));
    Tensor& tensor = graph_.tensors[id];
    const bool is_unwritten = !has_source_[id] && !tensor.is_constant();
    // Vendor compilers pass scratch memory to custom operators as inputs that have no producer.
    if (is_unwritten && may_be_scratch) tensor.is_variable = true;
    if (is_unwritten && !tensor.is_variable) {
      if (ElementCount(tensor.stored_shape) != 0) {
        return MakeInvalidModelError("tensor {} is read, but has no data and is not written before (tensor name: {})",
                                     id, QuoteName(tensor.name));
      }
      TENON_ASSIGN(tensor.data, SharedBytes::CopyFrom({}));
      tensor.shape = ToShape(tensor.stored_shape);
    }
    has_source_[id] = true;
    return {};
  }

  Status RecordWrite(TensorId id) {
    TENON_TRY(CheckIndex(id));
    Tensor& tensor = graph_.tensors[id];
    if (has_source_[id])
      return MakeInvalidModelError("tensor {} has more than one source (tensor name: {})", id, QuoteName(tensor.name));
    has_source_[id] = true;
    tensor.data = {};
    tensor.shape.reset();
    tensor.is_variable = false;
    return {};
  }

  Graph& graph_;
  std::vector<bool> has_source_;
};

}  // namespace

Status ValidateConnectivity(Graph& graph) { return ConnectivityValidator(graph).Validate(); }

}  // namespace tenon
