// What a change of shape costs, and that results stay right through it.
#include <filesystem>
#include <thread>

#include "tests/core/properties/random_graph.h"
#include "tests/plugins/opencl/app.h"
#include "tests/plugins/opencl/driver_spy.h"
#include "tests/plugins/opencl/models.h"

namespace tenon::testing {
namespace {

TEST(Resize, RepeatedResizesBuildNoProgram) {
  const App app;  // In a new context, nothing has been built yet.
  const Model model = MakeSegmenterModel();
  std::optional<Session> session;
  EXPECT_GT(CountDriverCalls([&] { session = Open(model, app.options()); }).builds, 0);

  const DriverCalls calls = CountDriverCalls([&] {
    for (int i = 0; i < 100; ++i)
      ExpectMatchesReference(*session, model, FormatImageShape(1 + i * 7 % 23, 1 + i * 5 % 19));
  });
  EXPECT_EQ(calls.builds, 0);
  EXPECT_EQ(calls.launches, 100 * 5);
  EXPECT_EQ(session->Plan().partitions.at(0).resizes, 100);
}

TEST(Resize, MatchesReferenceAcrossThreeAccelerators) {
  TestGraph g;
  const TensorId stem = AddConvolution(g, g.Input("f32[1,h,w,3]"), "f32[6,3,3,3]");
  const TensorId filtered = AddConvolution(g, stem, "f32[1,3,3,6]", "DEPTHWISE_CONV_2D");
  const TensorId rounded =
      g.Op("DEQUANTIZE", {g.Op("QUANTIZE", {g.Op("FLOOR", {filtered})}, {}, "i8(0.5,0)")}, {}, "f32");
  const TensorId head = AddConvolution(g, g.Op("SUB", {rounded, filtered}), "f32[4,1,1,6]");
  const Model model = g.Build({head, g.Op("MAXIMUM", {stem, rounded})});

  Options options = MakeTestOptions({"example_npu", "opencl", "xnnpack"});
  options.strict = true;
  Session session = Open(model, options);
  for (const auto& [height, width] : {std::pair{9, 8}, {31, 17}, {1, 1}, {9, 8}, {2, 40}, {33, 33}, {31, 17}}) {
    ExpectMatchesReference(session, model, FormatImageShape(height, width));
    EXPECT_EQ(FormatAccelerators(session), "example_npu opencl xnnpack opencl example_npu");
  }
}

TEST(Resize, RandomGraphsMatchReference) {
  constexpr double kChainTolerance = 1e-3;  // Up to some forty operators in a row, each within 1e-5.
  Options options = MakeTestOptions({"opencl"});
  options.on_event = [](const Event& event) { ADD_FAILURE() << event.message; };
  for (uint32_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    const Model model = GenerateRandomModel(seed);
    Session session = Open(model, options);
    Session probe = Open(model);
    for (const char* input : {"f32[2,9,8,4]", "f32[1,12,13,4]", "f32[0,5,5,4]", "f32[3,3,4,4]", "f32[2,9,8,4]"}) {
      if (RunWithInputs(probe, {input}).ok()) ExpectMatchesReference(session, model, input, kChainTolerance);
    }
  }
}

TEST(Resize, ThreadsShareProgramAtDifferentSizes) {
  const Model model = MakeSegmenterModel();
  const CompiledModel compiled = ValueOrThrow(model.Compile(MakeTestOptions({"opencl"})));
  std::vector<std::jthread> threads(4);
  for (int thread = 0; thread < std::ssize(threads); ++thread) {
    threads[thread] = std::jthread([&, thread] {
      Session session = ValueOrThrow(compiled.CreateSession());
      for (int run = 0; run < 10; ++run)
        ExpectMatchesReference(session, model, FormatImageShape(3 + 4 * thread, 20 - run));
      EXPECT_EQ(FormatAccelerators(session), "opencl");
    });
  }
}

TEST(CompileCache, AvoidsSourceBuildInNewContext) {
  const std::filesystem::path directory = ::testing::TempDir() + "tenon_opencl_cache_" + std::to_string(getpid());
  const Model model = MakeDoublerModel();
  for (const int sources : {1, 0}) {
    const App app;
    Options options = app.options();
    options.cache_dir = directory;
    const DriverCalls calls = CountDriverCalls([&] {
      Session session = Open(model, options);
      ExpectMatchesReference(session, model, "f32[21]");
    });
    EXPECT_EQ(calls.sources, sources);
    EXPECT_EQ(calls.builds, 1);
  }
  std::filesystem::remove_all(directory);
}

}  // namespace
}  // namespace tenon::testing
