// Finding and opening devices.
#include <algorithm>
#include <csignal>
#include <fstream>
#include <iterator>

#include "tests/plugins/opencl/app.h"
#include "tests/plugins/opencl/driver_spy.h"
#include "tests/plugins/opencl/models.h"

namespace tenon::testing {
namespace {

// A driver is loaded once per process, so these checks each need a new process.
void ExpectInNewProcess(void (*check)()) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [check] {
    check();
    std::_Exit(::testing::Test::HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(run(), ::testing::ExitedWithCode(0), "");
}

PluginInfo GetOpenClPluginInfo() {
  const std::vector<PluginInfo> plugins = ListPlugins();
  return plugins.at(std::ranges::find(plugins, "opencl", &PluginInfo::name) - plugins.begin());
}

bool HasLoadedPocl() {
  std::ifstream maps("/proc/self/maps");
  return std::string(std::istreambuf_iterator<char>(maps), {}).find("libpocl") != std::string::npos;
}

TEST(Devices, AreEmptyWithoutDriverAndModelFallsBack) {
  ExpectInNewProcess([] {
    setenv("OCL_ICD_VENDORS", "/nonexistent", 1);
    EXPECT_EQ(GetOpenClPluginInfo().error, "");
    EXPECT_TRUE(GetOpenClPluginInfo().devices.empty());

    std::string events;
    Options options = MakeTestOptions({"opencl", "xnnpack"});
    options.on_event = [&](const Event& event) { events += event.message; };
    Session session = Open(MakeDoublerModel(), options);
    ExpectMatchesReference(session, MakeDoublerModel(), "f32[3]");
    EXPECT_EQ(FormatAccelerators(session), "xnnpack");
    EXPECT_NE(events.find("there is no device 'opencl'"), std::string::npos) << events;
  });
}

TEST(Devices, AreEachSelectable) {
  ExpectInNewProcess([] {
    setenv("OCL_ICD_VENDORS", "pocl.icd", 1);
    setenv("POCL_DEVICES", "pthread pthread", 1);
    EXPECT_EQ(GetOpenClPluginInfo().devices.size(), 2);
    Session session = Open(MakeDoublerModel(), MakeTestOptions({"opencl:1"}));
    ExpectMatchesReference(session, MakeDoublerModel(), "f32[3]");
    EXPECT_EQ(FormatAccelerators(session), "opencl:1");
  });
}

TEST(Devices, LoadNoDriverUntilSelected) {
  ExpectInNewProcess([] {
    setenv("OCL_ICD_VENDORS", "pocl.icd", 1);
    Session session = Open(MakeSegmenterModel(), MakeTestOptions({"auto"}));
    ValueOrThrow(RunWithInputs(session, {FormatImageShape(8, 8)}));
    EXPECT_FALSE(HasLoadedPocl());
    Open(MakeDoublerModel(), MakeTestOptions({"opencl"}));
    EXPECT_TRUE(HasLoadedPocl());
  });
}

TEST(Devices, PreserveSignalHandlers) {
  ExpectInNewProcess([] {
    const auto handler = +[](int) {};
    for (const int signal : {SIGINT, SIGTERM, SIGFPE}) std::signal(signal, handler);
    Session session = Open(MakeDoublerModel(), MakeTestOptions({"opencl"}));
    ValueOrThrow(RunWithInputs(session, {"f32[3]"}));
    for (const int signal : {SIGINT, SIGTERM, SIGFPE}) EXPECT_EQ(std::signal(signal, SIG_DFL), handler);
  });
}

Options MakeStrictOptions() {
  Options options = MakeTestOptions({"opencl"});
  options.strict = true;
  return options;
}

int CountContextsCreatedByNewModel() {
  const auto compile_and_run = [] {
    Session session = Open(MakeDoublerModel(), MakeStrictOptions());
    ExpectMatchesReference(session, MakeDoublerModel(), "f32[3]");
  };
  return CountDriverCalls(compile_and_run).contexts;
}

TEST(Context, IsReplacedAfterACommandEndsAbnormally) {
  for (const cl_int error : {CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, CL_OUT_OF_RESOURCES}) {
    SCOPED_TRACE(error);
    const CompiledModel compiled = ValueOrThrow(MakeDoublerModel().Compile(MakeStrictOptions()));
    Session failing_session = ValueOrThrow(compiled.CreateSession()),
            other_session = ValueOrThrow(compiled.CreateSession());
    ValueOrThrow(RunWithInputs(other_session, {"f32[3]"}));
    FailNextWait(error);
    const Status status = RunWithInputs(failing_session, {"f32[3]"});
    ASSERT_FALSE(status.ok());
    EXPECT_EQ(status.error().code, ErrorCode::kDeviceLost);
    EXPECT_TRUE(FailsWith(other_session.Run(), "context was lost"));
    EXPECT_EQ(CountContextsCreatedByNewModel(), 1);
    EXPECT_EQ(CountContextsCreatedByNewModel(), 0);
  }
}

TEST(Context, IsReplacedAfterAResetWhileIdle) {
  CountContextsCreatedByNewModel();
  FailNextQueueCreation(CL_OUT_OF_RESOURCES);
  EXPECT_EQ(CountContextsCreatedByNewModel(), 1);
}

TEST(Precision, ExactBuildsCorrectlyRoundedDivisionAndSquareRoot) {
  const App app;
  Options options = app.options();
  options.precision = Precision::kExact;
  const DriverCalls calls = CountDriverCalls([&] { Open(MakeDoublerModel(), options); });
  EXPECT_GT(calls.builds, 0);
  EXPECT_EQ(calls.correctly_rounded_builds, calls.builds);  // PoCL's CPU device has the capability.
}

TEST(Options, InvalidValuesAreRejected) {
  const App app, other_app, unordered(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  const std::pair<std::map<std::string, std::string>, const char*> cases[] = {
      {{{"speed", "high"}}, "unknown option 'speed'"},
      {{{"tuning", "npu"}}, "expected cpu or gpu"},
      {{{"memory_limit", "2GB"}}, "expected a positive number"},
      {{{"queue_handle", "0"}}, "expected a positive number"},
      {{{"queue_handle", FormatHandle(unordered.queue())}}, "expected an in-order queue"},
      {{{"queue_handle", FormatHandle(app.queue())}, {"context_handle", FormatHandle(other_app.context())}},
       "is not of the context"},
  };
  for (const auto& [settings, message] : cases) {
    Options options = MakeTestOptions({"opencl"});
    options.plugin_options["opencl"] = settings;
    EXPECT_TRUE(FailsWith(MakeDoublerModel().Compile(options), message));
  }
}

}  // namespace
}  // namespace tenon::testing
