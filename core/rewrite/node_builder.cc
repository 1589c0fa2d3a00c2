#include "core/rewrite/node_builder.h"

#include <algorithm>
#include <ranges>

#include "core/infer/bind.h"
#include "core/infer/fold.h"
#include "core/ops/op.h"
#include "core/rewrite/index_map.h"
#include "core/shape/polynomial.h"
#include "core/shape/symbols.h"

namespace tenon {
namespace {

bool IsSymbolic(const Dim& dim) { return !dim.is_constant(); }

const OpDef& GetFusedNodeDef() {
  static const OpDef kDef = {.operand_conversion = OperandConversion::kNone};
  return kDef;
}

}  // namespace

std::optional<Shape> InferNode(const Graph& graph, Node& node) {
  std::vector<InputInfo> input_infos(node.inputs.size());
  for (auto&& [info, id] : std::views::zip(input_infos, node.inputs)) {
    if (id == kNoTensor) continue;
    info.shape = *graph.tensors[id].shape;
    if (graph.tensors[id].is_constant()) info.data = GetConstantView(graph.tensors[id]);
  }
  Symbols new_symbols;
  RuleResult result;
  if (!CheckOperands(graph, node).ok() || !ApplyShapeRule(graph, node, input_infos, &new_symbols, result).ok())
    return std::nullopt;
  node.resolved = std::move(result.resolved);
  const auto is_new = [&](const std::string& name) { return new_symbols.origins().contains(name); };
  const auto has_new_symbol = [&](const Dim& dim) { return std::ranges::any_of(dim.GetSymbolNames(), is_new); };
  const std::optional<Shape>& shape = result.outputs[0].shape;
  return shape && (new_symbols.origins().empty() || std::ranges::none_of(*shape, has_new_symbol)) ? shape
                                                                                                  : std::nullopt;
}

bool IsFusedNode(const Node& node) { return node.def == &GetFusedNodeDef(); }

TensorId NodeBuilder::Add(std::string op, std::vector<TensorId> inputs, Attributes attributes,
                          std::optional<DataType> result_type) {
  const TensorId first = inputs[0];
  Node node = MakeBuiltinNode(std::move(op), std::move(inputs), {});
  node.attributes = std::move(attributes);
  return Append(std::move(node), result_type ? kNoTensor : first, result_type.value_or(type(first)), std::nullopt);
}

TensorId NodeBuilder::AddCopy(Node node) {
  const TensorId prototype = node.outputs[0];
  return Append(std::move(node), prototype, type(prototype), std::nullopt);
}

TensorId NodeBuilder::AddCopyWithSameShape(Node node) {
  const TensorId prototype = node.outputs[0];
  return Append(std::move(node), prototype, type(prototype), shape(prototype));
}

TensorId NodeBuilder::AddFusedNode(std::string name, std::vector<TensorId> inputs, Attributes attributes,
                                   Shape result_shape) {
  return Append({.op = std::move(name),
                 .inputs = std::move(inputs),
                 .attributes = std::move(attributes),
                 .def = &GetFusedNodeDef()},
                kNoTensor, DataType::kFloat32, std::move(result_shape));
}

TensorId NodeBuilder::AddReshape(TensorId input, const Shape& target) {
  return shape(input) == target ? input : AppendReshape(input, Shape(target));
}

TensorId NodeBuilder::AddTranspose(TensorId input, ExtentsView permutation) {
  if (shape(input).size() != permutation.size()) return Fail();
  if (std::ranges::is_sorted(permutation)) return input;
  // A reshape with several symbolic sizes would need nodes that compute them.
  if (IsIdentity(MakeTransposeMap(shape(input), permutation)) && std::ranges::count_if(shape(input), IsSymbolic) < 2)
    return AddReshape(input, PermuteShape(shape(input), permutation));
  return Add("TRANSPOSE", {input, AddIntegers(permutation)});
}

TensorId NodeBuilder::AddScalar(double value) { return AddFloats(std::array{static_cast<float>(value)}, {}); }

TensorId NodeBuilder::AddFloats(std::span<const float> values, ExtentsView constant_shape) {
  return AddConstant(DataType::kFloat32, constant_shape, std::as_bytes(values));
}

TensorId NodeBuilder::AddIntegers(ExtentsView values, ExtentsView constant_shape) {
  std::vector<int32_t> narrow;
  for (const int64_t value : values)
    narrow.push_back(static_cast<int32_t>(std::clamp<int64_t>(value, INT32_MIN, INT32_MAX)));
  return AddConstant(DataType::kInt32, constant_shape.empty() ? Extents{std::ssize(values)} : constant_shape.Copy(),
                     std::as_bytes(std::span(narrow)));
}

TensorId NodeBuilder::AddSizes(const Shape& dims) {
  if (IsConstant(dims)) return AddIntegers(ToExtents(dims));
  std::vector<TensorId> sizes;
  for (const Dim& dim : dims) sizes.push_back(AddSize(dim));
  return sizes.size() == 1 ? sizes[0] : AddSizeNode("CONCATENATION", std::move(sizes));
}

void NodeBuilder::AddShapeSource(TensorId id) {
  if (id != kNoTensor && std::cmp_less(id, first_tensor_) && !graph_.tensors[id].has_constant_shape())
    shape_sources_.push_back(id);
}

bool NodeBuilder::CanBuild(const std::function<void(NodeBuilder&)>& build) {
  if (has_failed_) return false;
  NodeBuilder trial(graph_, output_);
  build(trial);
  graph_.tensors.resize(trial.first_tensor_);
  return !trial.has_failed_;
}

std::vector<Node> NodeBuilder::Finish(TensorId result) {
  if (nodes_.empty() || nodes_.back().outputs[0] != result) AppendReshape(result, shape(output_));
  if (has_failed_ || nodes_.empty()) {
    graph_.tensors.resize(first_tensor_);
    return {};
  }
  if (std::cmp_equal(nodes_.back().outputs[0] + 1, graph_.tensors.size())) graph_.tensors.pop_back();
  nodes_.back().outputs = {output_};
  return std::move(nodes_);
}

TensorId NodeBuilder::Append(Node node, TensorId prototype, DataType result_type, std::optional<Shape> result_shape) {
  if (has_failed_) return output_;
  const TensorId result =
      graph_.AddTensor({.name = graph_.tensors[output_].name,
                        .type = result_type,
                        .quantization = prototype == kNoTensor ? nullptr : graph_.tensors[prototype].quantization,
                        .has_stored_rank = false});
  node.outputs = {result};
  node.composite = -1;
  graph_.tensors[result].shape = result_shape ? std::move(result_shape) : InferNode(graph_, node);
  if (!graph_.tensors[result].shape) return Fail();
  if (!IsFusedNode(node) && graph_.tensors[node.inputs[0]].is_constant()) {
    int64_t budget = kMaxExtent;
    const Result<bool> is_folded = FoldConstant(graph_, node, budget);
    if (is_folded.ok() && *is_folded) return result;
  }
  for (const TensorId input : node.inputs) AddShapeSource(input);
  nodes_.push_back(std::move(node));
  return result;
}

TensorId NodeBuilder::AddConstant(DataType constant_type, ExtentsView constant_shape,
                                  std::span<const std::byte> bytes) {
  Result<SharedBytes> data = SharedBytes::CopyFrom(bytes);
  if (!data.ok()) return Fail();
  return graph_.AddTensor(MakeConstantTensor("constant", constant_type, constant_shape, *std::move(data)));
}

TensorId NodeBuilder::AppendReshape(TensorId input, const Shape& target) {
  if (ProvablyDifferent(ElementCount(shape(input)), ElementCount(target))) return Fail();
  AddShapeSource(input);
  Shape sizes = target;

  if (std::ranges::count_if(sizes, IsSymbolic) == 1 && !std::ranges::contains(sizes, Dim(0)))
    *std::ranges::find_if(sizes, IsSymbolic) = -1;
  return Append(MakeBuiltinNode("RESHAPE", {input, AddSizes(sizes)}, {}), input, type(input), target);
}

TensorId NodeBuilder::AddSize(const Dim& dim) {
  if (dim.is_constant()) return AddIntegers(Extents{dim.value()});
  if (const TensorId size = AddSizeFromShape(dim); size != kNoTensor) return size;
  TensorId result = kNoTensor;
  const auto accumulate = [&](const char* op, TensorId& total, TensorId next) {
    total = total == kNoTensor ? next : AddSizeNode(op, {total, next});
  };
  if (const Atom* broadcast = AsAtom(dim, Atom::Kind::kBroadcast)) {
    for (const Dim& operand : broadcast->operands) accumulate("BROADCAST_ARGS", result, AddSize(operand));
    return result;
  }
  const Terms terms = GetTerms(dim);
  for (const auto& [monomial, coefficient] : terms) {
    if (coefficient < 0 || (terms.size() == 1 && coefficient == 1 && monomial.factors.size() == 1)) return Fail();
    TensorId product = coefficient == 1 && !monomial.factors.empty() ? kNoTensor : AddSize(coefficient);
    for (const auto& atom : monomial.factors) accumulate("MUL", product, AddSize(FromAtom(*atom)));
    accumulate("ADD", result, product);
  }
  return result;
}

// Returns kNoTensor unless a shape source has an axis whose extent is `dim` or divides it by a constant.
TensorId NodeBuilder::AddSizeFromShape(const Dim& dim) {
  constexpr size_t kMaxInputCount = 64;
  std::vector<TensorId> sources(graph_.inputs.begin(),
                                graph_.inputs.begin() + std::min(graph_.inputs.size(), kMaxInputCount));
  sources.append_range(shape_sources_);
  for (const bool is_exact : {true, false}) {
    for (const TensorId source : sources) {
      const Shape dims = graph_.tensors[source].shape.value_or(Shape());
      for (const auto [axis, extent] : std::views::enumerate(dims)) {
        if (extent.is_constant() || (is_exact && extent != dim)) continue;
        const std::optional<Dim> factor = FindExactQuotient(dim, extent);
        if (!factor || !factor->is_constant()) continue;
        const TensorId size =
            AddSizeNode("SLICE", {AddSizeNode("SHAPE", {source}), AddIntegers(Extents{axis}), AddSize(1)});
        return is_exact ? size : AddSizeNode("MUL", {size, AddSize(*factor)});
      }
    }
  }
  return kNoTensor;
}

TensorId NodeBuilder::AddSizeNode(std::string op, std::vector<TensorId> inputs) {
  const size_t node_count = nodes_.size();
  const TensorId result = Add(std::move(op), std::move(inputs), {}, DataType::kInt32);
  if (nodes_.size() > node_count) std::rotate(nodes_.begin() + size_node_count_++, nodes_.end() - 1, nodes_.end());
  return result;
}

TensorId NodeBuilder::Fail() {
  has_failed_ = true;
  return output_;
}

}  // namespace tenon
