// Small models that request excessive memory or time.
#include <fmt/core.h>

#include <algorithm>

#include "tests/reliability/support/resource_limited_test.h"
#include "tests/support/test_graph.h"

namespace tenon::testing {
namespace {

using Limit = ResourceLimitedTest;
using Body = std::shared_ptr<const Graph>;

TensorId AddDoubling(TestGraph& g, TensorId x) { return g.Op("CONCATENATION", {x, x}); }
TensorId AddFill(TestGraph& g, TensorId size, const char* one = "f32[]{1}") {
  return g.Op("FILL", {size, g.Constant(one)}, {}, std::string(one, 3));
}

// A WHILE loop that applies `build_body` to one vector until its first element is negative.
TensorId AddLoop(TestGraph& g, TensorId x, const std::function<TensorId(TestGraph&, TensorId)>& build_body) {
  TestGraph condition;
  const TensorId first = condition.Op("GATHER", {condition.Input("f32[n]"), condition.Constant("i32[]{0}")});
  const TensorId should_continue = condition.Op("GREATER_EQUAL", {first, condition.Constant("f32[]{0}")}, {}, "b");
  TestGraph body;
  const TensorId next = build_body(body, body.Input("f32[n]"));
  return g.Ops("WHILE", {x}, {}, {"f32"}, {condition.Finish({should_continue}), body.Finish({next})})[0];
}

// Each iteration starts the inner loop from a fixed size, so inference processes each body twice.
TensorId AddNestedLoops(TestGraph& g, TensorId x, int depth) {
  return AddLoop(g, x, [=](TestGraph& body, TensorId) {
    const TensorId start = body.Constant("f32[1]{0}");
    return AddDoubling(body, depth == 0 ? start : AddNestedLoops(body, start, depth - 1));
  });
}

// Each level calls the one below twice.
TensorId AddNestedCalls(TestGraph& g, TensorId x, int depth, const std::string& name) {
  Body inner;
  for (int level = 0; level < depth; ++level) {
    TestGraph body;
    TensorId y = body.Input("f32[n]");
    for (int call = 0; inner && call < 2; ++call) y = body.Ops("STABLEHLO_COMPOSITE", {y}, {}, {""}, {inner})[0];
    y = body.Op("ABS", {body.Op("NEG", {y})});
    body.graph.tensors[y - 1].name = name;
    inner = body.Finish({y});
  }
  return g.Ops("STABLEHLO_COMPOSITE", {x}, {}, {""}, {inner})[0];
}

struct ResourceExhaustionCase {
  const char* name;
  std::vector<TensorId> (*build)(TestGraph& g, TensorId x);  // `x` is f32[n], and has the value {1}.
  const char* limit;
};

std::vector<TensorId> GenerateTensors(const std::function<TensorId()>& make) {
  std::vector<TensorId> tensors(1000);
  std::ranges::generate(tensors, make);
  return tensors;
}

// 16 MiB of 32-bit elements, which is a quarter of the limit.
TensorId AddLargeTensor(TestGraph& g, TensorId x) { return g.Op("TILE", {x, g.Constant("i32[1]{4194304}")}); }

const ResourceExhaustionCase kCases[] = {
    {"one huge tensor",
     [](TestGraph& g, TensorId) { return std::vector{AddFill(g, g.Constant("i32[2]{65536,65536}"))}; }, "memory_bytes"},
    {"many outputs", [](TestGraph& g, TensorId x) { return GenerateTensors([&] { return AddLargeTensor(g, x); }); },
     "memory_bytes"},
    {"many tensors at once",
     [](TestGraph& g, TensorId x) {
       // Each has another operand, or they would be merged.
       return std::vector{g.Op("ADD_N", GenerateTensors([&] { return AddLargeTensor(g, x = g.Op("SIN", {x})); }))};
     },
     "memory_bytes"},
    {"many tensors that follow from sizes",
     [](TestGraph& g, TensorId x) {
       return GenerateTensors([&] { return AddLargeTensor(g, g.Op("SHAPE", {x}, {}, "i32")); });
     },
     "memory_bytes"},
    {"many variables",
     [](TestGraph& g, TensorId x) {
       const TensorId value = AddLargeTensor(g, x);
       for (int i = 0; i < 1000; ++i) {
         g.Ops("ASSIGN_VARIABLE", {g.Op("VAR_HANDLE", {}, {{"shared_name", std::to_string(i)}}, "handle"), value}, {},
               {});
       }
       return std::vector{x};
     },
     "memory_bytes"},
    {"a constant that doubles",
     [](TestGraph& g, TensorId) {
       TensorId constant = g.Constant("i8[1]{1}");
       for (int i = 0; i < 30; ++i) constant = AddDoubling(g, constant);
       return std::vector{constant};
     },
     "memory_bytes"},
    {"a loop that doubles a tensor", [](TestGraph& g, TensorId x) { return std::vector{AddLoop(g, x, AddDoubling)}; },
     "memory_bytes"},
    {"an infinite loop",
     [](TestGraph& g, TensorId x) {
       return std::vector{AddLoop(g, x, [](TestGraph& body, TensorId y) { return body.Op("ABS", {y}); })};
     },
     "loop_turns"},
    {"calls that double", [](TestGraph& g, TensorId x) { return std::vector{AddNestedCalls(g, x, 30, "t")}; }, "nodes"},
    {"calls that copy a long name",
     [](TestGraph& g, TensorId x) { return std::vector{AddNestedCalls(g, x, 12, std::string(1 << 20, 't'))}; },
     "nodes"},
    {"deep calls", [](TestGraph& g, TensorId x) { return std::vector{AddNestedCalls(g, x, 40, "t")}; },
     "subgraph_depth"},
    {"loops whose shapes are slow to converge",
     [](TestGraph& g, TensorId x) { return std::vector{AddNestedLoops(g, x, 28)}; }, "nodes"},
};

Status CompileAndRun(const Model& model, const Options& options) {
  const Result<CompiledModel> compiled = model.Compile(options);
  Result<Session> session = compiled.ok() ? compiled->CreateSession() : compiled.error();
  return session.ok() ? RunWithInputs(*session, {"f32[1]{1}"}) : session.error();
}

TEST_F(Limit, RejectsResourceExhaustingModelAndNamesLimit) {
  Options options = MakeTestOptions({"xnnpack"});
  options.limits = {.memory_bytes = 64 << 20, .nodes = 30'000, .loop_turns = 1000};
  for (const ResourceExhaustionCase& row : kCases) {
    SCOPED_TRACE(row.name);
    TestGraph g;
    const Status status = CompileAndRun(g.Build(row.build(g, g.Input("f32[n]"))), options);
    ASSERT_TRUE(FailsWith(status, std::string("the limit ") + row.limit));
    EXPECT_EQ(status.error().code, ErrorCode::kLimitExceeded);
  }
}

TEST_F(Limit, ExcludesTakenOutputs) {
  TestGraph g;
  Options options = MakeTestOptions({"reference"});
  options.limits.memory_bytes = 64 << 20;
  Session session = Open(g.Build({AddLargeTensor(g, g.Input("f32[1]"))}), options);
  std::vector<TensorData> taken;
  while (taken.size() < 6) {
    ValueOrThrow(session.Run());
    taken.push_back(ValueOrThrow(session.TakeOutput(0)));
  }
  EXPECT_NE(taken[0].bytes.data(), taken[5].bytes.data());
}

TEST_F(Limit, SessionRecoversFromSystemOutOfMemory) {
  TestGraph g;
  const Model model =
      g.Build({g.Op("ABS", {g.Op("NEG", {g.Op("TILE", {g.Input("f32[n]"), g.Constant("i32[1]{1024}")})})})});
  for (const char* accelerator : {"reference", "xnnpack"}) {
    Session session = Open(model, MakeTestOptions({accelerator}));
    const Status status = RunWithInputs(session, {fmt::format("f32[{}]", kMemoryLimit / 1024)});
    ASSERT_TRUE(FailsWith(status, "input 'in0'"));
    EXPECT_EQ(status.error().code, ErrorCode::kOutOfMemory);
    ValueOrThrow(RunWithInputs(session, {"f32[1]{-2}"}));
    EXPECT_EQ(ValueOrThrow(session.Output(0)).As<float>().back(), 2);
  }
}

}  // namespace
}  // namespace tenon::testing
