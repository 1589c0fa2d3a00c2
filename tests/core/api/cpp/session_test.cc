#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "tests/support/test_graph.h"

namespace tenon::testing {
namespace {

// [1,h,w,3] to [1,(h-3)//2+1,(w-3)//2+1,18].
Model BuildDetectorModel() {
  TestGraph g;
  return g.Build(
      {g.Op("CONV_2D", {g.Input("f32[1,h,w,3]"), g.RandomConstant("f32[18,3,3,3]"), g.RandomConstant("f32[18]")},
            {{"padding", "VALID"}, {"stride_h", 2}, {"stride_w", 2}})});
}

Model BuildReverseModel() {
  TestGraph g;
  return g.Build({g.Op("REVERSE_V2", {g.Input("f32[n]"), g.Constant("i32[1]{0}")})});
}

TEST(Session, UpdatesRequirementsOnResize) {
  Session session = Open(BuildDetectorModel(), MakeTestOptions({"xnnpack"}));
  for (const auto& [side, positions] : {std::pair<int64_t, int64_t>{5, 2}, {65, 32}, {9, 4}}) {
    ValueOrThrow(session.Resize({{"in0", {1, side, side, 3}}}));
    const BufferRequirements requirements = ValueOrThrow(session.OutputRequirements(0));
    EXPECT_EQ(requirements.shape, (Ints{1, positions, positions, 18}));
    EXPECT_EQ(requirements.bytes, positions * positions * 18 * 4);
    EXPECT_EQ(session.Describe().outputs[0].bytes, requirements.bytes);

    const Buffer input = ValueOrThrow(Buffer::Allocate(ValueOrThrow(session.InputRequirements(0))));
    const Buffer output = ValueOrThrow(Buffer::Allocate(requirements));
    EXPECT_EQ(input.bytes, side * side * 3 * 4);
    EXPECT_EQ(output.bytes, requirements.bytes);
    ValueOrThrow(session.BindInput(0, input));
    ValueOrThrow(session.BindOutput(0, output));
    ValueOrThrow(session.Run());
    EXPECT_EQ(ValueOrThrow(session.Output(0)).bytes.data(), output.data);
    EXPECT_NE(static_cast<const float*>(output.data)[requirements.bytes / 4 - 1], 0);
  }
}

TEST(Session, RejectsBufferTooSmallAfterResize) {
  Session session = Open(BuildDetectorModel());
  ValueOrThrow(session.Resize({{"in0", {1, 3, 3, 3}}}));
  const Buffer stale = ValueOrThrow(Buffer::Allocate(ValueOrThrow(session.OutputRequirements(0))));
  ValueOrThrow(session.BindOutput(0, stale));
  ValueOrThrow(session.Resize({{"in0", {1, 5, 5, 3}}}));
  EXPECT_TRUE(FailsWith(session.Run(), "has 72 bytes, but the current shape requires 288"));
  EXPECT_TRUE(FailsWith(session.BindOutput(0, stale), "requires 288"));
  EXPECT_TRUE(FailsWith(session.BindInput(0, stale), "requires 300"));
  ValueOrThrow(session.BindOutput(0, {}));
  ValueOrThrow(session.Run());
}

TEST(Session, FailsToRunWithUnsetDimension) {
  Session session = Open(BuildDetectorModel());
  EXPECT_TRUE(FailsWith(session.Run(), "axis 1 of input 'in0' is not set"));
  EXPECT_TRUE(FailsWith(session.Input(0), "is not set"));
  EXPECT_EQ(session.Describe().inputs[0].shape->at(1).size, -1);
  EXPECT_FALSE(session.Describe().outputs[0].bytes);
}

TEST(Session, KeepsPreviousShapesWhenResizeFails) {
  Options options = MakeTestOptions({"xnnpack"});
  options.limits.memory_bytes = 1 << 20;
  Session session = Open(BuildDetectorModel(), options);
  Session untouched = Open(BuildDetectorModel());
  ValueOrThrow(RunWithInputs(session, {"f32[1,7,7,3]"}));
  ValueOrThrow(RunWithInputs(untouched, {"f32[1,7,7,3]"}));
  const std::pair<Ints, const char*> invalid_shapes[] = {
      {{1, 0, 7, 3}, "an input may be too small"},
      {{1, -1, 7, 3}, "axis 1 is negative"},
      {{2, 7, 7, 3}, "axis 0 must be 1"},
      {{7, 7, 3}, "the rank must be 4. If the batch axis is missing"},
      {{1, 1000, 1000, 3}, "raise the limit memory_bytes"},
      {{1, INT32_MAX, INT32_MAX, 3}, "too many elements"},
      {{1, int64_t{1} << 32, 7, 3}, "at most"},
  };
  for (const auto& [shape, message] : invalid_shapes) {
    EXPECT_TRUE(FailsWith(session.Resize({{"in0", shape}}), message));
    EXPECT_EQ(ValueOrThrow(session.OutputRequirements(0)).shape, (Ints{1, 3, 3, 18}));
    ValueOrThrow(session.Run());
    ExpectSameOutputs(session, untouched);
  }
}

TEST(Session, RecoversFromAllocationFailure) {
  TestGraph g;
  Options options = MakeTestOptions({"reference"});
  options.limits.memory_bytes = SIZE_MAX;
  Session session = Open(g.Build({g.Op("FILL", {g.Input("i32[2]"), g.Constant("f32[]{1}")}, {}, "f32")}), options);
  EXPECT_EQ(RunWithInputs(session, {"i32[2]{100000000,100000000}"}).error().code, ErrorCode::kOutOfMemory);
  ValueOrThrow(RunWithInputs(session, {"i32[2]{1,2}"}));
  ExpectOutputs(session, {"f32[1,2]{1,1}"});
}

TEST(Session, CopiesUnalignedBoundBuffer) {
  Session session = Open(BuildReverseModel());
  ValueOrThrow(session.Resize({{"in0", {3}}}));
  std::vector<float> values = {0, 1, 2, 3};
  std::vector<float> results(3);
  ValueOrThrow(session.BindInput(0, {.data = &values[1], .bytes = 12}));
  ValueOrThrow(session.BindOutput(0, {.data = results.data(), .bytes = 12}));
  ValueOrThrow(session.Run());
  EXPECT_EQ(results, (std::vector<float>{3, 2, 1}));
}

TEST(Session, AcceptsOneBufferAsInputAndOutput) {
  Session session = Open(BuildReverseModel());
  ValueOrThrow(session.Resize({{"in0", {3}}}));
  const Buffer both = ValueOrThrow(Buffer::Allocate(ValueOrThrow(session.InputRequirements(0))));
  ValueOrThrow(session.BindInput(0, both));
  ValueOrThrow(session.BindOutput(0, both));
  ValueOrThrow(RunWithInputs(session, {"f32[3]{1,2,3}"}));
  ExpectOutputs(session, {"f32[3]{3,2,1}"});
}

TEST(Session, PreservesInputWhileUnalignedBufferIsBound) {
  Session session = Open(BuildReverseModel());
  ValueOrThrow(RunWithInputs(session, {"f32[2]{1,2}"}));
  std::vector<float> values = {0, 8, 9};
  ValueOrThrow(session.BindInput(0, {.data = &values[1], .bytes = 8}));
  ValueOrThrow(session.Run());
  ExpectOutputs(session, {"f32[2]{9,8}"});
  ValueOrThrow(session.BindInput(0, {}));
  ValueOrThrow(session.Run());
  ExpectOutputs(session, {"f32[2]{2,1}"});
}

// Returns the exit status of a child process that calls `check`: 0 if that returns true.
int RunInForkedChild(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    _exit(check() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST(Session, DoesNotWaitForAsyncRunInForkedChild) {
  std::promise<void> resumed;
  Options options = MakeTestOptions({"reference"});
  options.custom_operators = {{.name = "Block", .run = [is_resumed = resumed.get_future().share()](auto...) {
                                 is_resumed.wait();
                                 return Status();
                               }}};
  TestGraph g;
  const TensorId output = g.Op("Block", {g.Input("f32[]")});
  auto session = std::make_unique<Session>(Open(g.Build({output}), options));
  std::promise<void> finished;
  session->RunAsync([&](const Status&) { finished.set_value(); });
  const auto fails_and_can_be_destroyed = [&] {
    const bool fails = FailsWith(session->Wait(), "forked") && FailsWith(session->Run(), "forked");
    session.reset();
    return fails;
  };
  EXPECT_EQ(RunInForkedChild(fails_and_can_be_destroyed), 0);
  resumed.set_value();
  finished.get_future().wait();
  EXPECT_EQ(RunInForkedChild([&] { return session->Wait().ok() && session->Run().ok(); }), 0);
  ValueOrThrow(session->Wait());
}

TEST(Session, DoesNotOverwriteTakenOutput) {
  Session session = Open(BuildReverseModel());
  EXPECT_TRUE(FailsWith(session.Output(0), "Run the session first"));
  ValueOrThrow(RunWithInputs(session, {"f32[2]{1,2}"}));
  const TensorData taken = ValueOrThrow(session.TakeOutput(0));
  for (int run = 0; run < 3; ++run) ValueOrThrow(RunWithInputs(session, {"f32[2]{3,4}"}));
  EXPECT_EQ(taken.As<float>()[0], 2);
  ExpectOutputs(session, {"f32[2]{4,3}"});
}

TEST(Session, RunsAsynchronously) {
  Session session = Open(BuildReverseModel());
  ValueOrThrow(RunWithInputs(session, {"f32[2]{1,2}"}));
  ValueOrThrow(session.Input(0)).As<float>()[1] = 9;
  float seen = 0;
  session.RunAsync([&](const Status&) { seen = ValueOrThrow(session.Output(0)).As<float>()[0]; });
  ValueOrThrow(session.Resize({{"in0", {5}}}));  // Waits for it.
  EXPECT_EQ(seen, 9);
  ValueOrThrow(session.Wait());
}

TEST(Session, CanBeDestroyedInAsyncCallback) {
  auto session = std::make_unique<Session>(Open(BuildReverseModel()));
  ValueOrThrow(session->Resize({{"in0", {5}}}));
  const auto succeeded = std::make_shared<std::promise<bool>>();
  std::future<bool> outcome = succeeded->get_future();
  session->RunAsync([&session, succeeded](const Status& status) {
    session.reset();
    succeeded->set_value(status.ok());
  });
  EXPECT_TRUE(outcome.get());
}

TEST(Session, SharesCompiledModelAmongThreads) {
  Options options = MakeTestOptions({"xnnpack"});
  options.threads = 2;
  const Model model = BuildDetectorModel();
  const CompiledModel compiled = ValueOrThrow(model.Compile(options));
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&, thread] {
      Session session = ValueOrThrow(compiled.CreateSession());
      Session expected = Open(model);
      for (int run = 0; run < 10; ++run) {
        const std::string input =
            "f32[1," + std::to_string(9 + 3 * thread) + "," + std::to_string(40 - 3 * run) + ",3]";
        ValueOrThrow(RunWithInputs(session, {input}));
        ValueOrThrow(RunWithInputs(expected, {input}));
        ExpectSameOutputs(session, expected);
      }
    });
  }
}

}  // namespace
}  // namespace tenon::testing
