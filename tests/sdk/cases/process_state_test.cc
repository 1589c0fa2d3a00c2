// What using a plugin must not do to the app's process.
#include <sys/resource.h>

#include <cfenv>
#include <csignal>
#include <limits>
#include <thread>

#include "tests/sdk/support/probe.h"

namespace tenon::testing {
namespace {

using ProcessState = ProbeTest;

bool AreDenormalsFlushed() {
  const volatile float smallest_normal = std::numeric_limits<float>::min();
  return smallest_normal / 4 == 0;
}

TEST_F(ProcessState, RestoresFloatControlAfterEachPluginCall) {
  Script script;
  for (const char* call :
       {"dlopen",          "entry",       "list_devices",   "open_device",     "find_extension",   "query",
        "compile",         "save",        "create_context", "create_instance", "resize",           "allocate",
        "upload",          "run",         "download",       "release",         "destroy_instance", "destroy_context",
        "destroy_program", "close_device"}) {
    script[call] = "change_float_control";
  }
  const Probe probe = AddProbe(script);
  Options options = MakeOptions({probe.path});
  options.cache_dir = directory / "cache";
  std::fesetround(FE_TOWARDZERO);
  {
    Session session = Open(MakeWeightedModel(), options);
    ExpectWeightedRuns(session);
  }
  EXPECT_EQ(std::fegetround(), FE_TOWARDZERO);
  EXPECT_FALSE(AreDenormalsFlushed());
  std::fesetround(FE_TONEAREST);
  for (const auto& [call, injected_fault] : script) EXPECT_GT(probe.CountCallsInThisProcess(call), 0) << call;
}

TEST_F(ProcessState, RoundsToNearestInNodesAfterPlugin) {
  TestGraph g;
  const TensorId x = g.Input("f32[1,2]");
  const Model model = g.Build({g.Op("SUB", {g.Op("ADD", {x, x}), g.Constant("f32[1,2]{-1e-10,-1e-10}")})});
  Session session = Open(model, MakeOptions({AddProbe({{"download", "change_float_control"}}).path}));
  ValueOrThrow(RunWithInputs(session, {"f32[1,2]{1,1}"}));
  EXPECT_EQ(ValueOrThrow(session.Output(0)).As<float>()[0], 2.0F);
  EXPECT_TRUE(FormatPlan(session).starts_with("probe static ADD")) << FormatPlan(session);
}

TEST_F(ProcessState, FallsBackWhenSharedMemoryExceedsFileSizeLimit) {
  const auto app = [&] {
    const rlimit limit = {4096, 4096};
    setrlimit(RLIMIT_FSIZE, &limit);
    Options options = MakeOptions({"xnnpack"});
    options.isolate = true;
    Session session = Open(MakeWeightedModel(), options);
    ExpectWeightedRuns(session);
    EXPECT_TRUE(HasEvent("ulimit -f"));
    EXPECT_EQ(std::signal(SIGXFSZ, SIG_DFL), SIG_DFL);
  };
  EXPECT_EQ(RunApp(app), 0);
}

TEST_F(ProcessState, ForkedChildCompilesShapeThatAnotherThreadIsCompiling) {
  const Probe probe = AddProbe({{"compile", "block"}});
  const CompiledModel compiled = ValueOrThrow(MakeWeightedModel().Compile(MakeOptions({probe.path})));
  const auto run_session = [&] {
    Session session = ValueOrThrow(compiled.CreateSession());
    ExpectWeightedRuns(session);
  };
  const std::jthread compiling_thread(run_session);
  EXPECT_TRUE(WaitUntil([&] { return probe.CountCallsInThisProcess("compile") > 0; }));
  const pid_t child = StartApp([&] {
    alarm(60);
    run_session();
  });
  probe.SetScript({});
  EXPECT_EQ(WaitForApp(child), 0);
}

}  // namespace
}  // namespace tenon::testing
