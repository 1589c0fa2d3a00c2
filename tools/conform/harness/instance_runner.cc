#include "tools/conform/harness/instance_runner.h"

#include <set>

#include "core/backend/update_path.h"
#include "core/plugin/requirements.h"
#include "tools/conform/harness/progress_state.h"

namespace tenon::conform {
namespace {

// Retries with a new program and instance, to detect wrong values caused by state from earlier runs.
CheckOutcome DiagnoseFailure(CheckOutcome outcome, const Partition& partition, const TestVector& test_vector,
                             const BufferPlacement& placement) {
  const bool concerns_values = !outcome.rule || outcome.rule == Rule::kAllWritten;
  if (outcome.kind != Outcome::kFailed || !concerns_values) return outcome;
  try {
    InstanceRunner(partition, nullptr, std::make_shared<const Program>(partition, test_vector))
        .Run(test_vector, placement);
  } catch (const CheckOutcome&) {
    return outcome;
  }
  return MakeRuleViolation(Rule::kResize, "{}. A new program and instance give correct results at this size.",
                           outcome.detail);
}

}  // namespace

Fence::~Fence() {
  TenonMessage ignored;
  if (handle_) CallWithoutResult("wait", [&] { device_.fences->wait(*handle_, &ignored); });
}

CallResult Fence::Wait() { return Call("wait", device_.fences->wait, *std::exchange(handle_, {})); }

Instance::Instance(std::shared_ptr<const Program> shared_program, const Context& context)
    : program(std::move(shared_program)), device_(context.device) {
  Call("create_instance", device_.table.create_instance, program->handle, context.handle, &handle_)
      .RequireSuccessOrDecline();
}

Instance::~Instance() {
  CallWithoutResult("destroy_instance", [&] { device_.table.destroy_instance(handle_); });
}

Requirements Instance::Resize(const ReferenceEvaluation& evaluation) {
  const Region& region = program->partition.region;
  AbiRequirements exchange;
  const TenonRequirements& offer = *exchange.Offer(region, evaluation.sizes());
  GuardedArguments graph_arguments("the graph passed to resize", device_.setup.host_mode);
  GuardedArguments arguments("the requirements", device_.setup.host_mode);
  std::vector<std::pair<TenonRequirement*, TenonRequirement*>> copies;
  const auto copy_requirement = [&](TenonRequirement* original) {
    return copies.emplace_back(arguments.CopyStruct(*original), original).first;
  };
  TenonRequirements* requirements_copy = arguments.CopyStruct(TenonRequirements{
      .inputs = arguments.CopyList(region.inputs.size(), [&](size_t i) { return copy_requirement(offer.inputs[i]); }),
      .outputs =
          arguments.CopyList(region.outputs.size(), [&](size_t i) { return copy_requirement(offer.outputs[i]); }),
      .scratch = copy_requirement(offer.scratch)});
  Call("resize", device_.table.resize, handle_, program->partition.CopyGraph(graph_arguments, &evaluation),
       requirements_copy)
      .RequireSuccessOrDecline();
  for (const auto& [copy, original] : copies) *original = *copy;

  Requirements requirements;
  requirements.Reset(region, evaluation.sizes());
  const Status valid = exchange.Accept(region, evaluation.sizes(), device_.memory != nullptr, requirements);
  if (!valid.ok()) throw MakeRuleViolation(Rule::kValidRequirements, "{}", valid.error().message);
  if (device_.state) QueryUpdatedInputs(evaluation.sizes(), requirements);
  return requirements;
}

void Instance::QueryUpdatedInputs(const GraphSizes& sizes, Requirements& requirements) const {
  std::vector<UpdatePath> paths;
  for (uint32_t output = 0; output < requirements.outputs.size(); ++output) {
    int32_t input = -1;
    CallWithoutResult("get_updated_input", [&] { input = device_.state->get_updated_input(handle_, output); });
    if (input == -1) continue;
    if (paths.empty()) paths = FindUpdatePaths(sizes.graph(), program->partition.region);
    if (input < 0 || input != paths[output].input) {
      throw MakeRuleViolation(Rule::kUpdatedInput, "get_updated_input returned {} for output {}; expected -1{}", input,
                              output, paths[output].input < 0 ? "" : fmt::format(" or {}", paths[output].input));
    }
    Requirement& requirement = requirements.outputs[output];
    if (paths[output].AllowsInPlace(input, sizes) &&
        (device_.state->copy ||
         std::ranges::count(requirement.kinds, TENON_MEMORY_HOST) == std::ssize(requirement.kinds)))
      requirement.updated_input = input;
  }
}

CallResult Instance::Run(const Binding& binding, bool prefers_fence) {
  if (prefers_fence && device_.fences) {
    std::optional<Fence> fence;
    const CallResult submitted = Submit(binding, fence);
    return fence ? fence->Wait() : submitted;
  }
  GuardedArguments arguments("the TenonIo passed to run", device_.setup.host_mode);
  return Call("run", device_.table.run, handle_, binding.CopyIo(arguments));
}

CallResult Instance::Submit(const Binding& binding, std::optional<Fence>& fence) {
  GuardedArguments arguments("the TenonIo passed to submit", device_.setup.host_mode);
  TenonFence* handle = nullptr;
  CallResult result = Call("submit", device_.fences->submit, handle_, binding.CopyIo(arguments), &handle);
  if (result.code == TENON_OK) fence.emplace(device_, handle);
  return result;
}

InstanceRunner::InstanceRunner(const Partition& partition, const Context* context,
                               std::shared_ptr<const Program> program)
    : partition(partition),
      context_(context ? *context : own_context_.emplace(partition.device)),
      fixed_program_(std::move(program)),
      iteration_(partition.test_graph->spec.seed >> 8) {}

const Requirements& InstanceRunner::Resize(const ReferenceEvaluation& evaluation) {
  SharedProgressState::GetCurrent().RecordShapes(evaluation.description());
  size_key_.reset();
  std::shared_ptr<const Program> program = fixed_program_ ? fixed_program_ : partition.GetOrCompileProgram(evaluation);
  if (!instance_ || instance_->program != program) instance_.emplace(std::move(program), context_);
  requirements_ = instance_->Resize(evaluation);
  size_key_ = partition.ComputeSizeKey(evaluation);
  return requirements_;
}

Binding& InstanceRunner::Bind(const TestVector& test_vector, const BufferPlacement& placement) {
  if (size_key_ != partition.ComputeSizeKey(test_vector)) Resize(test_vector);
  if (!placement.reuses_buffers || !binding_ || !binding_->TryReuse(requirements_)) {
    binding_ = std::make_unique<Binding>(context_, requirements_, placement);
  }
  binding_->Fill(test_vector);
  return *binding_;
}

CallResult InstanceRunner::Execute() { return instance_->Run(*binding_, /*prefers_fence=*/++iteration_ % 3 != 0); }

void InstanceRunner::Run(const TestVector& test_vector, const std::optional<BufferPlacement>& placement) {
  Binding& binding = Bind(test_vector, placement.value_or(next_placement()));
  Execute().RequireSuccess();
  binding.CollectOutputs();
  binding.Verify(test_vector);
}

void InstanceRunner::RunAt(const SymbolValues& symbol_values, const std::optional<BufferPlacement>& placement) {
  Run(partition.MakeTestVector(symbol_values), placement);
}

void InstanceRunner::DestroyInstance() {
  instance_.reset();
  size_key_.reset();
}

void RunSeries(InstanceRunner& runner, std::span<const SymbolValues> size_sequence, size_t min_count,
               const std::optional<BufferPlacement>& fixed_placement) {
  std::set<std::vector<int64_t>> completed_sizes;
  const auto run_at = [&](const SymbolValues& symbol_values) {
    const TestVector test_vector = runner.partition.MakeTestVector(symbol_values);
    const BufferPlacement placement = fixed_placement.value_or(runner.next_placement());
    try {
      runner.Run(test_vector, placement);
    } catch (const CheckOutcome& outcome) {
      if (outcome.kind == Outcome::kDeclined &&
          completed_sizes.contains(runner.partition.ComputeSizeKey(test_vector))) {
        throw MakeRuleViolation(Rule::kDeclinedResize, "the plugin declined a size that it had run earlier: {}",
                                outcome.detail);
      }
      if (completed_sizes.empty()) throw;
      throw DiagnoseFailure(outcome, runner.partition, test_vector, placement);
    }
    completed_sizes.insert(runner.partition.ComputeSizeKey(test_vector));
  };
  std::string reason = "the graph has too few distinct sizes";
  for (const SymbolValues& symbol_values : size_sequence)
    reason = CatchDeclined([&] { run_at(symbol_values); }).value_or(reason);
  if (completed_sizes.size() < min_count) throw MakeDeclinedOutcome(reason);
}

}  // namespace tenon::conform
