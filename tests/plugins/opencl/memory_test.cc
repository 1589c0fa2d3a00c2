// What is copied, an app's own buffers, and what happens when the device's memory runs out.
#include "tests/plugins/opencl/app.h"
#include "tests/plugins/opencl/driver_spy.h"
#include "tests/plugins/opencl/models.h"

namespace tenon::testing {
namespace {

using Floats = std::vector<float>;

size_t SumCopiedBytes(const DriverCalls& calls) { return calls.uploaded + calls.downloaded + calls.copied_on_device; }

TEST(Copies, AreOfBoundaryTensorsOnly) {
  for (const bool split : {false, true}) {
    SCOPED_TRACE(split ? "a partition for each node" : "one partition");
    Options options = MakeTestOptions({"opencl"});
    options.split_partitions = split;
    Session session = Open(MakeSegmenterModel(), options);
    ValueOrThrow(RunWithInputs(session, {FormatImageShape(20, 30)}));
    const DriverCalls calls =
        CountDriverCalls([&] { ValueOrThrow(RunWithInputs(session, {FormatImageShape(10, 7)})); });
    EXPECT_EQ(calls.uploaded, sizeof(float[10][7][3]));
    EXPECT_EQ(calls.downloaded, sizeof(float[10][7][5]));
    EXPECT_EQ(calls.copied_on_device, 0);
    EXPECT_EQ(calls.allocations, 0);
  }
}

TEST(Copies, SkipTensorsThatStayOnDevice) {
  TestGraph g;
  const TensorId device_tensor = g.Op("NEG", {g.Input("f32[n,4]")});
  const TensorId host_tensor = g.Op("SUM", {device_tensor, g.Constant("i32[1]{0}")});
  const Model model = g.Build({g.Op("ADD", {device_tensor, g.Op("CUMSUM", {host_tensor, g.Constant("i32[]{0}")})})});
  Session session = Open(model, MakeTestOptions({"opencl"}));
  const DriverCalls calls = CountDriverCalls([&] { ExpectMatchesReference(session, model, "f32[100,4]"); });
  EXPECT_EQ(FormatAccelerators(session), "opencl reference opencl");
  EXPECT_EQ(calls.uploaded, sizeof(float[100][4]) + sizeof(float[4]));
  EXPECT_EQ(calls.downloaded, calls.uploaded);
  EXPECT_EQ(calls.allocations, 1);
}

TEST(AppBuffers, AreOrderedAfterAppCommands) {
  const App app;
  Session session = Open(MakeDoublerModel(), app.options());
  const Buffer input = app.Upload(Floats(3)), output = app.Upload(Floats(3));
  ValueOrThrow(session.Resize({{"in0", {3}}}));
  ValueOrThrow(session.BindInput(0, input));
  ValueOrThrow(session.BindOutput(0, output));

  const float value = 4;
  clEnqueueFillBuffer(app.queue(), static_cast<cl_mem>(input.data), &value, sizeof value, 0, input.bytes, 0, nullptr,
                      nullptr);
  EXPECT_EQ(SumCopiedBytes(CountDriverCalls([&] { ValueOrThrow(session.Run()); })), 0);
  EXPECT_EQ(app.Download(output), Floats({9, 9, 9}));
  EXPECT_TRUE(FailsWith(session.Output(0), "is bound to a buffer on 'opencl'"));
}

TEST(AppBuffers, NeedOnlyTheContext) {
  const App app;
  Options options = MakeTestOptions({"opencl"});
  options.plugin_options["opencl"] = {{"context_handle", FormatHandle(app.context())}};
  Session session = Open(MakeDoublerModel(), options);
  ValueOrThrow(session.BindInput(0, app.Upload(Floats{1, 2, 3})));
  ValueOrThrow(session.Resize({{"in0", {2}}}));
  ValueOrThrow(session.Run());
  ExpectOutputs(session, {"f32[2]{3,5}"});
}

TEST(AppBuffers, FeedAnOutputBackWithNoCopy) {
  const App app;
  Session session = Open(MakeDoublerModel(), app.options());
  ValueOrThrow(session.Resize({{"in0", {2}}}));
  Buffer state = app.Upload(Floats{0, 1}), next = app.Upload(Floats(2));
  const DriverCalls calls = CountDriverCalls([&] {
    for (int iteration = 0; iteration < 5; ++iteration) {
      ValueOrThrow(session.BindInput(0, state));
      ValueOrThrow(session.BindOutput(0, next));
      ValueOrThrow(session.Run());
      std::swap(state, next);
    }
  });
  EXPECT_EQ(SumCopiedBytes(calls), 0);
  EXPECT_EQ(app.Download(state), Floats({31, 63}));
}

TEST(AppBuffers, AreCopiedWhenModelRunsOnHost) {
  const App app;
  Options options = app.options();
  options.excluded_operators = {"ADD"};
  Session session = Open(MakeDoublerModel(), options);
  const Buffer output = app.Upload(Floats(2));
  ValueOrThrow(session.Resize({{"in0", {2}}}));
  ValueOrThrow(session.BindInput(0, app.Upload(Floats{1, 2})));
  ValueOrThrow(session.BindOutput(0, output));
  ValueOrThrow(session.Run());
  EXPECT_EQ(FormatAccelerators(session), "reference");
  EXPECT_EQ(app.Download(output), Floats({3, 5}));
}

TEST(AppBuffers, AreRejectedIfSubBuffersOverlap) {
  constexpr size_t kElementCount = 2048, kBytes = kElementCount * sizeof(float);
  const App app;
  const Buffer parent = app.Upload(Floats(2 * kElementCount));
  const auto create_sub_buffer = [&](size_t offset) {
    const cl_buffer_region region = {offset, kBytes};
    Buffer buffer = parent;
    buffer.data =
        clCreateSubBuffer(static_cast<cl_mem>(parent.data), 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr);
    buffer.bytes = kBytes;
    return buffer;
  };
  const Buffer input = create_sub_buffer(0), overlapping = create_sub_buffer(kBytes / 2),
               disjoint = create_sub_buffer(kBytes);
  {
    Session session = Open(MakeDoublerModel(), app.options());
    ValueOrThrow(session.Resize({{"in0", {kElementCount}}}));
    ValueOrThrow(session.BindInput(0, input));
    ValueOrThrow(session.BindOutput(0, overlapping));
    EXPECT_TRUE(FailsWith(session.Run(), "expected disjoint sub-buffers"));
    ValueOrThrow(session.BindOutput(0, disjoint));
    ValueOrThrow(session.Run());
    EXPECT_EQ(app.Download(disjoint), Floats(kElementCount, 1));
  }
  for (const Buffer& buffer : {input, overlapping, disjoint}) clReleaseMemObject(static_cast<cl_mem>(buffer.data));
}

TEST(AppBuffers, MayBeBothInputAndOutput) {
  const App app;
  const Buffer state = app.Upload(Floats{1, 2});
  Session session = Open(MakeDoublerModel(), app.options());
  ValueOrThrow(session.Resize({{"in0", {2}}}));
  ValueOrThrow(session.BindInput(0, state));
  ValueOrThrow(session.BindOutput(0, state));
  ValueOrThrow(session.Run());
  EXPECT_EQ(app.Download(state), Floats({3, 5}));
  ValueOrThrow(session.Run());
  EXPECT_EQ(app.Download(state), Floats({7, 11}));
}

TEST(AppBuffers, InvalidBuffersAreRejectedWithoutFallback) {
  const App app, other_app;
  const Buffer output = app.Upload(Floats(2));
  Buffer overstated = app.Upload(Floats(1)), of_another_kind = app.Upload(Floats(2));
  overstated.bytes *= 2;
  of_another_kind.memory_kind = 2;
  const std::pair<Buffer, const char*> cases[] = {
      {app.Upload(Floats(1)), "has 4 bytes, but the current shape requires 8"},
      {overstated, "has 4 bytes, but needs 8"},
      {other_app.Upload(Floats(2)), "belongs to another context"},
      {of_another_kind, "memory kind 2"},
  };
  Options options = app.options();
  options.strict = false;
  for (const auto& [input, message] : cases) {
    SCOPED_TRACE(message);
    Session session = Open(MakeDoublerModel(), options);
    ValueOrThrow(session.BindInput(0, input));
    ValueOrThrow(session.BindOutput(0, output));
    ValueOrThrow(session.Resize({{"in0", {2}}}));
    EXPECT_TRUE(FailsWith(session.Run(), message));
    ValueOrThrow(session.BindInput(0, app.Upload(Floats{1, 2})));
    ValueOrThrow(session.Run());
    EXPECT_EQ(FormatAccelerators(session), "opencl");
  }
}

struct SessionWithEventLog {
  SessionWithEventLog(const Model& model, std::map<std::string, std::string> settings = {}) {
    Options options = MakeTestOptions({"opencl", "xnnpack"});
    options.plugin_options["opencl"] = std::move(settings);
    options.on_event = [this](const Event& event) { events += event.message; };
    session = Open(model, options);
  }

  void ExpectFallback(const char* message) const {
    EXPECT_NE(events.find(message), std::string::npos) << events;
    EXPECT_EQ(FormatAccelerators(*session), "xnnpack");
  }

  std::string events;
  std::optional<Session> session;
};

TEST(OutOfMemory, ForWeightsFallsBack) {
  const Model model = MakeSegmenterModel();
  SessionWithEventLog run(model, {{"memory_limit", "1000"}});
  ExpectMatchesReference(*run.session, model, FormatImageShape(4, 4));
  run.ExpectFallback("out of device memory");
}

TEST(OutOfMemory, ForTensorsFallsBackAtThatShapeOnly) {
  const Model model = MakeSegmenterModel();
  SessionWithEventLog run(model, {{"memory_limit", "100000"}});
  for (int iteration = 0; iteration < 2; ++iteration) {
    ExpectMatchesReference(*run.session, model, FormatImageShape(8, 8));
    EXPECT_EQ(FormatAccelerators(*run.session), "opencl");
    ExpectMatchesReference(*run.session, model, FormatImageShape(60, 60));
    run.ExpectFallback("out of device memory");
  }
}

TEST(OutOfMemory, StaticPartitionFallsBackAndReturns) {
  TestGraph g;
  const TensorId tower = g.Op("FULLY_CONNECTED", {g.Input("f32[1,4]"), g.RandomConstant("f32[3,4]"), kNoTensor});
  SessionWithEventLog run(g.Build({g.Op("ADD", {g.Input("f32[n,3]"), tower})}), {{"memory_limit", "20000"}});
  ValueOrThrow(RunWithInputs(*run.session, {"f32[1,4]", "f32[2000,3]"}));
  EXPECT_EQ(FormatAccelerators(*run.session), "xnnpack xnnpack");
  ValueOrThrow(RunWithInputs(*run.session, {"f32[1,4]", "f32[2,3]"}));
  EXPECT_EQ(FormatAccelerators(*run.session), "opencl opencl");
}

TEST(OutOfMemory, InTheDriverFallsBack) {
  const Model model = MakeSegmenterModel();
  for (const auto fail : {FailNextAllocation, FailNextLaunch}) {
    SessionWithEventLog run(model);
    fail(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    ExpectMatchesReference(*run.session, model, FormatImageShape(8, 8));
    run.ExpectFallback("out of device memory");
  }
}

TEST(OutOfMemory, IsAnErrorWhenStrictAndTheOldShapeStillRuns) {
  Options options = MakeTestOptions({"opencl"});
  options.strict = true;
  options.plugin_options["opencl"] = {{"memory_limit", "20000"}};
  Session session = Open(MakeDoublerModel(), options);
  ValueOrThrow(RunWithInputs(session, {"f32[2]{1,2}"}));
  const Status status = session.Resize({{"in0", {5000}}});
  ASSERT_TRUE(FailsWith(status, "out of device memory"));
  EXPECT_EQ(status.error().code, ErrorCode::kOutOfMemory);
  ValueOrThrow(session.Run());
  ExpectOutputs(session, {"f32[2]{3,5}"});
}

}  // namespace
}  // namespace tenon::testing
