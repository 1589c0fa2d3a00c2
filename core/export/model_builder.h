// Appends tensors and operators to a Model.
#pragma once

#include <map>
#include <memory>

#include "core/export/model.h"
#include "tenon/plugin_tflite.h"

namespace tenon::exporter {

class ModelBuilder {
 public:
  ModelBuilder(uint32_t flags, int64_t placeholder_extent)
      : model_{.placeholder_extent = placeholder_extent}, flags_(flags) {}

  // Refers to this builder and to the graph's constants.
  Model& model() { return model_; }
  Tensor& tensor(TensorIndex index) { return model_.tensors[index]; }
  bool is_disconnected() const { return (flags_ & TENON_TFLITE_DISCONNECTED) != 0; }
  bool decodes_weights() const { return (flags_ & TENON_TFLITE_FLOAT_WEIGHTS) != 0; }

  // Attributes the operators that follow to that node of the graph.
  void BeginNode(uint32_t graph_node);
  // In a disconnected model, each node gets its own copy of a tensor that is not constant.
  TensorIndex ImportTensor(plugin::Tensor source);

  // Replaces unknown dimensions by placeholders in a disconnected model. In another, they are an error.
  int64_t GetExtent(int64_t dim) const;
  Dims GetExtents(Dims dims) const;

  TensorIndex AddTensor(Tensor tensor);
  // A tensor to compute, with the type and quantization of `like`.
  TensorIndex AddTensorLike(TensorIndex like, Dims dims);
  TensorIndex AddTensorLike(TensorIndex like) { return AddTensorLike(like, tensor(like).dims); }
  TensorIndex AddIntegers(const Dims& values, Dims dims, TenonType type = TENON_INT32);
  TensorIndex AddIntegers(const Dims& values) { return AddIntegers(values, {std::ssize(values)}); }
  TensorIndex AddScalar(float value);
  // The real values of an encoded constant, as float32. They are computed only when the model is serialized.
  TensorIndex AddDecodedConstant(TensorIndex constant);

  // Fails if LiteRT has no kernel for the operands' types or rank.
  void AddOperator(Operator op);
  // Returns the output, which has the type and dimensions of input 0.
  TensorIndex Apply(std::string_view op, std::vector<TensorIndex> inputs);
  void AddReshape(TensorIndex input, TensorIndex output);
  // Returns `input` itself if it already has those dimensions.
  TensorIndex Reshape(TensorIndex input, const Dims& dims);

  // Keeps `values` alive as long as the builder.
  template <class T>
  std::span<const T> Store(std::vector<T> values) {
    const auto stored = std::make_shared<const std::vector<T>>(std::move(values));
    storage_.push_back(stored);
    return *stored;
  }

 private:
  Model model_;
  uint32_t flags_;
  uint32_t graph_node_ = 0;
  std::map<int32_t, TensorIndex> constants_;  // By index in the graph, as is the next.
  std::map<int32_t, TensorIndex> variables_;
  std::map<TensorIndex, TensorIndex> decoded_constants_;
  std::vector<std::shared_ptr<const void>> storage_;
};

}  // namespace tenon::exporter
