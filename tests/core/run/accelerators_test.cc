// Placement, buffer requirements and fallback, against a plugin whose options script its behaviour.
#include <gtest/gtest.h>

#include "tests/support/test_graph.h"

namespace tenon::testing {
namespace {

using Script = std::map<std::string, std::string>;

struct ScriptedSession {
  ScriptedSession(const Model& model, Script script, bool strict = false)
      : session(Open(model, MakeOptions(std::move(script), strict))) {}

  Options MakeOptions(Script script, bool strict) {
    Options options = MakeTestOptions({SCRIPTED_PLUGIN, "reference"});
    options.plugin_options["scripted"] = std::move(script);
    options.strict = strict;
    options.on_event = [this](const Event& event) { events.push_back(event.message); };
    return options;
  }

  std::vector<std::string> events;
  Session session;
};

// Computes |x| - x. The plugin declines ABS, so one partition for NEG and ADD would form a cycle.
Model MakeDiamondModel() {
  TestGraph g;
  const TensorId negated = g.Op("NEG", {g.Input("f32[n,3]")});
  return g.Build({g.Op("ADD", {negated, g.Op("ABS", {negated})})});
}

void ExpectDiamondRuns(Session& session) {
  ValueOrThrow(RunWithInputs(session, {"f32[2,3]{1,-2,3,-4,5,-6}"}));
  ExpectOutputs(session, {"f32[2,3]{0,4,0,8,0,12}"});
  ValueOrThrow(RunWithInputs(session, {"f32[1,3]{-1,2,-3}"}));
  ExpectOutputs(session, {"f32[1,3]{2,0,6}"});
}

int CountCopies(const Session& session) {
  int copies = 0;
  for (const PlanInfo::Partition& partition : session.Plan().partitions) {
    for (const auto* ports : {&partition.inputs, &partition.outputs}) {
      for (const PlanInfo::Port& port : *ports) copies += port.copied ? 1 : 0;
    }
  }
  return copies;
}

TEST(Placement, PartitionsAroundDeclinedNodes) {
  const ScriptedSession run(MakeDiamondModel(), {});
  EXPECT_EQ(FormatPlan(run.session), "scripted resizable NEG | reference resizable ABS | scripted resizable ADD");
  EXPECT_EQ(run.session.Plan().partitions[1].nodes[0].declined.at("scripted"), "not in the script");
}

TEST(Placement, GathersInterleavedNodesIntoFewPartitions) {
  TestGraph g;
  TensorId on_plugin = g.Input("f32[n,3]");
  TensorId on_reference = on_plugin;
  for (int i = 0; i < 2; ++i) {
    on_plugin = g.Op("NEG", {on_plugin});
    on_reference = g.Op("ABS", {on_reference});
  }
  EXPECT_EQ(FormatPlan(ScriptedSession(g.Build({g.Op("ADD", {on_plugin, on_reference})}), {}).session),
            "reference resizable ABS ABS | scripted resizable NEG NEG ADD");
}

TEST(Placement, PlacesGroupAtomically) {
  EXPECT_EQ(FormatPlan(ScriptedSession(MakeDiamondModel(), {{"group", "1"}}).session),
            "reference resizable NEG ABS ADD");
}

TEST(Placement, KeepsExcludedNodesOffPlugins) {
  Options options = MakeTestOptions({SCRIPTED_PLUGIN});
  options.excluded_operators = {"NEG"};
  EXPECT_EQ(FormatPlan(Open(MakeDiamondModel(), options)), "reference resizable NEG ABS | scripted resizable ADD");
  options.excluded_nodes = {2};
  EXPECT_EQ(FormatPlan(Open(MakeDiamondModel(), options)), "reference resizable NEG ABS ADD");
}

TEST(Placement, ReportsMissingPluginByName) {
  EXPECT_TRUE(FailsWith(MakeDiamondModel().Compile(MakeTestOptions({"acme"})), "there is no accelerator 'acme'"));
  EXPECT_TRUE(FailsWith(MakeDiamondModel().Compile(MakeTestOptions({"./libacme.so"})),
                        "cannot find the plugin './libacme.so'"));
}

TEST(Placement, ResizesStaticPartitionOnce) {
  TestGraph g;
  const TensorId static_branch =
      g.Op("FULLY_CONNECTED", {g.Input("f32[1,4]"), g.RandomConstant("f32[3,4]"), kNoTensor});
  Session session = Open(g.Build({g.Op("ADD", {g.Input("f32[n,3]"), static_branch})}), MakeTestOptions({"xnnpack"}));
  for (const char* rows : {"f32[1,3]", "f32[5,3]", "f32[2,3]", "f32[2,3]"})
    ValueOrThrow(RunWithInputs(session, {"f32[1,4]", rows}));

  ASSERT_EQ(FormatPlan(session), "xnnpack static FULLY_CONNECTED | xnnpack resizable ADD");
  const PlanInfo plan = session.Plan();
  EXPECT_EQ(plan.partitions[0].resizes, 1);
  EXPECT_EQ(plan.partitions[0].runs, 4);
  EXPECT_EQ(plan.partitions[1].resizes, 3);
}

TEST(Placement, AcceleratesNodesAfterDataDependentNode) {
  TestGraph g;
  const TensorId chosen = g.Op("WHERE", {g.Input("b[4]")}, {}, "i64");
  ScriptedSession run(g.Build({g.Op("NEG", {g.Op("CAST", {chosen}, {}, "f32")})}), {});
  EXPECT_TRUE(FailsWith(run.session.OutputRequirements(0), "depends on data"));
  ValueOrThrow(RunWithInputs(run.session, {"b[4]{0,1,0,1}"}));
  ExpectOutputs(run.session, {"f32[2,1]{-1,-3}"});
  ValueOrThrow(RunWithInputs(run.session, {"b[4]{0,0,0,0}"}));
  ExpectOutputs(run.session, {"f32[0,1]{}"});
  EXPECT_EQ(FormatPlan(run.session),
            "reference data_dependent WHERE | reference resizable CAST | scripted resizable NEG");
}

TEST(Requirements, InsertCopiesOnlyOnConflict) {
  const std::tuple<const char*, Script, int> cases[] = {
      {"dense host memory", {}, 0},
      {"asynchronous", {{"asynchronous", "1"}}, 0},
      {"a larger alignment, which only the model's own buffers lack", {{"alignment", "1024"}}, 2},
      {"device memory, where NEG's result stays for ADD", {{"memory", "device"}}, 4},
      {"everything", {{"memory", "device"}, {"row_bytes", "32"}, {"alignment", "256"}, {"asynchronous", "1"}}, 4},
      {"padded rows", {{"row_bytes", "32"}}, 4},
  };
  for (const auto& [name, script, copies] : cases) {
    SCOPED_TRACE(name);
    ScriptedSession run(MakeDiamondModel(), script, /*strict=*/true);
    ExpectDiamondRuns(run.session);
    ValueOrThrow(RunWithInputs(run.session, {"f32[5,3]"}));
    EXPECT_EQ(CountCopies(run.session), copies);
  }
}

TEST(Requirements, PreserveBuffersOfPendingAsynchronousPartition) {
  TestGraph g;
  const TensorId x = g.Input("f32[1,2]");
  const TensorId asynchronous = g.Op("NEG", {g.Op("ABS", {x})});
  const TensorId concurrent = g.Op("SQUARE", {g.Op("SQUARE", {g.Op("SQUARE", {x})})});
  Options options = MakeTestOptions({SCRIPTED_PLUGIN});
  options.plugin_options["scripted"] = {{"asynchronous", "1"}};
  options.split_partitions = true;
  Session session = Open(g.Build({g.Op("MUL", {asynchronous, concurrent})}), options);
  ValueOrThrow(RunWithInputs(session, {"f32[1,2]{-1,2}"}));
  ExpectOutputs(session, {"f32[1,2]{-1,-512}"});
}

TEST(Fallback, CompletesCallAndReportsEvent) {
  const std::pair<Script, const char*> cases[] = {
      {{{"fail", "compile"}}, "'scripted' failed to compile NEG (node 0): scripted: compile"},
      {{{"fail", "resize"}}, "failed to resize"},
      {{{"fail", "run"}, {"after", "1"}}, "failed to run ADD (node 2)"},
      {{{"fail", "run"}, {"asynchronous", "1"}}, "failed to run"},
      {{{"fail", "cancelled"}}, "returned TENON_CANCELLED without a cancellation"},
      {{{"fail", "lost"}, {"memory", "device"}}, "scripted: lost"},
      {{{"fail", "upload"}, {"memory", "device"}}, "failed to copy tensors"},
      {{{"fail", "allocate"}, {"memory", "device"}}, "failed to allocate memory"},
      {{{"misreport", "bytes"}}, "it requires 1 bytes, but shape [2,3] needs 24"},
      {{{"alignment", "48"}}, "not a power of two"},
  };
  for (const auto& [script, message] : cases) {
    SCOPED_TRACE(message);
    ScriptedSession run(MakeDiamondModel(), script);
    ExpectDiamondRuns(run.session);
    ASSERT_FALSE(run.events.empty());
    EXPECT_TRUE(run.events[0].contains(message)) << run.events[0];
    EXPECT_FALSE(FormatPlan(run.session).contains("scripted"));
  }
}

TEST(Fallback, AppliesToFailedShapeOnly) {
  ScriptedSession run(MakeDiamondModel(), {{"max_elements", "3"}});
  ValueOrThrow(RunWithInputs(run.session, {"f32[2,3]"}));
  EXPECT_FALSE(FormatPlan(run.session).contains("scripted"));
  ExpectDiamondRuns(run.session);
  EXPECT_TRUE(FormatPlan(run.session).starts_with("scripted"));
}

TEST(Fallback, IsAnErrorWhenStrict) {
  ScriptedSession run(MakeDiamondModel(), {{"max_elements", "3"}}, /*strict=*/true);
  ValueOrThrow(RunWithInputs(run.session, {"f32[1,3]{-1,2,-3}"}));
  EXPECT_TRUE(FailsWith(run.session.Resize({{"in0", {2, 3}}}), "too large"));
  ValueOrThrow(run.session.Run());
  ExpectOutputs(run.session, {"f32[1,3]{2,0,6}"});

  Options unlisted = MakeTestOptions({SCRIPTED_PLUGIN});
  unlisted.strict = true;
  EXPECT_TRUE(
      FailsWith(MakeDiamondModel().Compile(unlisted), "nothing can run ABS (node 1). scripted: not in the script"));
}

TEST(Cancellation, ReachesAPluginAndCausesNoFallback) {
  TestGraph g;
  const Model model = g.Build({g.Op("NEG", {g.Input("f32[1,1]")})});
  for (const bool isolate : {false, true}) {
    Options options = MakeTestOptions({SCRIPTED_PLUGIN});
    options.plugin_options["scripted"] = {{"wait_for_cancel", "1"}};
    options.isolate = isolate;
    options.on_event = [](const Event& event) { ADD_FAILURE() << event.message; };
    Session session = Open(model, options);
    int poll_count = 0;
    EXPECT_TRUE(FailsWith(session.Run([&] { return ++poll_count > 3; }), "the run was cancelled"));
    ValueOrThrow(RunWithInputs(session, {"f32[1,1]{2}"}));
    ExpectOutputs(session, {"f32[1,1]{-2}"});
    EXPECT_EQ(FormatPlan(session), "scripted static NEG");
  }
}

TEST(PluginMemory, CountsAgainstTheLimitUntilReleased) {
  TestGraph g;
  Options options = MakeTestOptions({SCRIPTED_PLUGIN});
  options.plugin_options["scripted"] = {{"host_bytes_per_element", "1000"}};
  options.limits.memory_bytes = 100'000;
  Session session = Open(g.Build({g.Op("NEG", {g.Input("f32[n,1]")})}), options);
  const Status status = RunWithInputs(session, {"f32[101,1]"});
  ASSERT_TRUE(FailsWith(status, "raise the limit memory_bytes"));
  EXPECT_EQ(status.error().code, ErrorCode::kLimitExceeded);
  // The plugin frees its old memory last, so the second shape fits only in a new instance.
  for (const char* input : {"f32[60,1]", "f32[90,1]"}) ValueOrThrow(RunWithInputs(session, {input}));
  EXPECT_EQ(FormatPlan(session), "scripted resizable NEG");
}

TEST(PluginMemory, IsReleasedAfterSustainedSmallShapesOnly) {
  TestGraph g;
  const Model model = g.Build({g.Op("NEG", {g.Input("f32[n,1]")})});
  // The second device allocation fails, so a fallback shows that the arena was released and allocated again.
  ScriptedSession run(model, {{"memory", "device"}, {"fail", "allocate"}, {"after", "1"}});
  for (int index = 0; index < 200; ++index)
    ValueOrThrow(RunWithInputs(run.session, {index % 50 == 0 ? "f32[150000,1]" : "f32[1,1]"}));
  EXPECT_TRUE(run.events.empty());
  for (int index = 0; index < 128; ++index) ValueOrThrow(run.session.Run());
  ASSERT_EQ(run.events.size(), 1);
  EXPECT_TRUE(run.events[0].contains("scripted: allocate"));
}

TEST(Fallback, NeverAdvancesStateTwice) {
  TestGraph g;
  const TensorId handle = g.Op("VAR_HANDLE", {}, {}, "handle");
  TestGraph init;
  init.Ops("ASSIGN_VARIABLE", {init.Op("VAR_HANDLE", {}, {}, "handle"), init.Constant("f32[1,1]{1}")}, {}, {});
  g.Ops("CALL_ONCE", {}, {}, {}, {init.Finish({})});
  const TensorId doubled = g.Op("MUL", {g.Op("READ_VARIABLE", {handle}, {}, "f32[1,1]"), g.Constant("f32[]{2}")});
  g.Ops("ASSIGN_VARIABLE", {handle, doubled}, {}, {});
  ScriptedSession run(g.Build({g.Op("NEG", {g.Op("READ_VARIABLE", {handle}, {}, "f32[1,1]")})}),
                      {{"fail", "run"}, {"after", "1"}});
  for (const char* expected : {"f32[1,1]{-2}", "f32[1,1]{-4}", "f32[1,1]{-8}"}) {
    ValueOrThrow(run.session.Run());
    ExpectOutputs(run.session, {expected});
  }
  EXPECT_EQ(run.events.size(), 1);
}

}  // namespace
}  // namespace tenon::testing
