#include "core/run/control.h"

#include <algorithm>

#include "core/base/limit_name.h"

namespace tenon {

ControlRunner::ControlRunner(const Node& node, const std::vector<Plan>& bodies, ExecutionContext& execution)
    : node_(node),
      control_(GetControlKind(node)),
      variable_access_(GetVariableAccess(node)),
      execution_(execution),
      usage_tracker_(execution.memory_usage.AddTracker()),
      carried_(control_ == Control::kWhile ? node.inputs.size() : 0),
      shapes_(std::max(node.inputs.size(), node.outputs.size())),
      data_(shapes_.size()),
      states_(shapes_.size()) {
  for (const Plan& body : bodies) bodies_.push_back(std::make_unique<GraphRunner>(body, execution));
}

Status ControlRunner::Run(const Region& region, std::span<const TenonBuffer> buffers,
                          std::span<StateBuffer* const> states, GraphSizes& sizes, PersistentTensors& persistent) {
  graph_ = &sizes.graph();
  std::ranges::fill(states_, nullptr);
  for (size_t i = 0; i < node_.inputs.size(); ++i) {
    const TensorId id = node_.inputs[i];
    if (id == kNoTensor) continue;
    const auto position = std::ranges::lower_bound(region.inputs, id) - region.inputs.begin();
    shapes_[i] = sizes.shape(id);
    data_[i] = graph_->tensors[id].is_constant() ? sizes.value(id) : static_cast<std::byte*>(buffers[position].memory);
    if (!graph_->tensors[id].is_constant() && states[position] && std::ranges::count(node_.inputs, id) == 1)
      states_[i] = states[position];
  }
  if (const Status computed = Compute(); !computed.ok()) return AddErrorContext(Describe(node_), computed.error());

  for (size_t i = 0; i < node_.outputs.size(); ++i) {
    const TensorId id = node_.outputs[i];
    // Memory has been planned by the shapes that were known beforehand.
    const bool is_as_planned = HasRunTimeShape(*graph_, node_, i) || sizes.shape(id) == shapes_[i];
    const Status sized = is_as_planned ? sizes.SetShape(id, shapes_[i])
                                       : MakeInvalidInputError("output {} has shape {}, but the model requires {}", i,
                                                               ToString(shapes_[i]), ToString(sizes.shape(id)));
    if (!sized.ok()) return AddErrorContext(Describe(node_), sized.error());
    if (const auto output = persistent.find(id); output != persistent.end())
      TENON_TRY(StoreOutput(i, sizes.bytes(id), output->second));
  }
  return {};
}

void ControlRunner::ReleaseMemory() {
  for (LoopCarriedValue& value : carried_) value.front_buffer = value.back_buffer = {};
  sample_loop_ = {};
  for (const std::unique_ptr<GraphRunner>& body : bodies_) {
    body->ReleaseMemory();
    for (const TensorId id : body->graph().outputs) {
      if (!body->graph().tensors[id].is_constant()) body->persistent_tensor(id).block = {};
    }
  }
}

Status ControlRunner::StoreOutput(size_t output, size_t bytes, PersistentTensor& persistent) {
  usage_tracker_.Record(bytes);
  const TensorId id = node_.outputs[output];
  // A graph output must outlive the run and may be bound to an app's buffer, so it never refers to a variable.
  const bool is_read = control_ == Control::kReadVariable;
  const bool is_internal_read = is_read && !std::ranges::contains(graph_->outputs, id);
  if (is_internal_read) persistent.external_buffer.reset();
  const auto holds_output = [&](const StateBuffer* state) { return state && state->memory() == data_[output]; };
  const auto state =
      holds_output(states_[output]) ? states_.begin() + output : std::ranges::find_if(states_, holds_output);
  if (state != states_.end() && persistent.CanUseState(*state) && is_read == is_internal_read) {
    persistent.state = std::exchange(*state, nullptr);
    persistent.state->is_frozen = false;
    return {};
  }
  if (is_internal_read && can_borrow_output_) {
    persistent.Borrow(data_[output]);
    return {};
  }
  TENON_TRY(persistent.Reserve(graph_->tensors[id], bytes));
  std::copy_n(data_[output], bytes, persistent.host_data());
  return {};
}

Status ControlRunner::Compute() {
  switch (control_) {
    case Control::kBranch: return RunBranch();
    case Control::kWhile: return RunWhile();
    case Control::kSampleLoop: return sample_loop_.Run(node_, *bodies_[0], shapes_, data_);
    case Control::kCallOnce: return RunOnce();
    case Control::kReadVariable: return ReadVariable();
    case Control::kAssignVariable: {
      TENON_ASSIGN(Variable * variable, FindVariable(0));
      return variable->Assign({graph_->tensors[node_.inputs[1]].type, shapes_[1], data_[1]});
    }
    default: return {};  // An identity's input is its output.
  }
}

Status ControlRunner::RunBranch() {
  if (ElementCount(shapes_[0]) != 1)
    return MakeInvalidInputError("the condition has shape {}; expected exactly 1 element", ToString(shapes_[0]));
  const DataType type = graph_->tensors[node_.inputs[0]].type;
  const int64_t value = GetIntegerAt({type, {}, data_[0]}, 0);
  // IF's first body is for true. An index out of range picks the last.
  const int64_t index = type == DataType::kBool ? int64_t{value == 0} : value;
  const size_t body = index >= 0 && index < std::ssize(bodies_) ? index : bodies_.size() - 1;
  TENON_TRY(CallBody(body, 1, /*can_update=*/true));
  for (size_t i = 0; i < node_.outputs.size(); ++i) SetValue(i, bodies_[body]->GetOutput(i));
  return {};
}

Status ControlRunner::RunWhile() {
  const int64_t limit = execution_.placer.options().limits.loop_turns;
  while (true) {
    // Each partition polls too, so this matters only for bodies that have none.
    constexpr int64_t kIterationsPerPoll = 64;
    if (execution_.loop_iteration_count % kIterationsPerPoll == 0) TENON_TRY(execution_.cancel_signal.Check());
    TENON_ASSIGN(const bool should_continue, ShouldContinue());
    if (!should_continue) return {};
    if (++execution_.loop_iteration_count > limit) {
      return MakeError(ErrorCode::kLimitExceeded, "loops exceeded {} iterations in this run. Raise {}.", limit,
                       FormatLimitName("loop_turns"));
    }
    TENON_TRY(CallBody(1, 0, /*can_update=*/true));
    TENON_TRY(UpdateLoopCarriedValues());
  }
}

Result<bool> ControlRunner::ShouldContinue() {
  TENON_TRY(CallBody(0, 0, /*can_update=*/false));
  const TensorView condition = bodies_[0]->GetOutput(0);
  if (condition.count() != 1)
    return MakeInvalidInputError("the condition has shape {}; expected exactly 1 element", ToString(condition.shape));
  return GetIntegerAt(condition, 0) != 0;
}

// Leaves each loop-carried output that was updated in place, and swaps buffers for each other that the body wrote.
// Copies outputs that alias a constant or a different tensor.
Status ControlRunner::UpdateLoopCarriedValues() {
  GraphRunner& body = *bodies_[1];
  const Graph& graph = body.graph();
  // Reads all outputs before any swap, because several may alias one tensor or another output's previous value.
  for (size_t i = 0; i < carried_.size(); ++i) {
    if (graph.outputs[i] != graph.inputs[i]) SetValue(i, body.GetOutput(i));
  }
  for (size_t i = 0; i < carried_.size(); ++i) {
    const TensorId id = graph.outputs[i];
    carried_[i].is_replaced = id != graph.inputs[i] && (!states_[i] || states_[i]->memory() != data_[i]);
    if (!carried_[i].is_replaced) continue;
    HostBuffer& next = carried_[i].back_buffer;
    if (!graph.tensors[id].is_constant() && !body.persistent_tensor(id).external_buffer &&
        body.persistent_tensor(id).block.data() == data_[i]) {
      std::swap(next, body.persistent_tensor(id).block);
    } else {
      TENON_TRY(next.Reserve(body.sizes().bytes(id)));
      std::copy_n(data_[i], body.sizes().bytes(id), next.data());
    }
    data_[i] = next.data();
  }
  for (size_t i = 0; i < carried_.size(); ++i) {
    LoopCarriedValue& value = carried_[i];
    if (!value.is_replaced) continue;
    std::swap(value.front_buffer, value.back_buffer);
    states_[i] = value.state.Attach(value.front_buffer);
  }
  return {};
}

Status ControlRunner::RunOnce() {
  Variable& has_run = *execution_.variables[node_.attributes.Int("variable")];
  if (has_run.Read()) return {};
  TENON_TRY(CallBody(0, 0, /*can_update=*/false));
  const std::byte true_value{1};
  return has_run.Assign({DataType::kBool, {}, &true_value});
}

Status ControlRunner::ReadVariable() {
  TENON_ASSIGN(Variable * variable, FindVariable(0));
  const DataType type = graph_->tensors[node_.outputs[0]].type;
  const std::optional<TensorView> value = variable->Read();
  can_borrow_output_ = value && variable_access_ != VariableAccess::kCopy;
  if (!value) {
    if (node_.inputs.size() < 2 || node_.inputs[1] == kNoTensor) {
      return MakeInvalidInputError("the variable has not been assigned. Run the signature that initialises it first.");
    }
    SetValue(0, {type, shapes_[1], data_[1]});
    return {};
  }
  if (value->type != type)
    return MakeInvalidModelError("the variable is {}, not {}", NameOf(value->type), NameOf(type));
  SetValue(0, *value);
  if (variable_access_ == VariableAccess::kUpdate) states_[0] = variable->BeginUpdate();
  return {};
}

Result<Variable*> ControlRunner::FindVariable(size_t handle) const {
  const int64_t index =
      ElementCount(shapes_[handle]) == 1 ? GetIntegerAt({DataType::kResource, {}, data_[handle]}, 0) : -1;
  if (index < 0 || index >= std::ssize(execution_.variables))
    return MakeInvalidInputError("the handle is not a valid variable index; the variable count is {}",
                                 execution_.variables.size());
  return execution_.variables[index];
}

Status ControlRunner::CallBody(size_t index, size_t first, bool can_update) {
  GraphRunner& body = *bodies_[index];
  const std::vector<TensorId>& parameters = body.graph().inputs;
  for (size_t i = 0; i < parameters.size(); ++i) {
    PersistentTensor& parameter = body.persistent_tensor(parameters[i]);
    parameter.Borrow(data_[first + i]);
    if (!can_update || !states_[first + i]) continue;
    parameter.state = states_[first + i];
    parameter.state->is_frozen = false;
  }
  Status status = body.Resize(std::span(shapes_).subspan(first, parameters.size()));
  if (status.ok()) status = body.Run();
  return status.ok() ? status : AddErrorContext(fmt::format("body {}", index), status.error());
}

void ControlRunner::SetValue(size_t index, const TensorView& value) {
  shapes_[index].assign(value.shape.begin(), value.shape.end());
  data_[index] = value.data;
}

}  // namespace tenon
