// Work in flight. A LaunchBlocker blocks the device, so these tests see the order of events and time nothing.
#include <thread>

#include "tests/plugins/opencl/app.h"
#include "tests/plugins/opencl/driver_spy.h"
#include "tests/plugins/opencl/models.h"

namespace tenon::testing {
namespace {

// Runs on the CPU, and passes its input on.
CustomOperator MakeCallbackOperator(const std::function<void()>& visit) {
  using Inputs = std::span<const CustomOperator::Input>;
  return {.name = "Visit",
          .infer = [](Inputs inputs, std::string_view) -> Result<CustomOperator::Shapes> {
            return CustomOperator::Shapes{{inputs[0].shape.begin(), inputs[0].shape.end()}};
          },
          .run =
              [visit](Inputs inputs, std::span<const CustomOperator::Output> outputs, std::string_view) {
                visit();
                std::ranges::copy(inputs[0].data, outputs[0].data.begin());
                return Status();
              }};
}

TEST(Overlap, CpuRunsWhileDeviceIsBusy) {
  // The CPU's branch has the longer critical path, so the partitioner puts it first.
  TestGraph g;
  const TensorId x = g.Input("f32[n]");
  const TensorId cpu_output = g.Op("ABS", {g.Op("Visit", {g.Op("ABS", {x})}, {}, "f32[1]")});
  const Model model = g.Build({cpu_output, g.Op("FLOOR", {g.Op("SIGN", {x})})});

  std::optional<LaunchBlocker> blocker;
  Options options = MakeTestOptions({"xnnpack", "opencl"});
  options.custom_operators = {MakeCallbackOperator([&] {
    blocker->WaitForBlockedLaunch();
    EXPECT_TRUE(blocker->Release()) << "the device's partition had to finish first";
  })};
  Session session = Open(model, options);
  blocker.emplace();
  ValueOrThrow(RunWithInputs(session, {"f32[2]{-2,3}"}));
  ExpectOutputs(session, {"f32[2]{2,3}", "f32[2]{-1,1}"});
  EXPECT_EQ(FormatAccelerators(session), "opencl xnnpack reference xnnpack");
}

TEST(Overlap, StopsWhileEachOperatorIsTimed) {
  TestGraph g;
  const TensorId x = g.Input("f32[n]");
  Options options = MakeTestOptions({"opencl"});
  options.split_partitions = true;
  Session session = Open(g.Build({g.Op("ABS", {x}), g.Op("NEG", {x})}), options);
  session.SetTiming(true);
  ValueOrThrow(RunWithInputs(session, {"f32[2]{-2,3}"}));
  ExpectOutputs(session, {"f32[2]{2,3}", "f32[2]{2,-3}"});
  const PlanInfo plan = session.Plan();
  EXPECT_LE(plan.partitions.at(0).timings.at(0).second, plan.partitions.at(1).timings.at(0).first);
}

TEST(WorkInFlight, IsWaitedFor) {
  using Action = void (*)(std::optional<Session>&);
  const std::pair<const char*, Action> cases[] = {
      {"by Wait", [](auto& session) { ValueOrThrow(session->Wait()); }},
      {"by a resize", [](auto& session) { ValueOrThrow(session->Resize({{"in0", {5000}}})); }},
      {"by a change of buffer", [](auto& session) { ValueOrThrow(session->BindOutput(0, {})); }},
      {"by destruction", [](auto& session) { session.reset(); }},
  };
  const App app;
  const CompiledModel compiled = ValueOrThrow(MakeDoublerModel().Compile(app.options()));
  for (const auto& [name, action] : cases) {
    SCOPED_TRACE(name);
    std::optional<Session> session = ValueOrThrow(compiled.CreateSession());
    const Buffer output = app.Upload(std::vector<float>(2));
    ValueOrThrow(session->Resize({{"in0", {2}}}));
    ValueOrThrow(session->BindInput(0, app.Upload(std::vector<float>{1, 2})));
    ValueOrThrow(session->BindOutput(0, output));

    LaunchBlocker blocker;
    std::atomic<bool> is_done = false;
    session->RunAsync([&](const Status& status) { is_done = status.ok(); });
    blocker.WaitForBlockedLaunch();
    EXPECT_FALSE(is_done);
    const std::jthread releaser([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(30));  // Gives a call that does not wait time to show it.
      blocker.Release();
    });
    action(session);
    EXPECT_TRUE(blocker.is_released());
    EXPECT_TRUE(is_done);
    EXPECT_EQ(app.Download(output), std::vector<float>({3, 5}));
  }
}

TEST(WorkInFlight, ReportsOutOfRangeIndexAndRecovers) {
  TestGraph g;
  Session session =
      Open(g.Build({g.Op("GATHER", {g.Constant("f32[3]{5,6,7}"), g.Input("i32[n]")})}), MakeTestOptions({"opencl"}));
  for (const char* indices : {"i32[2]{0,3}", "i32[1]{-1}"}) {
    EXPECT_TRUE(FailsWith(RunWithInputs(session, {indices}), "'in0' has an index out of range"));
  }
  ValueOrThrow(RunWithInputs(session, {"i32[2]{2,0}"}));
  ExpectOutputs(session, {"f32[2]{7,5}"});
  EXPECT_EQ(FormatAccelerators(session), "opencl");
}

TEST(WorkInFlight, FallsBackWhenDeviceIsLost) {
  const Model model = MakeSegmenterModel();
  Session session = Open(model, MakeTestOptions({"opencl", "xnnpack"}));
  FailNextLaunch(CL_DEVICE_NOT_AVAILABLE);
  for (const int side : {8, 5}) {
    ExpectMatchesReference(session, model, FormatImageShape(side, side));
    EXPECT_EQ(FormatAccelerators(session), "xnnpack");
  }
}

TEST(WorkInFlight, IsBoundedSoThatCancelStopsALongRun) {
  constexpr int kLayerCount = 400;
  TestGraph g;
  TensorId x = g.Input("f32[n,1024]");
  const TensorId weights = g.RandomConstant("f32[1024,1024]");
  for (int layer = 0; layer < kLayerCount; ++layer) x = g.Op("FULLY_CONNECTED", {x, weights, kNoTensor});
  const App app;
  Session session = Open(g.Build({x}), app.options());
  ValueOrThrow(session.Resize({{"in0", {1024, 1024}}}));
  ValueOrThrow(session.BindInput(0, app.Upload(std::vector<float>(size_t{1024} * 1024))));

  const DriverCalls calls = CountDriverCalls([&] {
    LaunchBlocker blocker;
    session.RunAsync();
    blocker.WaitForBlockedLaunch();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));  // Time for unbounded enqueuing to finish.
    session.Cancel();
    blocker.Release();
    const Status status = session.Wait();
    ASSERT_FALSE(status.ok());
    EXPECT_EQ(status.error().code, ErrorCode::kCancelled);
  });
  EXPECT_LT(calls.launches, kLayerCount / 2);
}

}  // namespace
}  // namespace tenon::testing
