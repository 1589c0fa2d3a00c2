// A device that takes fixed shapes only, under a model whose shapes change.
#include <thread>

#include "tests/sdk/support/probe.h"

namespace tenon::testing {
namespace {

using FixedShapes = ProbeTest;

TEST_F(FixedShapes, CachesRecentlyUsedShapes) {
  const struct {
    const char* name;
    int kept_shapes;
    std::vector<int> batches;
    size_t compiles;
  } cases[] = {
      {"two alternating shapes", 8, {1, 4, 1, 4}, 2},
      {"the least recently used is evicted", 2, {1, 2, 3, 1}, 4},
      {"a use renews a shape", 2, {1, 2, 1, 3, 1}, 3},
      {"none is kept but the one in use", 0, {1, 1, 2, 1}, 3},
  };
  for (const auto& row : cases) {
    SCOPED_TRACE(row.name);
    const Probe probe = AddProbe();
    Options options = MakeOptions({probe.path});
    options.kept_shapes = row.kept_shapes;
    Session session = Open(MakeWeightedModel(), options);
    for (const int rows : row.batches) {
      ExpectWeightedRuns(session, rows);
      EXPECT_LE(probe.CountCalls("compile") - probe.CountCalls("destroy_program"), std::max(row.kept_shapes, 1));
    }
    EXPECT_EQ(probe.CountCalls("compile"), row.compiles);
    EXPECT_EQ(probe.CountCalls("run"), row.batches.size());
  }
}

TEST_F(FixedShapes, KeepsEvictedProgramAliveWhileInUse) {
  const Probe probe = AddProbe();
  Options options = MakeOptions({probe.path});
  options.kept_shapes = 1;
  const CompiledModel compiled = ValueOrThrow(MakeWeightedModel().Compile(options));
  Session first = ValueOrThrow(compiled.CreateSession());
  Session second = ValueOrThrow(compiled.CreateSession());
  for (int iteration = 0; iteration < 2; ++iteration) {
    ExpectWeightedRuns(first, 1);
    ExpectWeightedRuns(second, 2);
  }
  EXPECT_EQ(probe.CountCalls("compile"), 2);
  EXPECT_EQ(probe.CountCalls("destroy_program"), 0);
}

TEST_F(FixedShapes, SessionsShareOneCompile) {
  const Probe probe = AddProbe();
  const CompiledModel compiled = ValueOrThrow(MakeWeightedModel().Compile(MakeOptions({probe.path})));
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      Session session = ValueOrThrow(compiled.CreateSession());
      for (const int rows : {1, 4}) ExpectWeightedRuns(session, rows);
    });
  }
  threads.clear();
  EXPECT_EQ(probe.CountCalls("compile"), 2);
}

TEST_F(FixedShapes, CompilesPreparedShapesInAdvance) {
  const Probe probe = AddProbe();
  const CompiledModel compiled = ValueOrThrow(MakeWeightedModel().Compile(MakeOptions({probe.path})));
  EXPECT_EQ(probe.CountCalls("compile"), 0);
  for (const int rows : {1, 4}) ValueOrThrow(compiled.Prepare({{"in0", {rows, 2}}}));
  EXPECT_EQ(probe.CountCalls("compile"), 2);
  Session session = ValueOrThrow(compiled.CreateSession());
  for (const int rows : {4, 1}) ExpectWeightedRuns(session, rows);
  EXPECT_EQ(probe.CountCalls("compile"), 2);
  EXPECT_FALSE(compiled.Prepare({{"in0", {1, 3}}}).ok());
}

TEST_F(FixedShapes, FallsBackForUnsupportedShapeWithoutRecompiling) {
  const Probe probe = AddProbe();
  Options options = MakeOptions({probe.path, "xnnpack"});
  options.plugin_options["probe"] = {{"max_tensor_bytes", "256"}};
  Session session = Open(MakeWeightedModel(), options);
  for (const int rows : {2, 3, 2, 3}) {
    ExpectWeightedRuns(session, rows);
    EXPECT_TRUE(FormatPlan(session).starts_with(rows == 2 ? "probe" : "xnnpack")) << rows;
  }
  EXPECT_TRUE(HasEvent("'in0' would take 384 bytes; the device's limit is 256"));
  EXPECT_EQ(probe.CountCalls("compile"), 2);
}

TEST_F(FixedShapes, CompilesStaticPartitionOnce) {
  TestGraph g;
  const TensorId weights = g.RandomConstant("f32[3,4]");
  const TensorId tower = g.Op("FULLY_CONNECTED", {g.Input("f32[1,4]"), weights, kNoTensor});
  const Model model =
      g.Build({g.Op("ADD", {g.Op("FULLY_CONNECTED", {g.Input("f32[n,4]"), weights, kNoTensor}), tower})});
  const Probe probe = AddProbe();
  Session session = Open(model, MakeOptions({probe.path}));
  Session reference = Open(model);
  EXPECT_EQ(probe.CountCalls("compile"), 1);
  for (const char* rows : {"f32[1,4]", "f32[5,4]", "f32[0,4]"}) {
    for (Session* each : {&session, &reference}) ValueOrThrow(RunWithInputs(*each, {"f32[1,4]", rows}));
    ExpectSameOutputs(session, reference);
  }
  EXPECT_EQ(FormatPlan(session), "probe static FULLY_CONNECTED | probe resizable FULLY_CONNECTED ADD");
  EXPECT_EQ(probe.CountCalls("compile"), 4);
}

TEST_F(FixedShapes, OffersDataDependentShapesOnlyWithCompileInRun) {
  TestGraph g;
  const TensorId chosen = g.Op("CAST", {g.Op("WHERE", {g.Input("b[4]")}, {}, "i64")}, {}, "f32");
  const Model model = g.Build({g.Op("ADD", {chosen, chosen})});
  for (const bool compile_in_run : {false, true}) {
    const Probe probe = AddProbe();
    Options options = MakeOptions({probe.path});
    options.compile_in_run = compile_in_run;
    Session session = Open(model, options);
    ValueOrThrow(RunWithInputs(session, {"b[4]{0,1,0,1}"}));
    ExpectOutputs(session, {"f32[2,1]{2,6}"});
    EXPECT_EQ(probe.CountCalls("run"), compile_in_run ? 1 : 0);
  }
}

}  // namespace
}  // namespace tenon::testing
