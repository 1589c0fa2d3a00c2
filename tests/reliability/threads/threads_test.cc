#include <thread>

#include "tests/reliability/support/streaming_model.h"

namespace tenon::testing {
namespace {

void RunOnEightThreads(const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int thread = 0; thread < 8; ++thread) threads.emplace_back(work, thread);
}

TEST(Threads, ShareOneCompiledModel) {
  const Model model = BuildStreamingModel();
  for (const char* accelerator : kAccelerators) {
    Options options = MakeTestOptions({accelerator});
    options.threads = 2;
    options.kept_shapes = 2;  // So that one thread evicts the shape that another is running.
    const CompiledModel compiled = ValueOrThrow(model.Compile(options));
    RunOnEightThreads([&](int thread) {
      Session session = ValueOrThrow(compiled.CreateSession());
      Session expected = Open(model);
      for (int iteration = 0; iteration < 6; ++iteration) {
        const std::string input = FormatImageType(1, 3 + 9 * ((thread + iteration) % 4), 12);
        ValueOrThrow(RunWithInputs(session, {input}));
        ValueOrThrow(RunWithInputs(expected, {input}));
        ExpectSameOutputs(session, expected, 1e-4);
        EXPECT_FALSE(session.Plan().partitions.empty());
      }
    });
  }
}

TEST(Threads, CancelRunWhileAnotherThreadFreesOutputs) {
  const CompiledModel compiled = ValueOrThrow(BuildStreamingModel().Compile(MakeTestOptions({"xnnpack"})));
  RunOnEightThreads([&](int thread) {
    Session session = ValueOrThrow(compiled.CreateSession());
    ValueOrThrow(RunWithInputs(session, {FormatImageType(1, 8 + thread, 8)}));
    const std::jthread consumer(
        [result = ValueOrThrow(session.TakeOutput(0))] { EXPECT_GT(result.As<float>()[0], 0); });
    session.RunAsync();
    session.Cancel();
    const Status ran = session.Wait();
    EXPECT_TRUE(ran.ok() || ran.error().code == ErrorCode::kCancelled);
    ValueOrThrow(session.Run());
  });
}

}  // namespace
}  // namespace tenon::testing
