#include <gtest/gtest.h>

#include "tests/support/test_graph.h"

namespace tenon::testing {
namespace {

using LoopBodyBuilder = std::vector<TensorId> (*)(TestGraph& body, TensorId a, TensorId b);

// A WHILE loop that carries two float vectors through the body. Its first input is the iteration count.
Model MakeLoopModel(LoopBodyBuilder build_body) {
  const auto parameters = [](TestGraph& g) {
    return std::vector{g.Input("i32[]"), g.Input("f32[n]"), g.Input("f32[m]")};
  };
  TestGraph condition;
  const TensorId should_continue =
      condition.Op("NOT_EQUAL", {parameters(condition)[0], condition.Constant("i32[]{0}")}, {}, "b");
  TestGraph body;
  const std::vector<TensorId> carried = parameters(body);
  std::vector<TensorId> next = build_body(body, carried[1], carried[2]);
  next.insert(next.begin(), body.Op("SUB", {carried[0], body.Constant("i32[]{1}")}));
  TestGraph g;
  const auto results = g.Ops("WHILE", parameters(g), {}, {"i32", "f32", "f32"},
                             {condition.Finish({should_continue}), body.Finish(next)});
  return g.Build({results[1], results[2]});
}

TEST(While, CarriesValuesBetweenIterations) {
  struct Case {
    const char* name;
    LoopBodyBuilder build_body;
    const char* iteration_count;
    const char* a;
    const char* b;
  };
  const Case cases[] = {
      {"zero iterations", [](TestGraph& g, TensorId a, TensorId b) { return std::vector{g.Op("NEG", {a}), b}; }, "0",
       "f32[2]{1,2}", "f32[1]{3}"},
      {"one grows",
       [](TestGraph& g, TensorId a, TensorId b) {
         return std::vector{g.Op("CONCATENATION", {a, b}), g.Op("NEG", {b})};
       },
       "3", "f32[5]{1,2,3,-3,3}", "f32[1]{-3}"},
      {"they swap", [](TestGraph&, TensorId a, TensorId b) { return std::vector{b, a}; }, "3", "f32[1]{3}",
       "f32[2]{1,2}"},
      {"one takes the other's old value",
       [](TestGraph& g, TensorId a, TensorId b) { return std::vector{g.Op("ADD", {a, b}), a}; }, "3", "f32[2]{9,12}",
       "f32[2]{5,7}"},
      {"both take one result",
       [](TestGraph& g, TensorId a, TensorId b) {
         const TensorId sum = g.Op("ADD", {a, b});
         return std::vector{sum, sum};
       },
       "3", "f32[2]{16,20}", "f32[2]{16,20}"},
      {"one becomes a constant, one changes rank",
       [](TestGraph& g, TensorId, TensorId b) {
         return std::vector{g.Constant("f32[1]{7}"), g.Op("EXPAND_DIMS", {b, g.Constant("i32[]{0}")})};
       },
       "2", "f32[1]{7}", "f32[1,1,1]{3}"},
  };
  for (const Case& row : cases) {
    SCOPED_TRACE(row.name);
    Session session = Open(MakeLoopModel(row.build_body), MakeTestOptions({"xnnpack"}));
    for (int repeat = 0; repeat < 2; ++repeat) {
      ValueOrThrow(
          RunWithInputs(session, {std::string("i32[]{") + row.iteration_count + "}", "f32[2]{1,2}", "f32[1]{3}"}));
      ExpectOutputs(session, {row.a, row.b});
    }
  }
}

std::vector<TensorId> AddNegation(TestGraph& g, TensorId a, TensorId b) { return {g.Op("NEG", {a}), b}; }

TEST(While, IsSizedAtResizeAndAcceleratedWithInvariantShapes) {
  Session session = Open(MakeLoopModel(AddNegation), MakeTestOptions({"xnnpack"}));
  ValueOrThrow(session.Resize({{"in1", {5}}, {"in2", {1}}}));
  EXPECT_EQ(ValueOrThrow(session.OutputRequirements(0)).bytes, 20);
  EXPECT_TRUE(FormatPlan(session).contains("xnnpack resizable NEG"));
}

TEST(While, StopsAtIterationLimit) {
  Options options = MakeTestOptions({"reference"});
  options.limits.loop_turns = 100;
  Session session = Open(MakeLoopModel(AddNegation), options);
  EXPECT_TRUE(FailsWith(RunWithInputs(session, {"i32[]{-1}", "f32[1]", "f32[1]"}), "Raise the limit loop_turns"));
  ValueOrThrow(RunWithInputs(session, {"i32[]{100}", "f32[1]", "f32[1]"}));
}

TEST(While, CanBeCancelled) {
  Session session = Open(MakeLoopModel(AddNegation));
  ValueOrThrow(RunWithInputs(session, {"i32[]{1}", "f32[1]", "f32[1]"}));
  ValueOrThrow(session.Input(0)).As<int32_t>()[0] = -1;
  session.RunAsync();
  session.Cancel();
  EXPECT_EQ(session.Wait().error().code, ErrorCode::kCancelled);
  ValueOrThrow(RunWithInputs(session, {"i32[]{1}", "f32[1]{2}", "f32[1]"}));
  ExpectOutputs(session, {"f32[1]{-2}"});
}

TEST(If, ReturnsShapeOfSelectedBranch) {
  TestGraph doubled;
  const TensorId twice = doubled.Input("f32[1]");
  TestGraph same;
  TestGraph g;
  const std::vector branches = {doubled.Finish({doubled.Op("CONCATENATION", {twice, twice})}),
                                same.Finish({same.Input("f32[1]")})};
  Session session =
      Open(g.Build({g.Op("NEG", {g.Ops("IF", {g.Input("b[]"), g.Input("f32[n]")}, {}, {"f32"}, branches)[0]})}));
  ValueOrThrow(RunWithInputs(session, {"b[]{1}", "f32[2]{1,2}"}));
  ExpectOutputs(session, {"f32[4]{-1,-2,-1,-2}"});
  ValueOrThrow(RunWithInputs(session, {"b[]{0}", "f32[2]{1,2}"}));
  ExpectOutputs(session, {"f32[2]{-1,-2}"});
}

TEST(If, RejectsNestingOverLimit) {
  TestGraph leaf;
  std::shared_ptr<const Graph> inner = leaf.Finish({leaf.Input("b[]")});
  TestGraph g;
  for (int depth = 0; depth < 30; ++depth) {
    g = {};
    const TensorId flag = g.Input("b[]");
    inner = g.Finish(g.Ops("IF", {flag, flag}, {}, {"b"}, {inner, inner}));
  }
  const Model model = g.Build(inner->outputs);
  EXPECT_TRUE(FailsWith(model.Inspect({.limits = {.subgraph_depth = 8}}), "Raise the limit subgraph_depth"));
  EXPECT_TRUE(FailsWith(model.Inspect({.limits = {.nodes = 1000}}), "Raise the limit nodes"));
}

// Appends its input to a variable, then gathers from that.
Model MakeGrowingVariableModel() {
  TestGraph init;
  init.Ops("ASSIGN_VARIABLE", {init.Op("VAR_HANDLE", {}, {}, "handle"), init.Constant("f32[1]{0}")}, {}, {});
  TestGraph g;
  g.Ops("CALL_ONCE", {}, {}, {}, {init.Finish({})});
  const TensorId handle = g.Op("VAR_HANDLE", {}, {}, "handle");
  const TensorId grown = g.Op("CONCATENATION", {g.Op("READ_VARIABLE", {handle}, {}, "f32[1]"), g.Input("f32[1]")});
  g.Ops("ASSIGN_VARIABLE", {handle, grown}, {}, {});
  const TensorId all = g.Op("READ_VARIABLE", {handle}, {}, "f32[1]");
  return g.Build({all, g.Op("GATHER", {all, g.Input("i32[]")})});
}

TEST(Variables, GrowAndChangeOnlyWhenARunSucceeds) {
  Session session = Open(MakeGrowingVariableModel());
  ValueOrThrow(RunWithInputs(session, {"f32[1]{5}", "i32[]{0}"}));
  EXPECT_TRUE(FailsWith(RunWithInputs(session, {"f32[1]{6}", "i32[]{9}"}), "GATHER"));
  ValueOrThrow(RunWithInputs(session, {"f32[1]{7}", "i32[]{0}"}));
  ExpectOutputs(session, {"f32[3]{0,5,7}"});
  session.ResetVariables();
  ValueOrThrow(session.Run());
  ExpectOutputs(session, {"f32[2]{0,7}"});
}

TEST(Variables, ReadValueIsUnaffectedByLaterAssignments) {
  TestGraph init;
  init.Ops("ASSIGN_VARIABLE", {init.Op("VAR_HANDLE", {}, {}, "handle"), init.Constant("f32[1]{1}")}, {}, {});
  TestGraph g;
  g.Ops("CALL_ONCE", {}, {}, {}, {init.Finish({})});
  const TensorId handle = g.Op("VAR_HANDLE", {}, {}, "handle");
  std::vector<TensorId> seen;
  for (int iteration = 0; iteration < 3; ++iteration) {
    seen.push_back(g.Op("READ_VARIABLE", {handle}, {}, "f32[1]"));
    g.Ops("ASSIGN_VARIABLE", {handle, g.Op("ADD", {seen.back(), seen.back()})}, {}, {});
  }
  Session session = Open(g.Build({g.Op("CONCATENATION", seen)}));
  for (const char* expected : {"f32[3]{1,2,4}", "f32[3]{8,16,32}", "f32[3]{64,128,256}"}) {
    ValueOrThrow(session.Run());
    ExpectOutputs(session, {expected});
  }
}

TEST(Variables, AreSharedOnlyOnRequest) {
  const CompiledModel compiled = ValueOrThrow(MakeGrowingVariableModel().Compile(MakeTestOptions({"reference"})));
  Session first = ValueOrThrow(compiled.CreateSession());
  Session sharing = ValueOrThrow(compiled.CreateSession(first));
  Session independent = ValueOrThrow(compiled.CreateSession());
  for (Session* session : {&first, &sharing, &independent})
    ValueOrThrow(RunWithInputs(*session, {"f32[1]{5}", "i32[]{0}"}));
  ExpectOutputs(sharing, {"f32[3]{0,5,5}"});
  ExpectOutputs(independent, {"f32[2]{0,5}"});
}

TEST(Variables, VariableTensorCarriesRecurrentState) {
  TestGraph g;
  const TensorId state = g.graph.AddTensor({.name = "state", .is_variable = true, .stored_shape = {1, 1}});
  const TensorId one = g.Constant("f32[1,1]{1}");
  Session session = Open(g.Build({g.Op("RNN", {g.Input("f32[1,1]"), one, one, g.Constant("f32[1]{0}"), state})}));
  for (const char* total : {"f32[1,1]{2}", "f32[1,1]{4}"}) {
    ValueOrThrow(RunWithInputs(session, {"f32[1,1]{2}"}));
    ExpectOutputs(session, {total});
  }
  session.ResetVariables();
  ValueOrThrow(session.Run());
  ExpectOutputs(session, {"f32[1,1]{2}"});
}

}  // namespace
}  // namespace tenon::testing
