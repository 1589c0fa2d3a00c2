// Single-operator checks: every variant and encoding, at small, unaligned and large sizes.
#include "tools/conform/checks/operators.h"

#include "tools/conform/checks/check_context.h"

namespace tenon::conform {
namespace {

constexpr int kRandomCaseCount = 12;

void RunStatic(const Device& device, GraphSpec spec, const SymbolValues& symbol_values) {
  spec.fixed = symbol_values;
  const Partition partition(device, spec);
  InstanceRunner(partition).RunAt(symbol_values);
}

// Builds a separate static graph if the device accepts only static graphs.
void RunLarge(const Device& device, const GraphSpec& spec, int64_t element_count, std::string_view symbols,
              int64_t max_extent) {
  GraphSpec resizable = spec;
  resizable.fixed.reset();
  const SymbolValues symbol_values =
      FindSizeForElementCount(PreparedTestGraph(resizable), element_count, symbols, max_extent);
  if (spec.fixed) return RunStatic(device, spec, symbol_values);
  const Partition partition(device, spec);
  InstanceRunner(partition).RunAt(symbol_values);
}

void CheckLargeSize(CheckContext& check_context, const Case& each) {
  const GraphSpec spec = check_context.MakeGraphSpec(each);
  RunAtSizes(check_context.device(), spec, std::array{FindSizeForElementCount(PreparedTestGraph(spec), 20'000)});
}

// Vectorized and tiled kernels have separate code paths for the remainder.
void CheckRemainders(CheckContext& check_context, const Case& each) {
  const std::string symbols = ListSymbols(each.graph_text);
  std::vector<SymbolValues> size_sequence;
  for (const char symbol : symbols) {
    const auto add = [&](int64_t extent) {
      size_sequence.emplace_back().*SymbolValues::GetMemberPointer(symbol) = extent;
    };
    for (int64_t extent = 1; extent <= (symbol == symbols.back() ? 17 : 9); ++extent) add(extent);
    for (const int64_t extent : {23, 32, 33}) add(extent);
    if (symbol == symbols.back()) std::ranges::for_each(std::array{31, 63, 64, 65, 128, 129, 257}, add);
  }
  if (size_sequence.empty()) throw MakeDeclinedOutcome("the graph has no resizable dimension");
  RunAtSizes(check_context.device(), check_context.MakeGraphSpec(each), size_sequence);
}

void CheckLongAxes(CheckContext& check_context, const GraphSpec& spec) {
  const std::string symbols = ListSymbols(spec.graph_text);
  std::optional<std::string> unsupported_reason = "the graph has no resizable dimension";
  for (const char symbol : symbols) {
    const int64_t element_count = symbol == symbols.back() ? 350'000 : 20'000;
    const auto reason =
        CatchDeclined([&] { RunLarge(check_context.device(), spec, element_count, {&symbol, 1}, 66'001); });
    if (unsupported_reason) unsupported_reason = reason;
  }
  if (unsupported_reason) throw MakeDeclinedOutcome(*unsupported_reason);
}

// Over 2^20 elements, and mostly over 2^16 rows.
void CheckHugeSize(CheckContext& check_context, const GraphSpec& spec) {
  RunLarge(check_context.device(), spec, 1'400'000, "nhw", 1 << 30);
}

// Only the last index is out of range.
void CheckInvalidIndex(CheckContext& check_context, const Case& each) {
  const Partition partition(check_context.device(), check_context.MakeGraphSpec(each));
  const std::vector<Tensor>& tensors = partition.test_graph->graph.tensors;
  const TensorId id =
      *std::ranges::find_if(partition.region.inputs, [&](TensorId input) { return !IsReal(tensors[input]); });
  InstanceRunner runner(partition);
  for (const int64_t index : {int64_t{5}, int64_t{-9}, int64_t{1} << (BitsOf(tensors[id].type) / 2)}) {
    TestVector test_vector = partition.MakeTestVector(kDefaultSize);
    std::vector<int64_t> indices(test_vector.GetView(id).count());
    indices.back() = index;
    test_vector.Replace(id, StoreIntegers(tensors[id].type, indices).span());
    runner.Bind(test_vector, BufferPlacement());
    if (const CallResult result = runner.Execute(); result.code != TENON_INVALID_INPUT) {
      throw MakeRuleViolation(Rule::kInvalidData, "with the index {}, where 0 to 4 are valid, {}", index,
                              result.Describe());
    }
    runner.RunAt(kDefaultSize);
  }
}

void AddPrecisionCheck(Checks& checks, const Case& each, const char* name, Precision precision) {
  checks.push_back({fmt::format("precision/{}/{}/{}", name, each.op, each.variant), Rule::kPrecision,
                    [=, &each](CheckContext& check_context) {
                      GraphSpec spec = check_context.MakeGraphSpec(each);
                      spec.is_low_precision = precision == Precision::kReduced;
                      const Device& device =
                          check_context.GetOrOpenDevice(name, [&](DeviceSetup& setup) { setup.precision = precision; });
                      RunAtSizes(device, spec, std::array{kDefaultSize, SymbolValues{1, 16, 20}});
                    }});
}

void AddRandomOperatorChecks(Checks& checks) {
  std::map<std::string, int> counts;
  for (const Row& row : GetRandomizedRows()) {
    for (const std::string_view encoding : Split(row.encodings, ' ')) {
      const std::string group = fmt::format("drawn/{}/{}", row.name, encoding);
      for (int draw = 0; draw < kRandomCaseCount; ++draw) {
        checks.push_back({fmt::format("{}/{}", group, ++counts[group]), Rule::kValues,
                          [&row, encoding](CheckContext& check_context) {
                            const GraphSpec spec = check_context.MakeGraphSpec(
                                ResolveChoicesRandomly(row.graph_text, check_context.random), GetEncoding(encoding));
                            RunAtSizes(
                                check_context.device(), spec,
                                std::array{MakeRandomSize(check_context.random), MakeRandomSize(check_context.random)});
                          }});
      }
    }
  }
}

}  // namespace

void RunAtSizes(const Device& device, const GraphSpec& spec, std::span<const SymbolValues> size_sequence) {
  std::optional<Partition> partition;
  if (!spec.fixed) CatchDeclined([&] { partition.emplace(device, spec); });
  if (partition) {
    InstanceRunner runner(*partition);
    return RunSeries(runner, size_sequence);
  }
  RunStatic(device, spec, size_sequence[0]);
  for (const SymbolValues& symbol_values : size_sequence.subspan(1))
    CatchDeclined([&] { RunStatic(device, spec, symbol_values); });
}

void AddCases(Checks& checks, const char* area, Rule rule, std::span<const Case> cases,
              void (*check)(CheckContext&, const Case&), bool (*is_selected)(const Case&)) {
  for (const Case& each : cases) {
    if (is_selected && !is_selected(each)) continue;
    checks.push_back({fmt::format("{}/{}/{}/{}", area, each.op, each.encoding->name, each.variant), rule,
                      [&each, check](CheckContext& check_context) { check(check_context, each); }});
  }
}

void CheckDefaultSizes(CheckContext& check_context, const Case& each) {
  RunAtSizes(check_context.device(), check_context.MakeGraphSpec(each), kDefaultSizes);
}

void CheckStaticGraph(CheckContext& check_context, const Case& each) {
  RunStatic(check_context.device(), check_context.MakeGraphSpec(each), MakeRandomSize(check_context.random));
}

void AddOperatorChecks(Checks& checks) {
  static const std::vector<Case> kIndexed = ExpandRows(GetInvalidIndexRows());
  AddCases(checks, "op", Rule::kValues, GetOperatorCases(), CheckDefaultSizes);
  AddCases(checks, "static", Rule::kValues, GetOperatorCases(), CheckStaticGraph, IsRepresentative);
  const auto is_first_variant = [](const Case& each) { return each.is_first_variant; };
  AddCases(checks, "tails", Rule::kValues, GetOperatorCases(), CheckRemainders, is_first_variant);
  AddCases(checks, "large", Rule::kValues, GetOperatorCases(), CheckLargeSize, is_first_variant);
  AddCases(checks, "invalid", Rule::kInvalidData, kIndexed, CheckInvalidIndex);
  AddRandomOperatorChecks(checks);
  AddBehaviorChecks(checks, "size", GetCaseGroups(), {{"long", Rule::kValues, CheckLongAxes}});
  for (const std::span<const CaseGroup> groups : {GetOperatorGroups(), GetCategoryGroups()})
    AddBehaviorChecks(checks, "size", groups, {{"huge", Rule::kValues, CheckHugeSize}});
  for (const Case& each : GetOperatorCases()) {
    if (!each.is_first_variant || each.encoding->name != "float32") continue;
    AddPrecisionCheck(checks, each, "exact", Precision::kExact);
    AddPrecisionCheck(checks, each, "reduced", Precision::kReduced);
  }
}

}  // namespace tenon::conform
