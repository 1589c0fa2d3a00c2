// Checks that run no graph: the function table, devices, options and query results.
#include <cmath>

#include "core/backend/graph_view.h"
#include "tools/conform/checks/check_context.h"

namespace tenon::conform {
namespace {

void CheckDeviceList(CheckContext& check_context) {
  const auto describe = [&] {
    std::string text;
    for (const DeviceInfo& device : ListDevices(*check_context.setup().table)) {
      if (device.name.empty())
        throw MakeRuleViolation(Rule::kDevices,
                                "list_devices reported a device with no name, or with a struct_size that is too small");
      if (device.kind < 0 || device.kind > TENON_DEVICE_SIMULATED)
        throw MakeRuleViolation(Rule::kDevices, "list_devices reported the invalid device kind {}", device.kind);
      text += fmt::format("[{}; {}; {}; {}]", device.name, device.driver, device.kind, device.flags);
    }
    return text;
  };
  const std::string first = describe();
  const Device device(check_context.setup());
  if (const std::string second = describe(); second != first)
    throw MakeRuleViolation(Rule::kDevices, "list_devices reported {} on the first call, but {} on the second", first,
                            second);
}

void CheckUnknownOptions(CheckContext& check_context) {
  for (const std::string& key : {std::string("no_such_option"), "%s%n" + std::string(900, 'k')}) {
    DeviceSetup setup = check_context.setup();
    setup.options[key] = "1";
    TenonDevice* handle = nullptr;
    const CallResult result = setup.Open(handle);
    if (result.code == TENON_OK) CallWithoutResult("close_device", [&] { setup.table->close_device(handle); });
    if (result.code != TENON_INVALID_INPUT)
      throw MakeRuleViolation(Rule::kOptions, "with the option '{:.20}', {}", key, result.Describe());
  }
}

void CheckUnknownExtensions(CheckContext& check_context) {
  for (const char* name : {"", "example.unknown/1", "tenon.memory/1000", "tenon.fences/1000", "tenon.cache/1000",
                           "tenon.state/1000", "tenon.cost"}) {
    if (check_context.device().FindExtension(name))
      throw MakeRuleViolation(Rule::kExtensions,
                              "find_extension returned a table for the unknown name '{}'; expected NULL", name);
  }
}

void CheckCostExtension(CheckContext& check_context) {
  const TenonCostExtension* cost = check_context.device().cost;
  if (!cost) throw MakeDeclinedOutcome("the device has no cost extension");
  const std::tuple<const char*, double, bool> fields[] = {
      {"operations_per_second", cost->operations_per_second, false},
      {"bytes_per_second", cost->bytes_per_second, false},
      {"transfer_bytes_per_second", cost->transfer_bytes_per_second, true},
      {"seconds_per_node", cost->seconds_per_node, true},
      {"seconds_per_partition", cost->seconds_per_partition, true}};
  for (const auto& [name, value, may_be_zero] : fields) {
    if (!std::isfinite(value) || value < 0 || (value == 0 && !may_be_zero))
      throw MakeRuleViolation(Rule::kCost, "{} is {}; expected a finite {} value", name, value,
                              may_be_zero ? "non-negative" : "positive");
  }
}

// Builds a valid graph, then replaces its operator name with `op`.
std::unique_ptr<PreparedTestGraph> MakeGraphWithOperator(CheckContext& check_context, const char* graph_text,
                                                         const char* op, std::optional<SymbolValues> fixed) {
  GraphSpec spec = check_context.MakeGraphSpec(graph_text, GetEncoding("float32"));
  spec.fixed = fixed;
  auto test_graph = std::make_unique<PreparedTestGraph>(spec);
  test_graph->graph.nodes[0].op = op;
  return test_graph;
}

std::optional<Extents> InferOutputShape(const Device& device, const PreparedTestGraph& single) {
  GuardedConstants constants;
  GuardedArguments arguments("the graph passed to infer", HostMode::kDefault);
  const TenonGraph* graph = arguments.CopyGraph(GraphView(single.graph, single.region).raw(), constants);
  const GuardedPages pages(sizeof(TenonShape), "the shapes passed to infer");
  auto* shape = reinterpret_cast<TenonShape*>(pages.bytes().last(sizeof(TenonShape)).data());
  shape->rank = -1;
  // The operator's signature is unknown to the suite, so any reported error is acceptable.
  if (Call("infer", device.operators->infer, device.handle, graph, shape).code != TENON_OK) return std::nullopt;
  if (shape->rank < 0 || shape->rank > TENON_MAX_RANK ||
      std::any_of(shape->dims, shape->dims + shape->rank, [](int64_t dim) { return dim < 0; })) {
    throw MakeRuleViolation(Rule::kShapeRules,
                            "infer returned an invalid shape for {}: rank {} is out of range, or an extent is negative",
                            single.graph.nodes[0].op, shape->rank);
  }
  return Extents(shape->dims, shape->dims + shape->rank);
}

void CheckShapeRules(CheckContext& check_context) {
  const Device& device = check_context.device();
  if (!device.operators) throw MakeDeclinedOutcome("the device has no operators extension");
  for (const char* name : std::span(device.operators->names, device.operators->name_count)) {
    if (!name || name[0] == '\0')
      throw MakeRuleViolation(Rule::kShapeRules, "the operators extension lists a NULL or empty name");
    for (const char* graph_text : {"ABS x[n,h,w,4]", "ADD x[n,h,w,4] x[n,h,w,4]"}) {
      const std::optional<Extents> first =
          InferOutputShape(device, *MakeGraphWithOperator(check_context, graph_text, name, kDefaultSize));
      InferOutputShape(device, *MakeGraphWithOperator(check_context, graph_text, name, SymbolValues{1, 8, 4}));
      if (InferOutputShape(device, *MakeGraphWithOperator(check_context, graph_text, name, kDefaultSize)) == first)
        continue;
      throw MakeRuleViolation(Rule::kShapeRules, "infer returned different shapes for {} with the same inputs", name);
    }
  }
}

void CheckUnknownOperators(CheckContext& check_context) {
  constexpr std::pair<const char*, const char*> kSimilarNames[] = {
      {"ABS x[n,h]", "ExampleUnknown"},
      {"RELU x[n,h]", "RELU_UNKNOWN"},
      {"ADD x[n,h] x[n,h]", "ADD_UNKNOWN"},
      {"FULLY_CONNECTED x[n,4] w[3,4] b[3]", "FULLY"},
      {"CONV_2D x[n,h,w,4] w[3,1,1,4] b[3] padding=SAME stride_h=1 stride_w=1", "CONV_2D_UNKNOWN"}};
  for (const auto& [graph_text, op] : kSimilarNames) {
    for (const std::optional<SymbolValues> fixed : {std::optional<SymbolValues>(), std::optional(kDefaultSize)}) {
      if (Query(check_context.device(), *MakeGraphWithOperator(check_context, graph_text, op, fixed))[0].accepted)
        throw MakeRuleViolation(Rule::kUnknownOperator, "query accepted the unknown operator {}", op);
    }
  }
}

void CheckRepeatedQuery(CheckContext& check_context, const GraphSpec& spec) {
  const PreparedTestGraph test_graph(spec);
  const std::vector<NodeSupport> first = Query(check_context.device(), test_graph);
  Query(check_context.device(), test_graph, first.size() / 2);
  if (!std::ranges::equal(first, Query(check_context.device(), test_graph), {}, &NodeSupport::accepted,
                          &NodeSupport::accepted)) {
    throw MakeRuleViolation(Rule::kVerdicts, "query returned different verdicts for the same graph");
  }
}

void CheckProcessExit(CheckContext& check_context) {
  check_context.device();
  check_context.RestartInNewProcess();
}

}  // namespace

void AddPluginChecks(Checks& checks) {
  checks.insert(checks.end(),
                {{"plugin/load", Rule::kTable, [](CheckContext& check_context) { check_context.device(); }},
                 {"plugin/devices", Rule::kDevices, CheckDeviceList},
                 {"plugin/options", Rule::kOptions, CheckUnknownOptions},
                 {"plugin/extensions", Rule::kExtensions, CheckUnknownExtensions},
                 {"plugin/cost", Rule::kCost, CheckCostExtension},
                 {"plugin/shape-rules", Rule::kShapeRules, CheckShapeRules},
                 {"plugin/exit", Rule::kReturns, CheckProcessExit},
                 {"query/unknown-operators", Rule::kUnknownOperator, CheckUnknownOperators}});
  AddBehaviorChecks(checks, "query", GetCategoryGroups(), {{"steady", Rule::kVerdicts, CheckRepeatedQuery}});
}

}  // namespace tenon::conform
