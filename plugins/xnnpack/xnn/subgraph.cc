#include "xnn/subgraph.h"

namespace tenon::xnnpack {
namespace {

constexpr std::array<size_t, XNN_MAX_TENSOR_DIMS> kOnes = {1, 1, 1, 1, 1, 1};

}  // namespace

Subgraph::Subgraph(Node node) : node_(node), subgraph_(nullptr, xnn_delete_subgraph) {
  xnn_subgraph_t created = nullptr;
  CheckXnnStatus(xnn_create_subgraph(kOutput + 1, 0, &created), "create a subgraph");
  subgraph_.reset(created);
}

ValueId Subgraph::Define(Tensor tensor, ValueId external, uint32_t flags, int rank) {
  Dims dims(tensor.dims());
  if (rank >= 0) dims = Dims(std::vector<int64_t>(rank, 1));
  // Only operators that see their tensors as flat take higher ranks.
  if (dims.rank > XNN_MAX_TENSOR_DIMS) dims = {1};
  ValueId value = XNN_INVALID_VALUE_ID;
  if (GetElementBytes(tensor) > 1) {
    CheckXnnStatus(xnn_define_tensor_value(get(), IsFloat(tensor) ? xnn_datatype_fp32 : xnn_datatype_fp16, dims.rank,
                                           dims.data(), nullptr, external, flags, &value),
                   "define a tensor");
  } else {
    CheckXnnStatus(
        xnn_define_quantized_tensor_value(get(), tensor.type() == TENON_INT8 ? xnn_datatype_qint8 : xnn_datatype_quint8,
                                          tensor.zero_points()[0], tensor.scales()[0], dims.rank, dims.data(), nullptr,
                                          external, flags, &value),
        "define a quantized tensor");
  }
  return value;
}

ValueId Subgraph::DefineInput(size_t operand, int rank) {
  const ValueId value = Define(node_.input(operand), inputs_.size(), XNN_VALUE_FLAG_EXTERNAL_INPUT, rank);
  inputs_.push_back({value, operand});
  return value;
}

ValueId Subgraph::DefineOutput() { return Define(node_.output(), kOutput, XNN_VALUE_FLAG_EXTERNAL_OUTPUT); }

ValueId Subgraph::DefineTemporary(int rank) {
  ValueId value = XNN_INVALID_VALUE_ID;
  CheckXnnStatus(xnn_define_tensor_value(get(), xnn_datatype_fp32, std::min<size_t>(rank, kOnes.size()), kOnes.data(),
                                         nullptr, XNN_INVALID_VALUE_ID, 0, &value),
                 "define a temporary");
  return value;
}

ValueId Subgraph::DefineQuantized(ValueId float_input, int rank, int shared_axes) {
  ValueId value = XNN_INVALID_VALUE_ID;
  CheckXnnStatus(xnn_define_dynamically_quantized_tensor_value(get(), xnn_datatype_qdint8, rank, shared_axes,
                                                               kOnes.data(), XNN_INVALID_VALUE_ID, 0, &value),
                 "define a dynamically quantized tensor");
  return DefineUnary(xnn_unary_convert, float_input, value);
}

ValueId Subgraph::DefineUnary(xnn_unary_operator op, ValueId input, ValueId output, xnn_unary_params params) {
  CheckXnnStatus(xnn_define_unary(get(), op, &params, input, output, 0), "define a unary operator");
  return output;
}

ValueId Subgraph::DefineBinary(xnn_binary_operator op, ValueId a, ValueId b, ValueId output) {
  CheckXnnStatus(xnn_define_binary(get(), op, nullptr, a, b, output, 0), "define a binary operator");
  return output;
}

}  // namespace tenon::xnnpack
