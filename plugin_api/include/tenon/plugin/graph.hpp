// C++ views of the ABI's graph. They own nothing, and are as cheap to copy as pointers.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <string_view>

#include "tenon/plugin.h"

namespace tenon::plugin {

class Tensor {
 public:
  Tensor() = default;
  Tensor(const TenonGraph& graph, int32_t id) : raw_(id < 0 ? nullptr : graph.tensors[id]), id_(id) {}

  // False for an optional operand that is left out.
  explicit operator bool() const { return raw_ != nullptr; }
  const TenonTensor& raw() const { return *raw_; }
  int32_t id() const { return id_; }
  std::string_view name() const { return raw_->name; }
  TenonType type() const { return raw_->type; }

  int rank() const { return raw_->rank; }
  std::span<const int64_t> dims() const { return {raw_->dims, static_cast<size_t>(raw_->rank)}; }
  // A negative axis counts from the end.
  int64_t dim(int axis) const { return raw_->dims[axis < 0 ? axis + rank() : axis]; }
  bool is_sized() const {
    return std::ranges::all_of(dims(), [](int64_t dim) { return dim >= 0; });
  }
  // Of a sized tensor.
  int64_t count() const { return std::accumulate(dims().begin(), dims().end(), int64_t{1}, std::multiplies()); }

  bool is_constant() const { return (raw_->flags & TENON_TENSOR_CONSTANT) != 0; }
  template <class T>
  const T* data() const {
    return static_cast<const T*>(raw_->data);
  }

  bool is_quantized() const { return raw_->scale_count > 0; }
  std::span<const float> scales() const { return {raw_->scales, raw_->scale_count}; }
  std::span<const int32_t> zero_points() const { return {raw_->zero_points, raw_->scale_count}; }

 private:
  const TenonTensor* raw_ = nullptr;
  int32_t id_ = -1;
};

// A node, or a composite.
class Node {
 public:
  Node(const TenonGraph& graph, const TenonNode& raw) : graph_(&graph), raw_(&raw) {}

  const TenonNode& raw() const { return *raw_; }
  std::string_view op() const { return raw_->op; }
  bool is_offered() const { return (raw_->flags & TENON_NODE_OFFERED) != 0; }
  bool is_static() const { return (raw_->flags & TENON_NODE_STATIC) != 0; }
  bool varies_in_run() const { return (raw_->flags & TENON_NODE_VARIES_IN_RUN) != 0; }
  int32_t composite() const { return raw_->composite; }

  std::span<const int32_t> inputs() const { return {raw_->inputs, raw_->input_count}; }
  std::span<const int32_t> outputs() const { return {raw_->outputs, raw_->output_count}; }
  Tensor input(size_t index) const { return {*graph_, index < raw_->input_count ? raw_->inputs[index] : -1}; }
  Tensor output(size_t index = 0) const { return {*graph_, raw_->outputs[index]}; }

  // Attributes, with what to assume if the model leaves them out.
  std::span<const int64_t> Ints(std::string_view name) const { return Attribute<int64_t>(name, TENON_ATTRIBUTE_INTS); }
  int64_t Int(std::string_view name, int64_t absent = 0) const {
    const auto values = Ints(name);
    return values.empty() ? absent : values[0];
  }
  float Float(std::string_view name, float absent = 0) const {
    const auto values = Attribute<double>(name, TENON_ATTRIBUTE_FLOATS);
    if (!values.empty()) return static_cast<float>(values[0]);
    return Ints(name).empty() ? absent : static_cast<float>(Int(name));
  }
  std::string_view Text(std::string_view name, std::string_view absent = {}) const {
    const auto text = Attribute<char>(name, TENON_ATTRIBUTE_TEXT);
    return text.data() ? std::string_view(text.data(), text.size()) : absent;
  }
  std::string_view activation() const { return Text("fused_activation_function", "NONE"); }

  // Until the graph is sized, entries may be TENON_UNKNOWN, or the whole list missing.
  std::span<const int64_t> Resolved(std::string_view name) const {
    return Find<int64_t>({raw_->resolved, raw_->resolved_count}, name, TENON_ATTRIBUTE_INTS);
  }

 private:
  template <class T>
  static std::span<const T> Find(std::span<const TenonAttribute* const> list, std::string_view name, uint32_t kind) {
    for (const TenonAttribute* entry : list) {
      if (entry->kind == kind && entry->name == name) return {static_cast<const T*>(entry->values), entry->count};
    }
    return {};
  }
  template <class T>
  std::span<const T> Attribute(std::string_view name, uint32_t kind) const {
    return Find<T>({raw_->attributes, raw_->attribute_count}, name, kind);
  }

  const TenonGraph* graph_;
  const TenonNode* raw_;
};

class Graph {
 public:
  explicit Graph(const TenonGraph& raw) : raw_(&raw) {}

  const TenonGraph& raw() const { return *raw_; }
  uint32_t tensor_count() const { return raw_->tensor_count; }
  uint32_t node_count() const { return raw_->node_count; }
  uint32_t composite_count() const { return raw_->composite_count; }

  Tensor tensor(int32_t id) const { return {*raw_, id}; }
  Node node(uint32_t index) const { return {*raw_, *raw_->nodes[index]}; }
  Node composite(uint32_t index) const { return {*raw_, *raw_->composites[index]}; }
  std::span<const int32_t> inputs() const { return {raw_->inputs, raw_->input_count}; }
  std::span<const int32_t> outputs() const { return {raw_->outputs, raw_->output_count}; }

 private:
  const TenonGraph* raw_;
};

}  // namespace tenon::plugin
