#include "tenon/session.h"

#include <algorithm>
#include <future>

#include "core/base/text.h"
#include "core/platform/fork.h"
#include "core/session/catch_exceptions.h"
#include "core/session/session_state.h"

namespace tenon {
namespace {

Status CheckPosition(int position, const std::vector<Port>& ports, std::string_view side) {
  if (position >= 0 && position < std::ssize(ports)) return {};
  return MakeInvalidInputError("there is no {} {}: the model has {}", side, position, ports.size());
}

Status RequireResults(const Session::State& state, int output) {
  TENON_TRY(CheckPosition(output, state.prepared_graph.outputs, "output"));
  TENON_TRY(state.CheckNotInterruptedByFork());
  if (state.has_run) return {};
  return MakeInvalidInputError("output {} has no value at the current shapes and bindings. Run the session first.",
                               QuoteText(state.prepared_graph.outputs[output].name));
}

Status ResetVariableTensor(Session::State& state, const VariableTensor& tensor) {
  const MemoryBudget::Scope budget_scope(state.budget);
  const Tensor& value = tensor.initial_value;
  return CatchExceptions([&] {
    return state.context.variables[tensor.handle]->Overwrite({value.type, value.stored_shape, value.data.data()});
  });
}

std::optional<int> FindInputOfTensor(const Session::State& state, TensorId tensor) {
  const std::vector<Port>& inputs = state.prepared_graph.inputs;
  const auto input = std::ranges::find(inputs, tensor, &Port::tensor);
  return input == inputs.end() ? std::nullopt : std::optional(static_cast<int>(input - inputs.begin()));
}

// An input that is not sized yet has no state to reset, and a buffer that the app has bound is never written.
void ResetVariableInput(Session::State& state, int input, const VariableTensor& tensor) {
  const Result<TensorData> data = state.GetInput(input);
  const HostBuffer& block = state.runner.persistent_tensor(state.runner.graph().inputs[input]).block;
  if (data.ok() && data->bytes.data() == block.data()) {
    std::ranges::fill(data->bytes, tensor.initial_value.data.span().front());
  }
}

}  // namespace

Session::Session(std::unique_ptr<State> state) : state_(std::move(state)) {}
Session::Session(Session&&) noexcept = default;

Session& Session::operator=(Session&& other) noexcept {
  Session previous(std::move(other));
  state_.swap(previous.state_);
  return *this;
}

Session::~Session() {
  // State that a fork left inconsistent cannot be destroyed safely.
  if (state_ && state_->IsInterruptedByFork()) std::ignore = state_.release();
}

Interface Session::Describe() const {
  State& state = state_->WaitForPendingRun();
  if (!state.RequireSized().ok()) return state.prepared_graph.Describe(state.shapes);
  return state.prepared_graph.Describe(state.runner.sizes(), state.has_run);
}

Result<int> Session::FindInput(std::string_view name) const { return state_->prepared_graph.FindInput(name); }

Result<int> Session::FindOutput(std::string_view name) const { return state_->prepared_graph.FindOutput(name); }

Status Session::Resize(const NamedShapes& shapes) {
  State& state = state_->WaitForPendingRun();
  return CatchExceptions([&]() -> Status {
    TENON_ASSIGN(const std::vector<Extents> merged, state.prepared_graph.MergeShapes(state.shapes, shapes));
    return state.Resize(merged);
  });
}

Status Session::Resize(std::span<const std::span<const int64_t>> input_shapes) {
  State& state = state_->WaitForPendingRun();
  if (input_shapes.size() != state.shapes.size()) {
    return MakeInvalidInputError("input_shapes has {} shapes, but the model has {} inputs", input_shapes.size(),
                                 state.shapes.size());
  }
  return CatchExceptions([&] {
    state.proposed_shapes.clear();
    for (const auto shape : input_shapes) state.proposed_shapes.emplace_back(shape.begin(), shape.end());
    return state.Resize(state.proposed_shapes);
  });
}

Result<BufferRequirements> Session::InputRequirements(int input) const {
  State& state = state_->WaitForPendingRun();
  TENON_TRY(CheckPosition(input, state.prepared_graph.inputs, "input"));
  TENON_TRY(state.RequireSized());
  return GetHostRequirements(state.runner.sizes(), state.runner.graph().inputs[input]);
}

Result<BufferRequirements> Session::OutputRequirements(int output) const {
  State& state = state_->WaitForPendingRun();
  TENON_TRY(CheckPosition(output, state.prepared_graph.outputs, "output"));
  TENON_TRY(state.RequireSized());
  if (!state.has_run && !state.prepared_graph.is_sized_at_resize[output]) {
    return MakeInvalidInputError("the size of output {} depends on data, so it is known only after a run",
                                 QuoteText(state.prepared_graph.outputs[output].name));
  }
  return GetHostRequirements(state.runner.sizes(), state.runner.graph().outputs[output]);
}

Status Session::BindInput(int input, Buffer buffer) {
  State& state = state_->WaitForPendingRun();
  TENON_TRY(CheckPosition(input, state.prepared_graph.inputs, "input"));
  const TensorId id = state.runner.graph().inputs[input];
  const auto required_bytes = state.runner.is_sized() ? std::optional(state.runner.sizes().bytes(id)) : std::nullopt;
  return state.bindings.BindInput(input, std::move(buffer), required_bytes);
}

Status Session::BindOutput(int output, Buffer buffer) {
  State& state = state_->WaitForPendingRun();
  TENON_TRY(CheckPosition(output, state.prepared_graph.outputs, "output"));
  const TensorId id = state.runner.graph().outputs[output];
  const bool is_known = state.runner.is_sized() && state.prepared_graph.is_sized_at_resize[output];
  const auto required_bytes = is_known ? std::optional(state.runner.sizes().bytes(id)) : std::nullopt;
  TENON_TRY(state.bindings.BindOutput(output, std::move(buffer), required_bytes));
  state.has_run = false;
  return {};
}

Result<TensorData> Session::Input(int input) {
  State& state = state_->WaitForPendingRun();
  TENON_TRY(CheckPosition(input, state.prepared_graph.inputs, "input"));
  return state.GetInput(input);
}

Status Session::SetInput(int input, std::span<const std::byte> bytes, std::shared_ptr<void> owner) {
  State& state = state_->WaitForPendingRun();
  TENON_TRY(CheckPosition(input, state.prepared_graph.inputs, "input"));
  return state.SetInput(input, bytes, std::move(owner));
}

Status Session::Run() { return Run({}); }

Status Session::Run(const std::function<bool()>& should_cancel) {
  State& state = state_->WaitForPendingRun();
  state.context.cancel_signal.Reset(should_cancel ? &should_cancel : nullptr);
  return state.Run();
}

Result<TensorData> Session::Output(int output) {
  TENON_TRY(RequireResults(state_->WaitForPendingRun(), output));
  return CatchExceptions([&] { return state_->bindings.Output(output); });
}

Result<TensorData> Session::TakeOutput(int output) {
  TENON_TRY(RequireResults(state_->WaitForPendingRun(), output));
  return CatchExceptions([&] { return state_->bindings.TakeOutput(output); });
}

Result<TensorData> Session::CopyOutput(int output) {
  TENON_TRY(RequireResults(state_->WaitForPendingRun(), output));
  return CatchExceptions([&] { return state_->bindings.CopyOutput(output); });
}

void Session::RunAsync(std::function<void(const Status&)> done) {
  State& state = state_->WaitForPendingRun();
  const Status started = CatchExceptions([&]() -> Status {
    if (State::current_async_state == &state)
      return MakeInvalidInputError("a run cannot be started from the callback of another");
    TENON_TRY(state.CheckNotInterruptedByFork());
    state.context.cancel_signal.Reset();
    state.busy_generation = state.async_thread_generation = GetForkGeneration();
    // The callback may destroy the session, so it waits until the session holds its thread.
    std::promise<void> held;
    state.async_thread = std::thread([&state, done, is_held = held.get_future()] {
      State::current_async_state = &state;
      const Status result = state.async_result = state.Run();
      state.busy_generation = State::kIdle;
      is_held.wait();
      if (done) done(result);
    });
    held.set_value();
    return {};
  });
  if (started.ok()) return;
  if (!state.IsInterruptedByFork()) state.busy_generation = State::kIdle;
  state.async_result = started;
  if (done) done(started);
}

Status Session::Wait() {
  TENON_TRY(state_->WaitForPendingRun().CheckNotInterruptedByFork());
  return state_->async_result;
}

void Session::Cancel() { state_->context.cancel_signal.Cancel(); }

void Session::ResetVariables() {
  State& state = state_->WaitForPendingRun();
  for (auto& [name, variable] : *state.variables) variable.Reset();
  for (const auto& [index, tensor] : state.prepared_graph.variable_tensors) {
    if (const std::optional<int> input = FindInputOfTensor(state, index)) ResetVariableInput(state, *input, tensor);
  }
}

Result<TensorData> Session::GetVariableTensor(int tensor_index) {
  State& state = state_->WaitForPendingRun();
  TENON_TRY(state.CheckNotInterruptedByFork());
  const auto entry = state.prepared_graph.variable_tensors.find(tensor_index);
  if (entry == state.prepared_graph.variable_tensors.end()) {
    return MakeInvalidInputError("tensor {} is not a variable tensor that the model reads", tensor_index);
  }
  if (const std::optional<int> input = FindInputOfTensor(state, tensor_index)) return state.GetInput(*input);
  const Variable& variable = *state.context.variables[entry->second.handle];
  if (!variable.Read()) TENON_TRY(ResetVariableTensor(state, entry->second));
  const TensorView value = variable.Read().value_or(TensorView());
  const HostBuffer& block = variable.committed_block();
  return TensorData{value.type, value.shape, {block.data(), value.bytes()}, block.owner()};
}

Status Session::ResetVariableTensors() {
  State& state = state_->WaitForPendingRun();
  TENON_TRY(state.CheckNotInterruptedByFork());
  for (const auto& [index, tensor] : state.prepared_graph.variable_tensors) {
    if (const std::optional<int> input = FindInputOfTensor(state, index)) {
      ResetVariableInput(state, *input, tensor);
    } else {
      TENON_TRY(ResetVariableTensor(state, tensor));
    }
  }
  for (const int32_t handle : state.prepared_graph.nested_variable_tensors) state.context.variables[handle]->Reset();
  return {};
}

PlanInfo Session::Plan() const {
  if (state_->IsInterruptedByFork()) return {};
  static_cast<void>(state_->WaitForPendingRun().RequireSized());  // An unsized plan is still described.
  return DescribePlan(*state_);
}

void Session::SetTiming(bool enabled) {
  state_->WaitForPendingRun().context.timing = enabled;
  if (enabled && !state_->IsInterruptedByFork()) ClearTimings(state_->runner);
}

}  // namespace tenon
