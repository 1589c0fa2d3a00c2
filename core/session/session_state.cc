#include "core/session/session_state.h"

#include <algorithm>
#include <ranges>

#include "core/base/denormals.h"
#include "core/base/text.h"
#include "core/platform/fork.h"
#include "core/platform/virtual_memory.h"
#include "core/session/catch_exceptions.h"
#include "core/session/parallel_copy.h"

namespace tenon {
namespace {

std::vector<Variable*> GetVariableHandles(Variables& variables, const std::vector<std::string>& names) {
  std::vector<Variable*> handles(names.size());
  std::ranges::transform(names, handles.begin(), [&](const std::string& name) { return &variables[name]; });
  return handles;
}

bool IsResourceError(const Error& error) {
  return error.code == ErrorCode::kLimitExceeded || error.code == ErrorCode::kOutOfMemory;
}

// Marks a session as busy in the current fork generation. Scopes may nest.
class BusyScope {
 public:
  explicit BusyScope(std::atomic<int>& generation) : generation_(generation), previous_(generation) {
    generation.store(GetForkGeneration(), std::memory_order_release);
  }
  BusyScope(const BusyScope&) = delete;
  BusyScope& operator=(const BusyScope&) = delete;
  ~BusyScope() { generation_.store(previous_, std::memory_order_release); }

 private:
  std::atomic<int>& generation_;
  const int previous_;
};

// No single node causes a memory or limit error, so the error names the largest input.
Error AddInputShapeContext(const Error& error, std::span<const Port> inputs, std::span<const Extents> shapes) {
  if (shapes.empty() || !IsResourceError(error)) return error;
  const auto largest = std::ranges::max_element(shapes, {}, [](ExtentsView shape) { return ElementCount(shape); });
  return AddErrorContext(
      fmt::format("with input {} of shape {}", QuoteText(inputs[largest - shapes.begin()].name), ToString(*largest)),
      error);
}

// Copies the committed value of each variable tensor that is also an input to the session's own buffer for that input.
// A buffer that the app has bound is never written.
void UpdateVariableInputs(Session::State& state) {
  const std::map<TensorId, VariableTensor>& variable_tensors = state.prepared_graph.variable_tensors;
  if (variable_tensors.empty()) return;
  for (const auto& [port, id] : std::views::zip(state.prepared_graph.inputs, state.runner.graph().inputs)) {
    const auto entry = variable_tensors.find(port.tensor);
    if (entry == variable_tensors.end()) continue;
    const std::optional<TensorView> value = state.context.variables[entry->second.handle]->Read();
    const HostBuffer& block = state.runner.persistent_tensor(id).block;
    if (value && value->bytes() <= block.capacity()) std::copy_n(value->data, value->bytes(), block.data());
  }
}

}  // namespace

thread_local const Session::State* Session::State::current_async_state = nullptr;

Session::State::State(std::shared_ptr<const Compilation> compiled, std::shared_ptr<Variables> shared_variables)
    : compilation(std::move(compiled)),
      prepared_graph(compilation->prepared_graph),
      variables(std::move(shared_variables)),
      budget(compilation->placer->options().limits.memory_bytes),
      context(*compilation->placer, GetVariableHandles(*variables, prepared_graph.variables)),
      runner(compilation->plan, context),
      bindings(prepared_graph, context, runner),
      shapes(prepared_graph.input_rules.GetFixedShapes()) {}

Session::State::~State() {
  if (current_async_state == this) async_thread.detach();
  WaitForPendingRun();
}

Session::State& Session::State::WaitForPendingRun() {
  if (current_async_state == this || !async_thread.joinable()) return *this;
  if (async_thread_generation == GetForkGeneration()) {
    async_thread.join();
  } else {
    std::construct_at(&async_thread);  // The thread does not exist in a forked child, so its handle is invalid.
  }
  return *this;
}

bool Session::State::IsInterruptedByFork() const {
  const int generation = busy_generation;
  return generation != kIdle && generation != GetForkGeneration();
}

Status Session::State::CheckNotInterruptedByFork() const {
  if (!IsInterruptedByFork()) return {};
  return MakeInvalidInputError(
      "another thread was running this session when the process forked. Create a new session in the child.");
}

void Session::State::ReleaseMemory(bool is_running) {
  bindings.ReleaseMemory();
  runner.ReleaseMemory();
  context.ReleaseContexts();
  // A session that shares the variables may be running while this one resizes.
  if (is_running || variables.use_count() == 1) std::ranges::for_each(context.variables, &Variable::ReleaseMemory);
  context.memory_usage.Reset();
}

template <class Operation>
Status Session::State::CallWithinBudget(bool is_running, const Operation& operation) {
  const BusyScope busy(busy_generation);
  const MemoryBudget::Scope budget_scope(budget);
  context.loop_iteration_count = 0;
  Status status = CatchExceptions(operation);
  const bool exceeded_loop_limit = context.loop_iteration_count > context.placer.options().limits.loop_turns;
  if (status.ok() || !IsResourceError(status.error()) || exceeded_loop_limit) return status;
  return CatchExceptions([&]() -> Status {
    ReleaseMemory(is_running);
    return operation();
  });
}

Status Session::State::Resize(std::span<const Extents> new_shapes) {
  TENON_TRY(CheckNotInterruptedByFork());
  if (runner.is_sized() && std::ranges::equal(shapes, new_shapes)) return {};
  TENON_TRY(prepared_graph.input_rules.Check(new_shapes));
  has_run = false;
  const Status resized = CallWithinBudget(/*is_running=*/false, [&] {
    context.RecoverLostDevices();
    return runner.Resize(new_shapes);
  });
  // After a failure, RequireSized restores the previous shapes.
  if (!resized.ok()) return AddInputShapeContext(resized.error(), prepared_graph.inputs, new_shapes);
  if (new_shapes.data() != shapes.data()) shapes.assign(new_shapes.begin(), new_shapes.end());
  return {};
}

Status Session::State::RequireSized() { return runner.is_sized() ? CheckNotInterruptedByFork() : Resize(shapes); }

Result<TensorData> Session::State::GetInput(int input, bool is_for_app) {
  TENON_TRY(RequireSized());
  TensorData tensor{};
  const Status status = CallWithinBudget(/*is_running=*/false, [&]() -> Status {
    if (!runner.is_sized()) TENON_TRY(runner.Resize(shapes));
    TENON_ASSIGN(tensor, bindings.Input(input, is_for_app));
    return {};
  });
  if (status.ok()) return tensor;
  has_run &= runner.is_sized();
  return AddErrorContext("input " + QuoteText(prepared_graph.inputs[input].name), status.error());
}

Status Session::State::SetInput(int input, std::span<const std::byte> bytes, std::shared_ptr<void> owner) {
  TENON_TRY(RequireSized());
  const Port& port = prepared_graph.inputs[input];
  if (const size_t expected = runner.sizes().bytes(runner.graph().inputs[input]); bytes.size() != expected) {
    return MakeInvalidInputError("the value for input {} has {} bytes, but the current shape requires {}",
                                 QuoteText(port.name), bytes.size(), expected);
  }
  // A run writes a variable tensor's new value to the input's own memory.
  const bool is_variable = prepared_graph.variable_tensors.contains(port.tensor);
  if (!is_variable && bindings.TryShareInput(input, bytes, std::move(owner))) return {};
  const Buffer previous = bindings.StopSharingInput(input);  // `bytes` may be in it.
  TENON_ASSIGN(const TensorData tensor, GetInput(input, /*is_for_app=*/false));
  CopyInParallel(*context.threads, bytes, tensor.bytes.data());
  return {};
}

Status Session::State::Run() {
  const FlushDenormals flushed;
  has_run = false;
  TENON_TRY(RequireSized());
  const BusyScope busy(busy_generation);
  bool are_inputs_staged = false;
  bool should_release = context.memory_usage.CountRun();
  const Status status = CallWithinBudget(/*is_running=*/true, [&]() -> Status {
    context.RecoverLostDevices();
    if (std::exchange(should_release, false)) {
      ReleaseMemory(/*is_running=*/true);
      TrimHeap();  // glibc retains freed blocks of up to 32 MiB in its heap.
    }
    if (!runner.is_sized()) TENON_TRY(runner.Resize(shapes));
    TENON_TRY(bindings.BeforeRun(are_inputs_staged));
    are_inputs_staged = true;
    return RunWithFallbacks();
  });
  if (!status.ok()) return AddInputShapeContext(status.error(), prepared_graph.inputs, shapes);
  has_run = true;
  std::ranges::for_each(context.variables, &Variable::Commit);
  UpdateVariableInputs(*this);
  return {};
}

// Each failed attempt is rolled back, so that a run can restart after a partition fails or memory has been released.
Status Session::State::RunWithFallbacks() {
  while (true) {
    context.should_retry = false;
    context.loop_iteration_count = 0;
    Status status = CatchExceptions([&]() -> Status {
      TENON_TRY(runner.Run());
      TENON_TRY(context.cancel_signal.Check());
      return bindings.AfterRun();
    });
    if (status.ok()) return status;
    TENON_TRY(RollBack(status.error()));
    if (!context.should_retry) return status;
  }
}

Status Session::State::RollBack(const Error& cause) {
  std::ranges::for_each(context.variables, &Variable::RollBack);
  return bindings.RollBack(cause);
}

}  // namespace tenon
