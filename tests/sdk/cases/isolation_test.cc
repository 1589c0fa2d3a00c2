// Plugins in child processes: whatever they do, the app keeps running and gets correct outputs.
#include <fmt/core.h>

#include <csignal>
#include <fstream>
#include <future>
#include <thread>

#include "tests/sdk/support/probe.h"

namespace tenon::testing {
namespace {

using namespace std::chrono_literals;

class Isolation : public ProbeTest {
 protected:
  Options MakeIsolatedOptions(std::vector<std::string> accelerators, bool strict = false) {
    Options options = MakeOptions(std::move(accelerators));
    options.isolate = true;
    options.strict = strict;
    return options;
  }

  // A whole lifecycle, from load to teardown. The second compile finds the first one's programs in the cache.
  void RunLifecycle(const Probe& probe, std::chrono::milliseconds timeout) {
    Options options = MakeIsolatedOptions({probe.path});
    options.isolation_deadline = timeout;
    options.cache_dir = probe.path + ".cache";
    for (int compile = 0; compile < 2; ++compile) {
      Session session = Open(MakeWeightedModel(), options);
      for (const int rows : {1, 3}) ExpectWeightedRuns(session, rows);
      if (!events.empty()) return;
    }
  }
};

bool IsRunning(pid_t process) {
  std::string status;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), status);
  return !status.empty() && status[status.rfind(')') + 2] != 'Z';
}

class IsolatedFailure : public Isolation, public ::testing::WithParamInterface<const char*> {};

TEST_P(IsolatedFailure, FallsBackAfterCrashOrTimeoutInAnyCall) {
  const std::string injected_fault = GetParam();
  for (const std::string call : {"dlopen",
                                 "entry",
                                 "list_devices",
                                 "open_device",
                                 "find_extension",
                                 "query",
                                 "compile",
                                 "save",
                                 "load",
                                 "create_context",
                                 "create_instance",
                                 "resize",
                                 "allocate",
                                 "upload",
                                 "run",
                                 "submit",
                                 "wait",
                                 "download",
                                 "release",
                                 "destroy_instance",
                                 "destroy_context",
                                 "destroy_program",
                                 "close_device"}) {
    SCOPED_TRACE(call);
    const Probe probe = AddProbe({{call, injected_fault}, {"fences", call == "submit" || call == "wait" ? "1" : "0"}});
    // On a busy machine a short timeout may expire in an earlier call, which is not a failure.
    for (auto timeout = injected_fault == "hang" ? 50ms : 60'000ms; probe.CountCalls(call) == 0; timeout *= 2) {
      ASSERT_LE(timeout, 60s) << "the plugin never received the call";
      events.clear();
      RunLifecycle(probe, timeout);
    }
    const bool is_in_teardown = call == "destroy_context" || call == "destroy_program" || call == "close_device";
    EXPECT_TRUE(is_in_teardown || HasEvent(injected_fault == "hang" ? "did not answer within" : "the plugin's process"))
        << HasEvent("").message();
    for (const pid_t child : probe.GetCallerIds("dlopen")) EXPECT_FALSE(IsRunning(child));
  }
}
INSTANTIATE_TEST_SUITE_P(Each, IsolatedFailure, ::testing::Values("segfault", "abort", "hang", "kill"),
                         [](const auto& info) { return info.param; });

TEST_F(Isolation, ReportsCauseOfChildTermination) {
  const std::pair<const char*, const char*> cases[] = {
      {"kill", "the plugin's process was ended by signal SIGKILL"},
      {"exit", "the plugin's process exited with status 3"},
      {"corrupt_socket", "a malformed reply: the reply does not follow the schema"},
  };
  for (const auto& [injected_fault, message] : cases) {
    Session session =
        Open(MakeWeightedModel(), MakeIsolatedOptions({AddProbe({{"run", injected_fault}}).path}, /*strict=*/true));
    const Status ran = RunWithInputs(session, {"f32[1,2]"});
    ASSERT_TRUE(FailsWith(ran, message));
    EXPECT_EQ(ran.error().code, ErrorCode::kDeviceLost);
  }
}

TEST_F(Isolation, ForwardsShapeRulesAndHandlesTheirCrashes) {
  TestGraph g;
  const Model model = g.Build({g.Op("Doubled", {g.Input("f32[3,2]")}, {}, "f32[1,1]")});
  // Nothing runs the operator, but its shape is asked for first.
  const Probe healthy = AddProbe();
  EXPECT_TRUE(FailsWith(model.Compile(MakeIsolatedOptions({healthy.path})), "nothing can run Doubled"));
  EXPECT_GT(healthy.CountCalls("infer"), 0);
  EXPECT_TRUE(FailsWith(model.Compile(MakeIsolatedOptions({AddProbe({{"infer", "kill"}}).path})), "SIGKILL"));
}

TEST_F(Isolation, NeverLoadsThePluginIntoTheApp) {
  const Probe probe = AddProbe({{"kind", "1"}, {"cost", "1e15 1e15 0 0 0"}});
  for (const std::string& accelerator : {probe.path, std::string("probe"), std::string("auto")}) {
    Session session = Open(MakeWeightedModel(), MakeIsolatedOptions({accelerator}, /*strict=*/true));
    ExpectWeightedRuns(session);
    EXPECT_EQ(FormatPlan(session), "probe resizable FULLY_CONNECTED") << accelerator;
  }
  EXPECT_EQ(ListPlugins()[1].name, "probe");
  EXPECT_EQ(probe.CountCallsInThisProcess("dlopen"), 0);
}

TEST_F(Isolation, MeetsEveryKindOfRequirement) {
  TestGraph g;
  const TensorId negated = g.Op("NEG", {g.Input("f32[n,3]")});
  const Model model = g.Build({g.Op("ADD", {negated, g.Op("ABS", {negated})})});
  const Script scripts[] = {
      {},
      {{"alignment", "65536"}, {"row_bytes", "32"}},
      {{"asynchronous", "1"}},
      {{"asynchronous", "1"}, {"memory", "device"}, {"row_bytes", "32"}},
  };
  for (const Script& script : scripts) {
    Options options = MakeIsolatedOptions({SCRIPTED_PLUGIN, "reference"}, /*strict=*/true);
    options.plugin_options["scripted"] = script;
    Session session = Open(model, options);
    Session reference = Open(model);
    for (const char* input : {"f32[2,3]", "f32[9000,3]", "f32[0,3]", "f32[1,3]"}) {
      for (Session* each : {&session, &reference}) ValueOrThrow(RunWithInputs(*each, {input}));
      ExpectSameOutputs(session, reference);
    }
  }
}

TEST_F(Isolation, ServesSessionsOnSeveralThreads) {
  const CompiledModel compiled =
      ValueOrThrow(MakeWeightedModel().Compile(MakeIsolatedOptions({"xnnpack"}, /*strict=*/true)));
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      Session session = ValueOrThrow(compiled.CreateSession());
      for (int iteration = 0; iteration < 30; ++iteration) ExpectWeightedRuns(session, 1 + iteration % 5);
    });
  }
}

TEST_F(Isolation, RejectsInvalidOptions) {
  Options options = MakeIsolatedOptions({AddProbe().path});
  options.plugin_options["probe"] = {{"queue_handle", "0x1000"}};
  EXPECT_TRUE(FailsWith(MakeWeightedModel().Compile(options), "'queue_handle' of 'probe' is an address in the app"));
  options.plugin_options["probe"] = {{"colour", "red"}};
  EXPECT_TRUE(FailsWith(MakeWeightedModel().Compile(options), "unknown option colour=red"));
  options.isolation_deadline = 0ms;
  EXPECT_TRUE(FailsWith(MakeWeightedModel().Compile(options), "isolation_deadline is 0 ms"));
}

TEST_F(Isolation, RejectsAppOwnedDeviceMemory) {
  TestGraph g;
  Options options = MakeIsolatedOptions({SCRIPTED_PLUGIN});
  options.plugin_options["scripted"] = {{"memory", "device"}};
  Session session = Open(g.Build({g.Op("NEG", {g.Input("f32[1,2]")})}), options);
  alignas(64) float memory[32] = {};
  ValueOrThrow(
      session.BindInput(0, {.data = memory, .bytes = 8, .padding = 64, .accelerator = "scripted", .memory_kind = 1}));
  EXPECT_TRUE(FailsWith(session.Run(), "device memory of the app's own"));
}

TEST_F(Isolation, TiesChildLifetimeToModelNotThread) {
  const Probe probe = AddProbe();
  {
    Session session = std::async(std::launch::async, [&] {
                        return Open(MakeWeightedModel(), MakeIsolatedOptions({probe.path}, true));
                      }).get();
    ExpectWeightedRuns(session);
    EXPECT_TRUE(IsRunning(probe.GetCallerIds("run").at(0)));
  }
  EXPECT_FALSE(IsRunning(probe.GetCallerIds("run").at(0)));
}

// A fork of the app keeps the sockets open, so the child cannot learn of the end from those.
TEST_F(Isolation, KillsChildWhenAppIsKilled) {
  const Probe probe = AddProbe({{"run", "hang"}});
  const pid_t app = StartApp([&] {
    Session session = Open(MakeWeightedModel(), MakeIsolatedOptions({probe.path}));
    StartApp([&] {
      while (std::filesystem::exists(directory)) std::this_thread::sleep_for(10ms);
    });
    ExpectWeightedRuns(session);
  });
  const bool is_in_run = WaitUntil([&] { return probe.CountCalls("run") > 0; });
  kill(app, SIGKILL);
  WaitForApp(app);
  ASSERT_TRUE(is_in_run);
  EXPECT_TRUE(WaitUntil([&] { return !IsRunning(probe.GetCallerIds("run")[0]); }));
}

TEST_F(Isolation, ForkedAppStartsOwnChildProcess) {
  std::optional<Session> session = Open(MakeWeightedModel(), MakeIsolatedOptions({AddProbe().path}, /*strict=*/true));
  ExpectWeightedRuns(*session);
  const auto fork = [&] {
    ExpectWeightedRuns(*session);
    EXPECT_TRUE(HasEvent("forked"));
    session.reset();
  };
  EXPECT_EQ(RunApp(fork), 0);
  ExpectWeightedRuns(*session, 2);
  EXPECT_EQ(FormatPlan(*session), "probe resizable FULLY_CONNECTED");
}

TEST_F(Isolation, RestartsKilledChildForExistingAndNewSessions) {
  const Probe probe = AddProbe();
  const CompiledModel compiled = ValueOrThrow(MakeWeightedModel().Compile(MakeIsolatedOptions({probe.path})));
  std::vector<Session> sessions;
  for (int index = 0; index < 2; ++index)
    ExpectWeightedRuns(sessions.emplace_back(ValueOrThrow(compiled.CreateSession())));
  for (int kill_count = 1; kill_count <= 2; ++kill_count) {
    kill(probe.GetCallerIds("run").back(), SIGKILL);
    ExpectWeightedRuns(sessions[0]);  // Falls back if the child's end has not been noticed yet.
    sessions.push_back(ValueOrThrow(compiled.CreateSession()));
    for (Session& session : sessions) {
      ExpectWeightedRuns(session);
      EXPECT_EQ(FormatPlan(session), "probe resizable FULLY_CONNECTED");
    }
    EXPECT_EQ(probe.CountCalls("open_device"), 1 + kill_count);
  }
  EXPECT_TRUE(HasEvent("restarted 'probe' (attempt 2 of 5): the plugin's process was ended by signal SIGKILL"));
}

TEST_F(Isolation, StrictSessionRecoversAfterCrash) {
  const Probe probe = AddProbe({{"run", "abort"}});
  Session session = Open(MakeWeightedModel(), MakeIsolatedOptions({probe.path}, /*strict=*/true));
  EXPECT_TRUE(FailsWith(RunWithInputs(session, {"f32[1,2]"}), "SIGABRT"));
  probe.SetScript({});
  ExpectWeightedRuns(session, 2);
}

TEST_F(Isolation, StopsRestartingChildThatKeepsCrashing) {
  const Probe probe = AddProbe({{"run", "abort"}});
  Session session = Open(MakeWeightedModel(), MakeIsolatedOptions({probe.path}));
  for (int iteration = 0; iteration < 10; ++iteration) ExpectWeightedRuns(session);
  EXPECT_EQ(probe.CountCalls("run"), 6);
}

TEST_F(Isolation, WorksWhenAppIgnoresSigchld) {
  const Probe probe = AddProbe({{"download", "abort"}});
  const auto app = [&] {
    signal(SIGCHLD, SIG_IGN);
    RunLifecycle(probe, 1min);
    EXPECT_TRUE(HasEvent("the plugin's process ended"));
  };
  EXPECT_EQ(RunApp(app), 0);
}

}  // namespace
}  // namespace tenon::testing
