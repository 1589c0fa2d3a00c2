// Updates in place: with shared buffers the outputs are unchanged, and the saved regions undo the run.
#include <ranges>

#include "tools/conform/checks/check_context.h"
#include "tools/conform/checks/operators.h"
#include "tools/conform/graphs/chains.h"
#include "tools/conform/harness/region_recorder.h"

namespace tenon::conform {
namespace {

uint64_t CountOverwrittenBytes(const TestVector& test_vector) {
  uint64_t bytes = 0;
  for (const NodeId id : test_vector.region.nodes) {
    const Node& node = test_vector.test_graph().graph.nodes[id];
    if (node.op == "DYNAMIC_UPDATE_SLICE") bytes += test_vector.sizes().bytes(node.inputs[1]);
  }
  return bytes;
}

// Outputs that share one buffer share its saved regions.
void VerifyUndo(const InstanceRunner& runner, const RegionRecorder& recorder, const TestVector& test_vector,
                Rule rule) {
  const std::vector<Requirement>& outputs = runner.requirements().outputs;
  for (size_t output = 0; output < outputs.size(); ++output) {
    const int input = outputs[output].updated_input;
    if (input < 0 || !runner.binding().SharesInputBuffer(output)) continue;
    std::vector<std::byte> restored = runner.binding().GetOutput(test_vector, output);
    for (size_t other = 0; other < outputs.size(); ++other) {
      if (outputs[other].updated_input == input) recorder.Undo(other, restored);
    }
    const TensorView original = test_vector.GetView(test_vector.region.inputs[input]);
    const std::span expected(original.data, original.bytes());
    if (const auto mismatch = std::ranges::mismatch(expected, restored).in1; mismatch != expected.end()) {
      throw MakeRuleViolation(rule, "restoring the saved regions of output {} does not restore byte {} of input {}",
                              output, mismatch - expected.begin(), input);
    }
  }
}

// Returns the number of calls to save_region, or nullopt if no buffer was shared.
std::optional<size_t> RunInPlace(InstanceRunner& runner, const TestVector& test_vector,
                                 size_t failing_call = SIZE_MAX) {
  BufferPlacement placement = runner.next_placement();
  placement.applies_aliases = false;
  placement.applies_updates = true;
  Binding& binding = runner.Bind(test_vector, placement);
  RegionRecorder recorder(runner.context(), binding, test_vector.region.inputs.size(), failing_call);
  const CallResult result = runner.Execute();
  recorder.RequireValidCalls();
  binding.CollectOutputs();
  if (recorder.call_count > failing_call) {
    if (result.code == TENON_OK)
      throw MakeRuleViolation(Rule::kFailedSave, "{} after save_region failed", result.Describe());
    VerifyUndo(runner, recorder, test_vector, Rule::kFailedSave);
    return recorder.call_count;
  }
  result.RequireSuccess();
  binding.Verify(test_vector);
  VerifyUndo(runner, recorder, test_vector, Rule::kSavedRegions);
  if (const uint64_t overwritten_bytes = CountOverwrittenBytes(test_vector); recorder.saved_bytes > overwritten_bytes) {
    throw MakeRuleViolation(Rule::kSavedBytes, "the plugin saved {} bytes, but the nodes overwrite {}",
                            recorder.saved_bytes, overwritten_bytes);
  }
  const bool is_shared = std::ranges::any_of(std::views::iota(size_t{0}, test_vector.region.outputs.size()),
                                             [&](size_t output) { return binding.SharesInputBuffer(output); });
  return is_shared ? std::optional(recorder.call_count) : std::nullopt;
}

// Returns whether any buffer was shared.
bool CheckUpdatesAt(InstanceRunner& runner, const SymbolValues& symbol_values) {
  const TestVector test_vector = runner.partition.MakeTestVector(symbol_values);
  runner.Run(test_vector);
  const std::optional<size_t> call_count = RunInPlace(runner, test_vector);
  if (!call_count) return false;
  if (*call_count > 0) RunInPlace(runner, test_vector, 0);
  if (*call_count > 1) RunInPlace(runner, test_vector, *call_count - 1);
  // New start indices, on an instance that has failed.
  for (int run = 0; run < 3; ++run) RunInPlace(runner, runner.partition.MakeTestVector(symbol_values));
  return true;
}

void CheckUpdates(CheckContext& check_context, const Case& each) {
  if (!check_context.device().state) throw MakeDeclinedOutcome("the device has no state extension");
  GraphSpec spec = check_context.MakeGraphSpec(each);
  std::optional<Partition> partition;
  if (CatchDeclined([&] { partition.emplace(check_context.device(), spec); })) {
    spec.fixed = SymbolValues{1, 5, 7};
    partition.emplace(check_context.device(), spec);
  }
  InstanceRunner runner(*partition);
  bool was_shared = false;
  std::string reason = "the plugin does not update this graph in place";
  for (const SymbolValues& symbol_values : kDefaultSizes)
    reason = CatchDeclined([&] { was_shared |= CheckUpdatesAt(runner, symbol_values); }).value_or(reason);
  if (!was_shared) throw MakeDeclinedOutcome(reason);
}

}  // namespace

void AddStateChecks(Checks& checks) { AddCases(checks, "state", Rule::kInPlace, GetUpdateCases(), CheckUpdates); }

}  // namespace tenon::conform
