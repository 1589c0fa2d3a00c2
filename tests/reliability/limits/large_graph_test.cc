// Graphs large enough that any quadratic step would exceed the fixture's CPU limit. TENON_TEST_NODES sets their size.
#include "tests/reliability/support/iteration_count.h"
#include "tests/reliability/support/resource_limited_test.h"
#include "tests/support/test_graph.h"

namespace tenon::testing {
namespace {

struct GraphPattern {
  const char* name;
  // Adds a few nodes after `last`, and returns the next. The graph's first input is tensor 0. All hold zeros.
  TensorId (*extend)(TestGraph& g, TensorId last);
};

const GraphPattern kGraphPatterns[] = {
    {"OnePartition", [](TestGraph& g, TensorId last) { return g.Op("TANH", {last}); }},
    {"ManyPartitions",
     [](TestGraph& g, TensorId last) { return g.Op("TANH", {g.Op("CUMSUM", {last, g.Constant("i32[]{0}")})}); }},
    {"ManyReaders", [](TestGraph& g, TensorId last) { return g.Op("ADD", {last, g.Op("SIGN", {0})}); }},
    {"ManyInputs", [](TestGraph& g, TensorId last) { return g.Op("ADD", {last, g.Input("f32[1]")}); }},
    {"ManyOutputs",
     [](TestGraph& g, TensorId last) {
       return g.graph.outputs.emplace_back(g.Op("TANH", {g.Op("RESHAPE", {last, g.Constant("i32[1]{-1}")})}));
     }},
    {"ManyInputsAndOutputs",
     [](TestGraph& g, TensorId last) { return g.graph.outputs.emplace_back(g.Op("ADD", {last, g.Input("f32[1]")})); }},
    {"ShapeArithmetic",
     [](TestGraph& g, TensorId last) {
       return g.Op("ADD", {last, g.Op("FILL", {g.Op("SHAPE", {last}, {}, "i32"), g.Constant("f32[]{0}")}, {}, "f32")});
     }},
    {"ManyStages",
     [](TestGraph& g, TensorId last) {
       const TensorId distinct = g.Ops("UNIQUE", {last}, {}, {"f32", "i32"})[0];
       return g.Op("ADD", {g.Op("ZEROS_LIKE", {0}), distinct});
     }},
};

class LargeGraph : public ResourceLimitedTest, public ::testing::WithParamInterface<GraphPattern> {};

TEST_P(LargeGraph, CompilesResizesAndRuns) {
  const size_t nodes = GetIterationCount("TENON_TEST_NODES", 60'000);
  TestGraph g;
  TensorId last = g.Input("f32[n]");
  while (g.graph.nodes.size() < nodes) last = GetParam().extend(g, last);
  g.graph.outputs.insert(g.graph.outputs.begin(), last);
  Session session = Open(g.Build(g.graph.outputs), MakeTestOptions({"xnnpack"}));
  for (const int64_t size : {5, 3}) {
    ValueOrThrow(session.Resize(NamedShapes{{"in0", {size}}}));
    ValueOrThrow(session.Run());
  }
  ExpectOutputs(session, {"f32[3]{0,0,0}"});
}

INSTANTIATE_TEST_SUITE_P(, LargeGraph, ::testing::ValuesIn(kGraphPatterns),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace tenon::testing
