#include "xnn/runtime_step.h"

#include <utility>

namespace tenon::xnnpack {
namespace {

// Enough for each combination of odd and even sides, which is what decides the padding at stride 2.
constexpr size_t kMaxVariants = 4;

double EstimateWork(const XnnNodeDefinition& definition, Node sized) {
  const auto outputs = static_cast<double>(sized.output().count());
  if (definition.get_cost) return outputs * std::max<double>(definition.get_cost(sized), Workers::kMoveCost);
  return Workers::kMoveCost * std::max<double>(outputs, sized.input(0).count());
}

}  // namespace

XnnRuntime::XnnRuntime(const XnnPlan& plan, Node node, xnn_workspace_t workspace, pthreadpool_t pool)
    : plan_(plan),
      provider_(*plan.weights, plan.definition.get_group_count ? plan.definition.get_group_count(node) : 1),
      runtime_(nullptr, xnn_delete_runtime) {
  Subgraph subgraph(node);
  plan.definition.define(subgraph, node);
  xnn_runtime_t created = nullptr;
  CheckXnnStatus(workspace ? xnn_create_runtime_v4(subgraph.get(), provider_.get(), workspace, pool, 0, &created)
                           : xnn_create_runtime_v3(subgraph.get(), provider_.get(), pool, 0, &created),
                 "create an operator");
  runtime_.reset(created);
  for (const auto [value, operand] : subgraph.inputs()) {
    inputs_.push_back({operand});
    tensors_.push_back(node.input(operand).id());
    addresses_.push_back({value});
  }
  tensors_.push_back(node.output().id());
  addresses_.push_back({Subgraph::kOutput});
}

Dims XnnRuntime::GetOutputDims() const {
  Dims dims;
  CheckXnnStatus(xnn_get_external_value_shape(runtime_.get(), Subgraph::kOutput, &dims.rank, dims.values.data()),
                 "get an output's shape");
  return dims;
}

void XnnRuntime::Reshape(Node sized, int64_t output_count) {
  bool changed = false;
  for (size_t index = 0; index < inputs_.size(); ++index) {
    Input& input = inputs_[index];
    const Tensor tensor = sized.input(input.operand);
    // XNNPACK rejects some empty inputs, and leaves the output unwritten for others.
    if (tensor.count() == 0)
      DeclineShape(sized, "input " + std::to_string(input.operand) + " is empty; expected at least 1 element");
    const Dims dims =
        plan_.definition.get_input_dims ? plan_.definition.get_input_dims(sized, input.operand) : Dims(tensor.dims());
    if (dims == input.dims) continue;
    CheckXnnStatus(xnn_reshape_external_value(runtime_.get(), addresses_[index].id, dims.rank, dims.data()),
                   "resize an input");
    input.dims = dims;
    changed = true;
  }
  if (!changed) return;

  // XNNPACK plans its workspace again only if some tensor grows, and a stale plan can corrupt the heap. Growth from an
  // empty output makes sure that it does.
  Dims output = GetOutputDims();
  output.values[0] = 0;
  CheckXnnStatus(xnn_reshape_external_value(runtime_.get(), Subgraph::kOutput, output.rank, output.data()),
                 "reset an output");
  CheckXnnStatus(xnn_reshape_runtime(runtime_.get()), "resize an operator");
  addresses_.back().data = nullptr;

  output = GetOutputDims();
  if (std::accumulate(output.data(), output.data() + output.rank, int64_t{1}, std::multiplies<int64_t>()) !=
      output_count) {
    DeclineShape(sized,
                 "XNNPACK inferred a different output size; expected " + std::to_string(output_count) + " elements");
  }
}

void XnnRuntime::Invoke(std::span<void* const> addresses) {
  bool moved = false;
  for (size_t index = 0; index < addresses_.size(); ++index) {
    moved |= std::exchange(addresses_[index].data, addresses[index]) != addresses[index];
  }
  if (moved)
    CheckXnnStatus(xnn_setup_runtime_v2(runtime_.get(), addresses_.size(), addresses_.data()), "bind an operator");
  CheckXnnStatus(xnn_invoke_runtime(runtime_.get()), "run an operator");
}

void XnnRuntime::Run(const Memory& memory) {
  std::array<void*, Subgraph::kMaxInputs + 1> addresses = {};
  std::ranges::transform(tensors_, addresses.begin(), [&](int32_t tensor) { return memory.data<void>(tensor); });
  Invoke(addresses);
}

void XnnRuntime::Run(void* input, void* output) { Invoke(std::array{input, output}); }

size_t XnnRuntimeStep::Resize(Graph sized) {
  const Node node = sized.node(plan_.node);
  PrepareRuntime(node, node.output().count());
  return 0;
}

void XnnRuntimeStep::PrepareRuntime(Node node, int64_t output_count) {
  pool_.SetWorkEstimate(EstimateWork(plan_.definition, node));
  std::vector<int64_t> static_parameters =
      plan_.definition.get_static_parameters ? plan_.definition.get_static_parameters(node) : std::vector<int64_t>();
  if (!AreAllKnown(static_parameters))
    DeclineShape(node, "the parameters depend on data; expected values that follow from shapes");

  if (const auto found = std::ranges::find(variants_, static_parameters, &Variant::static_parameters);
      found != variants_.end()) {
    std::rotate(found, found + 1, variants_.end());
  } else {
    if (variants_.size() == kMaxVariants) variants_.erase(variants_.begin());
    variants_.push_back({std::move(static_parameters), std::make_unique<XnnRuntime>(plan_, node, workspace_, &pool_)});
  }
  try {
    GetRuntime().Reshape(node, output_count);
  } catch (...) {
    // A failed reshape leaves operators that would fail the next growth of the shared workspace, or crash it.
    variants_.pop_back();
    throw;
  }
}

}  // namespace tenon::xnnpack
