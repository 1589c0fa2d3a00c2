// State with a plugin that fails or has device memory, and the addresses of state that core owns.
// tests/python/test_state.py has the rest.
#include <gtest/gtest.h>

#include <algorithm>
#include <utility>

#include "tests/support/test_graph.h"

namespace tenon::testing {
namespace {

constexpr size_t kCacheRows = 256;
constexpr size_t kCacheBytes = kCacheRows * 4 * sizeof(float);

// Each run writes one row of a cache.
class CacheSession {
 public:
  explicit CacheSession(std::map<std::string, std::string> script, bool strict = false)
      : buffer_(ValueOrThrow(Buffer::Allocate({.bytes = kCacheBytes}))),
        session_(Open(MakeModel(), MakeOptions(script, strict))) {
    // The plugin's device handles are host addresses.
    if (script["memory"] == "device") std::tie(buffer_.accelerator, buffer_.memory_kind) = std::pair("scripted", 1);
    ValueOrThrow(session_.BindInput(0, buffer_));
    ValueOrThrow(session_.BindOutput(0, buffer_));
  }

  Status IncrementRow(int32_t row) {
    ValueOrThrow(session_.Input(1)).As<int32_t>()[0] = row;
    ValueOrThrow(session_.Input(2)).As<float>()[0] = GetCache()[4 * row] + 1;
    return session_.Run();
  }

  std::span<float> GetCache() const { return {static_cast<float*>(buffer_.data), kCacheRows * 4}; }
  // Expects `values` at the start of the first rows, and zeros elsewhere.
  void ExpectRows(const std::vector<float>& values) const {
    std::vector<float> expected(kCacheRows * 4);
    for (size_t row = 0; row < values.size(); ++row) expected[4 * row] = values[row];
    EXPECT_TRUE(std::ranges::equal(GetCache(), expected));
  }
  Session& session() { return session_; }

 private:
  static Model MakeModel() {
    TestGraph g;
    const TensorId cache = g.Input("f32[256,4]");
    const TensorId start = g.Input("i32[2]");
    return g.Build({g.Op("DYNAMIC_UPDATE_SLICE", {cache, g.Input("f32[1,4]"), start})});
  }

  static Options MakeOptions(const std::map<std::string, std::string>& script, bool strict) {
    Options options = MakeTestOptions({SCRIPTED_PLUGIN, "reference"});
    options.plugin_options["scripted"] = script;
    options.strict = strict;
    options.on_event = [](const Event&) {};
    return options;
  }

  Buffer buffer_;
  Session session_;
};

TEST(BoundState, SurvivesFailureAndFallback) {
  for (const char* memory : {"host", "device"}) {
    for (const char* updates : {"in_place", "copies"}) {
      for (const bool strict : {true, false}) {
        SCOPED_TRACE(std::string(memory) + " " + updates + (strict ? " strict" : ""));
        CacheSession cache({{"memory", memory}, {"updates", updates}, {"fail", "run"}, {"after", "2"}}, strict);
        ValueOrThrow(cache.IncrementRow(0));
        ValueOrThrow(cache.IncrementRow(1));
        cache.ExpectRows({1, 1});
        EXPECT_EQ(cache.IncrementRow(1).ok(), !strict);
        cache.ExpectRows({1, strict ? 1.0F : 2.0F});
        EXPECT_EQ(FormatPlan(cache.session()).starts_with("reference"), !strict);
      }
    }
  }
}

TEST(BoundState, StaysInDeviceMemory) {
  CacheSession cache({{"memory", "device"}, {"updates", "in_place"}, {"max_transfer_bytes", "16"}}, /*strict=*/true);
  for (const int32_t row : {0, 2, 0}) ValueOrThrow(cache.IncrementRow(row));
  cache.ExpectRows({2, 0, 1});
}

TEST(BoundState, ReportsLossOfOnlyCopy) {
  CacheSession cache({{"memory", "device"}, {"updates", "in_place"}, {"fail", "lost"}, {"after", "1"}});
  ValueOrThrow(cache.IncrementRow(0));
  for (int run = 0; run < 2; ++run) {
    const Status status = cache.IncrementRow(1);
    ASSERT_TRUE(FailsWith(status, "its only copy was in the memory of 'scripted'"));
    EXPECT_EQ(status.error().code, ErrorCode::kDeviceLost);
  }
  ValueOrThrow(cache.session().BindInput(0, {}));
  ValueOrThrow(cache.session().BindOutput(0, {}));
  ValueOrThrow(cache.session().Run());
}

TEST(BoundState, SurvivesLossOfDeviceWithHostCopy) {
  CacheSession cache({{"updates", "in_place"}, {"fail", "lost"}, {"after", "1"}});
  for (const int32_t row : {0, 1, 1}) ValueOrThrow(cache.IncrementRow(row));
  cache.ExpectRows({1, 2});
}

TEST(BoundState, IsUnchangedIfDeviceCannotSaveRegion) {
  CacheSession cache({{"memory", "device"}, {"updates", "in_place"}, {"fail", "copy"}, {"after", "1"}},
                     /*strict=*/true);
  ValueOrThrow(cache.IncrementRow(0));
  EXPECT_TRUE(FailsWith(cache.IncrementRow(1), "scripted: copy"));
  cache.ExpectRows({1});
}

// Its custom operator "Probe" counts how often its input's address changes.
struct MoveCounter {
  Options MakeOptions(const char* accelerator) {
    Options options = MakeTestOptions({accelerator});
    const auto run = [this](std::span<const CustomOperator::Input> inputs, auto outputs, auto) {
      std::ranges::fill(outputs[0].data, std::byte{});
      move_count += std::exchange(address, inputs[0].data.data()) != inputs[0].data.data();
      return Status();
    };
    options.custom_operators = {{"Probe", [](auto...) { return CustomOperator::Shapes{{1}}; }, run}};
    return options;
  }

  const std::byte* address = nullptr;
  int move_count = 0;
};

TensorId AddUpdate(TestGraph& g, TensorId state, bool appends) {
  if (appends) return g.Op("CONCATENATION", {state, g.Constant("f32[1]{1}")});
  return g.Op("DYNAMIC_UPDATE_SLICE", {state, g.Constant("f32[1]{1}"), g.Constant("i32[1]{1}")});
}

// An append doubles the capacity, so 200 of them move the state at most 9 times.
TEST(OwnedState, VariableKeepsItsAddress) {
  for (const char* accelerator : {"reference", "xnnpack"}) {
    for (const bool appends : {false, true}) {
      TestGraph init;
      init.Ops("ASSIGN_VARIABLE", {init.Op("VAR_HANDLE", {}, {}, "handle"), init.Constant("f32[2]{0,0}")}, {}, {});
      TestGraph g;
      g.Ops("CALL_ONCE", {}, {}, {}, {init.Finish({})});
      const TensorId handle = g.Op("VAR_HANDLE", {}, {}, "handle");
      const auto read = [&] { return g.Op("READ_VARIABLE", {handle}, {}, "f32[2]"); };
      const TensorId old_value = read();
      const TensorId old_probe = g.Op("Probe", {old_value});
      g.Ops("ASSIGN_VARIABLE", {handle, AddUpdate(g, read(), appends)}, {}, {});
      MoveCounter counter;
      Session session = Open(g.Build({old_probe, g.Op("Probe", {read()})}), counter.MakeOptions(accelerator));
      for (int run = 0; run < 200; ++run) ValueOrThrow(session.Run());
      EXPECT_LE(counter.move_count, appends ? 9 : 1) << accelerator;
      EXPECT_GE(counter.move_count, 1);
    }
  }
}

TEST(OwnedState, LoopCarriedValueKeepsItsAddress) {
  for (const char* accelerator : {"reference", "xnnpack"}) {
    for (const bool appends : {false, true}) {
      const auto add_parameters = [](TestGraph& g) {
        return std::vector{g.Input("i32[]"), g.Input("f32[n]"), g.Input("f32[m]")};
      };
      TestGraph condition;
      const TensorId should_continue =
          condition.Op("NOT_EQUAL", {add_parameters(condition)[0], condition.Constant("i32[]{0}")}, {}, "b");
      TestGraph body;
      const std::vector<TensorId> carried = add_parameters(body);
      const TensorId updated = AddUpdate(body, carried[1], appends);
      const std::vector next = {body.Op("SUB", {carried[0], body.Constant("i32[]{1}")}), updated,
                                body.Op("Probe", {updated})};
      TestGraph g;
      const auto results = g.Ops("WHILE", add_parameters(g), {}, {"i32", "f32", "f32"},
                                 {condition.Finish({should_continue}), body.Finish(next)});
      MoveCounter counter;
      Session session = Open(g.Build({results[1], results[2]}), counter.MakeOptions(accelerator));
      ValueOrThrow(RunWithInputs(session, {"i32[]{200}", "f32[2]{0,0}", "f32[1]{0}"}));
      EXPECT_LE(counter.move_count, appends ? 9 : 1) << accelerator;
      EXPECT_GE(counter.move_count, 1);
    }
  }
}

}  // namespace
}  // namespace tenon::testing
