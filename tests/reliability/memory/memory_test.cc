#include <malloc.h>

#include <algorithm>
#include <random>

#include "tests/reliability/memory/allocations.h"
#include "tests/reliability/support/iteration_count.h"
#include "tests/reliability/support/streaming_model.h"

namespace tenon::testing {
namespace {

size_t GetHeapBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

// TENON_TEST_ROUNDS sets the iteration count.
TEST(Memory, DoesNotGrowOverRandomResizes) {
  const int iteration_count = GetIterationCount("TENON_TEST_ROUNDS", 4000);
  for (const char* accelerator : kAccelerators) {
    Session session = Open(BuildStreamingModel(), MakeTestOptions({accelerator}));
    std::mt19937 random(1);
    const auto heap_after = [&](int count) {
      for (int iteration = 0; iteration < count; ++iteration) {
        const auto [batch, height, width] = std::array{random() % 3, 1 + random() % 12, 2 + random() % 11};
        EXPECT_EQ(RunWithInputs(session, {FormatImageType(batch, height, width)}).ok(), height > 1);
      }
      // The same shapes fill every cache each time.
      for (int height = 4; height <= 12; ++height)
        ValueOrThrow(RunWithInputs(session, {FormatImageType(2, height, 12)}));
      return GetHeapBytes();
    };
    const size_t warm = heap_after(iteration_count / 4);
    const size_t at_end = heap_after(iteration_count - iteration_count / 4);
    RecordProperty(accelerator, std::to_string(warm) + " bytes, then " + std::to_string(at_end));
    EXPECT_LT(at_end, warm + 32768) << accelerator;
  }
}

TEST(Memory, DoesNotAllocateAtUnchangedShape) {
  for (const char* accelerator : kAccelerators) {
    Session session = Open(BuildStreamingModel(), MakeTestOptions({accelerator}));
    const int64_t sizes[] = {2, 9, 7, 3};
    const std::span<const int64_t> shapes[] = {sizes};
    // A variable alternates between two buffers.
    for (int run = 0; run < 2; ++run) ValueOrThrow(RunWithInputs(session, {FormatImageType(2, 9, 7)}));
    const AllocationTracker allocations;
    const bool ran =
        session.Resize(shapes).ok() && session.Input(0).ok() && session.Run().ok() && session.Output(0).ok();
    EXPECT_EQ(int64_t{allocations.count}, 0) << accelerator;
    EXPECT_TRUE(ran);
  }
}

TEST(Memory, DoesNotAllocateForBoundState) {
  for (const char* accelerator : kAccelerators) {
    TestGraph g;
    const TensorId cache = g.Input("f32[64,4]");
    const TensorId updated = g.Op("DYNAMIC_UPDATE_SLICE", {cache, g.Constant("f32[2,1]{1,2}"), g.Input("i32[2]")});
    Session session = Open(g.Build({updated}), MakeTestOptions({accelerator}));
    const Buffer state = ValueOrThrow(Buffer::Allocate(ValueOrThrow(session.InputRequirements(0))));
    const auto bind_and_run = [&] {
      return session.BindInput(0, state).ok() && session.BindOutput(0, state).ok() && session.Run().ok();
    };
    ASSERT_TRUE(bind_and_run());
    const AllocationTracker allocations;
    const bool ran = bind_and_run();
    EXPECT_EQ(int64_t{allocations.count}, 0) << accelerator;
    EXPECT_TRUE(ran);
  }
}

// Calls `attempt(failing_index)` for each allocation in order, until it returns false because none failed.
template <class Attempt>
void FailEachAllocation(const Attempt& attempt) {
  int64_t failing_index = 0;
  while (attempt(failing_index) && !::testing::Test::HasFailure()) failing_index += IsSanitized() ? 7 : 1;
  EXPECT_GT(failing_index, 100);
}

TEST(Memory, ReportsOutOfMemoryDuringCompile) {
  const Model model = BuildStreamingModel();
  // Loads by path, because libstdc++ 12 terminates if an allocation fails while it lists a directory.
  const std::vector<PluginInfo> plugins = ListPlugins();
  const Options options = MakeTestOptions({std::ranges::find(plugins, "xnnpack", &PluginInfo::name)->path});
  FailEachAllocation([&](int64_t failing_index) {
    const AllocationTracker allocations(failing_index);
    const Result<CompiledModel> compiled = model.Compile(options);
    const Result<Session> session = compiled.ok() ? compiled->CreateSession() : compiled.error();
    EXPECT_TRUE(session.ok() || session.error().code == ErrorCode::kOutOfMemory) << session.error().message;
    return allocations.has_failed();
  });
}

TEST(Memory, SessionRecoversFromAllocationFailure) {
  const Model model = BuildStreamingModel();
  const std::string images[] = {FormatImageType(2, 9, 7), FormatImageType(1, 4, 5)};
  const NamedShapes larger = {{"in0", {2, 9, 7, 3}}};
  std::vector<Session> expected;
  for (const std::string& image : images) ValueOrThrow(RunWithInputs(expected.emplace_back(Open(model)), {image}));
  for (const char* accelerator : kAccelerators) {
    Options options = MakeTestOptions({accelerator});
    options.kept_shapes = 1;  // So that a device of fixed shapes compiles each time.
    const CompiledModel compiled = ValueOrThrow(model.Compile(options));
    FailEachAllocation([&](int64_t failing_index) {
      SCOPED_TRACE(std::string(accelerator) + ", allocation " + std::to_string(failing_index));
      Session session = ValueOrThrow(compiled.CreateSession());
      if (failing_index % 2 == 0) ValueOrThrow(RunWithInputs(session, {images[1]}));
      std::optional<AllocationTracker> allocations(failing_index / 2);
      Status status = session.Resize(larger);
      if (status.ok()) status = session.Run();
      const bool has_failed = allocations->has_failed();
      allocations.reset();
      EXPECT_TRUE(status.ok() || status.error().code == ErrorCode::kOutOfMemory) << status.error().message;
      for (size_t i = 0; i < expected.size(); ++i) {
        ValueOrThrow(RunWithInputs(session, {images[i]}));
        ExpectSameOutputs(session, expected[i], 1e-4);
      }
      return has_failed || failing_index % 2 == 0;
    });
  }
}

}  // namespace
}  // namespace tenon::testing
