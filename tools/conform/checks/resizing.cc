// Checks that resize one instance through a sequence of sizes.
#include "tools/conform/checks/check_context.h"
#include "tools/conform/checks/operators.h"
#include "tools/conform/harness/resource_usage.h"

namespace tenon::conform {
namespace {

constexpr SymbolValues kLargeSize = {3, 12, 17};

void RunResizeSequence(CheckContext& check_context, const GraphSpec& spec,
                       std::initializer_list<SymbolValues> size_sequence,
                       const std::optional<BufferPlacement>& placement = {}) {
  const Partition partition(check_context.device(), spec);
  InstanceRunner runner(partition);
  RunSeries(runner, size_sequence, 2, placement);
}

void CheckGrowingSizes(CheckContext& check_context, const GraphSpec& spec) {
  RunResizeSequence(check_context, spec, {{1, 1, 1}, kSmallSize, kDefaultSize, kLargeSize});
}
void CheckShrinkingSizes(CheckContext& check_context, const GraphSpec& spec) {
  RunResizeSequence(check_context, spec, {kLargeSize, kDefaultSize, kSmallSize, {1, 1, 1}});
}
void CheckRevisitedSize(CheckContext& check_context, const GraphSpec& spec) {
  RunResizeSequence(check_context, spec, {kDefaultSize, kLargeSize, kDefaultSize, kSmallSize, kDefaultSize});
}

// The same number of elements each time, or all but one extent the same.
void CheckSimilarShapes(CheckContext& check_context, const GraphSpec& spec) {
  RunResizeSequence(check_context, spec, {{2, 3, 4}, {2, 4, 3}, {4, 2, 3}, {3, 2, 3}, {3, 5, 3}, {3, 5, 6}, {3, 6, 6}});
}

// The host's buffers often keep their addresses across a resize.
void CheckResizeInPlace(CheckContext& check_context, const GraphSpec& spec) {
  RunResizeSequence(check_context, spec, {kLargeSize, kSmallSize, kDefaultSize, kLargeSize},
                    BufferPlacement{.reuses_buffers = true});
}

// Uses more sizes than a small shape cache holds, then repeats the first ones.
void CheckRandomResizes(CheckContext& check_context, const GraphSpec& spec) {
  std::vector<SymbolValues> size_sequence(70);
  for (size_t i = 0; i < size_sequence.size(); ++i)
    size_sequence[i] = i < 60 ? MakeRandomSize(check_context.random) : size_sequence[i - 60];
  const Partition partition(check_context.device(), spec);
  InstanceRunner runner(partition);
  RunSeries(runner, size_sequence, 2);
}

void CheckResizeWithoutRun(CheckContext& check_context, const GraphSpec& spec) {
  const Partition partition(check_context.device(), spec);
  InstanceRunner runner(partition);
  for (const auto& [skipped, used] :
       {std::pair{kSmallSize, kDefaultSize}, {kLargeSize, kDefaultSize}, {kDefaultSize, kDefaultSize}}) {
    CatchDeclined([&, &symbol_values = skipped] { runner.Resize(partition.MakeTestVector(symbol_values)); });
    runner.RunAt(used);
  }
}

void CheckEmptyTensors(CheckContext& check_context, const GraphSpec& spec) {
  const Partition partition(check_context.device(), spec);
  InstanceRunner runner(partition);
  std::optional<std::string> unsupported_reason = "the graph has no resizable dimension";
  for (const char symbol : spec.fixed ? "" : ListSymbols(spec.graph_text)) {
    SymbolValues symbol_values = kDefaultSize;
    symbol_values.*SymbolValues::GetMemberPointer(symbol) = 0;
    const auto reason = CatchDeclined([&] { runner.RunAt(symbol_values); });
    if (unsupported_reason) unsupported_reason = reason;
    runner.RunAt(kDefaultSize);
  }
  if (unsupported_reason) throw MakeDeclinedOutcome(*unsupported_reason);
}

// Scratch is excluded, because a plugin may keep it at its peak size.
void CheckFreshRequirements(CheckContext& check_context, const GraphSpec& spec) {
  if (spec.fixed) throw MakeDeclinedOutcome("the graph has no resizable dimension");
  const Partition partition(check_context.device(), spec);
  InstanceRunner used(partition);
  for (const SymbolValues& symbol_values : {kDefaultSize, kLargeSize, kSmallSize}) {
    const TestVector test_vector = partition.MakeTestVector(symbol_values);
    const Requirements fresh = InstanceRunner(partition).Resize(test_vector);
    const Requirements& after_resize = used.Resize(test_vector);
    for (const auto side : {&Requirements::inputs, &Requirements::outputs}) {
      for (size_t i = 0; i < (fresh.*side).size(); ++i) {
        const Requirement& expected = (fresh.*side)[i];
        const Requirement& actual = (after_resize.*side)[i];
        if (actual.bytes == expected.bytes && actual.strides == expected.strides) continue;
        throw MakeRuleViolation(
            Rule::kFreshRequirements,
            "{} {} requires {} bytes with strides {}, but {} bytes with strides {} on a new instance",
            side == &Requirements::inputs ? "input" : "output", i, actual.bytes, ToString(actual.strides),
            expected.bytes, ToString(expected.strides));
      }
    }
  }
}

// Resizes to 2^31 elements without running. The plugin must decline, or report valid requirements.
void CheckRecoveryAfterDecline(CheckContext& check_context, const GraphSpec& spec) {
  if (spec.fixed) throw MakeDeclinedOutcome("the graph has no resizable dimension");
  check_context.RequireMemoryLimit();
  const Partition partition(check_context.device(), spec);
  InstanceRunner runner(partition);
  runner.RunAt(kDefaultSize);
  const ReferenceEvaluation huge(*partition.test_graph,
                                 FindSizeForElementCount(*partition.test_graph, int64_t{1} << 31), std::nullopt);
  if (!huge.sized().ok()) throw MakeDeclinedOutcome(huge.sized().error().message);
  CatchDeclined([&] {
    const ScopedMemoryLimit memory_limit;
    runner.Resize(huge);
  });
  if (const auto reason = CatchDeclined([&] { runner.RunAt(kDefaultSize); })) {
    throw MakeRuleViolation(Rule::kDeclinedResize, "the plugin declined a size that it had run earlier: {}", *reason);
  }
  RunSeries(runner, std::array{kDefaultSize, kSmallSize});
}

void CheckBroadcastChanges(CheckContext& check_context, const Case& each) {
  RunResizeSequence(check_context, check_context.MakeGraphSpec(each),
                    {kDefaultSize,
                     {2, 5, 7, "N"},
                     {2, 5, 7, "H"},
                     {2, 5, 7, "W"},
                     kDefaultSize,
                     {2, 5, 7, "NHW"},
                     {3, 4, 16, "HW"},
                     {3, 4, 16}});
}

// Some of these change an operand and no shape.
void CheckOperandChanges(CheckContext& check_context, const Case& each) {
  RunResizeSequence(check_context, check_context.MakeGraphSpec(each),
                    {{2, 3, 4}, {3, 2, 4}, {1, 2, 4}, {1, 4, 2}, {1, 4, 5}, {1, 3, 5}, {2, 3, 4}});
}

}  // namespace

void AddResizeChecks(Checks& checks) {
  AddBehaviorChecks(checks, "resize", GetCaseGroups(),
                    {{"grow", Rule::kResize, CheckGrowingSizes},
                     {"shrink", Rule::kResize, CheckShrinkingSizes},
                     {"return", Rule::kResize, CheckRevisitedSize},
                     {"reshape", Rule::kResize, CheckSimilarShapes},
                     {"in-place", Rule::kResize, CheckResizeInPlace},
                     {"without-running", Rule::kResize, CheckResizeWithoutRun},
                     {"empty", Rule::kEmpty, CheckEmptyTensors},
                     {"requirements", Rule::kFreshRequirements, CheckFreshRequirements},
                     {"refused", Rule::kDeclinedResize, CheckRecoveryAfterDecline}});
  AddBehaviorChecks(checks, "resize", GetCategoryGroups(), {{"wander", Rule::kResize, CheckRandomResizes}});
  for (const std::span<const Case> cases : GetAllCases()) {
    AddCases(
        checks, "empty", Rule::kEmpty, cases,
        [](CheckContext& check_context, const Case& each) {
          CheckEmptyTensors(check_context, check_context.MakeGraphSpec(each));
        },
        IsRepresentative);
    AddCases(checks, "broadcast", Rule::kResize, cases, CheckBroadcastChanges,
             [](const Case& each) { return CanBroadcast(each.graph_text); });
    AddCases(checks, "operands", Rule::kResize, cases, CheckOperandChanges,
             [](const Case& each) { return HasDynamicShapeOperand(each.graph_text); });
  }
}

}  // namespace tenon::conform
