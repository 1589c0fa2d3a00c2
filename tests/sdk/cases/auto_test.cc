// Which devices `auto` selects, and how it probes them.
#include <fstream>

#include "tenon/plugin.h"
#include "tests/sdk/support/probe.h"

namespace tenon::testing {
namespace {

constexpr const char* kCpu = "0";
constexpr const char* kGpu = "1";
constexpr const char* kSimulated = "3";
// Operations, bytes and transferred bytes a second; seconds for a node and for a partition.
constexpr const char* kFast = "1e13 1e12 1e10 1e-6 5e-5";

// The probe takes CONV_2D and ADD. Each "CONV_2D" of this input is about five thousand million operations.
Model MakeChainModel(const std::vector<std::string>& ops, std::string_view input = "f32[1,256,256,64]") {
  TestGraph g;
  TensorId x = g.Input(input);
  for (const std::string& op : ops) {
    if (op == "CONV_2D") {
      x = g.Op(op, {x, g.RandomConstant("f32[64,3,3,64]"), kNoTensor},
               {{"padding", "SAME"}, {"stride_h", 1}, {"stride_w", 1}});
    } else {
      x = g.Op(op, op == "ADD" ? std::vector{x, x} : std::vector{x});
    }
  }
  return g.Build({x});
}

class Auto : public ProbeTest {
 protected:
  // As in "probe CONV_2D | xnnpack ABS". Other CPU plugins depend on the machine, and count as xnnpack.
  std::string DescribePlacement(const Model& model, std::vector<std::string> accelerators = {}) {
    std::string text;
    for (const PlanInfo::Partition& partition : Open(model, MakeOptions(std::move(accelerators))).Plan().partitions) {
      text += (text.empty() ? "" : " | ") + (partition.accelerator == "onednn" ? "xnnpack" : partition.accelerator);
      for (const PlanInfo::Node& node : partition.nodes) text += " " + node.op;
    }
    return text;
  }

  const Model heavy = MakeChainModel({"CONV_2D"});
};

TEST_F(Auto, SelectsDeviceOnlyWhenEstimatedFaster) {
  const struct {
    const char* name;
    Script device;
    Model model;
    const char* expected;
  } cases[] = {
      {"much work", {{"kind", kGpu}, {"cost", kFast}}, MakeChainModel({"CONV_2D", "ADD"}), "probe CONV_2D ADD"},
      {"much work at a typical size",
       {{"kind", kGpu}, {"cost", kFast}},
       MakeChainModel({"CONV_2D"}, "f32[n,h,w,64]"),
       "probe CONV_2D"},
      {"little work",
       {{"kind", kGpu}, {"cost", kFast}},
       MakeChainModel({"CONV_2D"}, "f32[1,2,2,64]"),
       "xnnpack CONV_2D"},
      {"a cluster that saves less than its copies cost",
       {{"kind", kGpu}, {"cost", kFast}},
       MakeChainModel({"CONV_2D", "ABS", "ADD", "ABS"}),
       "probe CONV_2D | xnnpack ABS ADD ABS"},
      {"the same, with no copies",
       {{"kind", kGpu}, {"cost", "1e13 1e13 0 0 0"}},
       MakeChainModel({"CONV_2D", "ABS", "ADD"}),
       "probe CONV_2D | xnnpack ABS | probe ADD"},
      {"a slow bus", {{"kind", kGpu}, {"cost", "1e13 1e12 1e7 0 0"}}, heavy, "xnnpack CONV_2D"},
      {"a slow device", {{"kind", kGpu}, {"cost", "1e9 1e12 0 0 0"}}, heavy, "xnnpack CONV_2D"},
      {"no cost extension",
       {{"kind", kGpu}},
       MakeChainModel({"CONV_2D", "ABS", "ADD"}),
       "probe CONV_2D | xnnpack ABS ADD"},
      {"invalid cost parameters",
       {{"kind", kGpu}, {"cost", "nan 1e12 0 0 -1"}},
       MakeChainModel({"ADD"}),
       "xnnpack ADD"},
      {"a simulated device", {{"kind", kSimulated}, {"cost", kFast}}, heavy, "xnnpack CONV_2D"},
      {"a CPU behind a driver", {{"kind", kCpu}, {"cost", kFast}, {"loads_drivers", "1"}}, heavy, "xnnpack CONV_2D"},
      {"a CPU plugin without the cost extension", {{"kind", kCpu}}, MakeChainModel({"ADD"}, "f32[1,2]"), "probe ADD"},
      {"a slow CPU plugin", {{"kind", kCpu}, {"cost", "1e9 1e9 0 0 0"}}, heavy, "xnnpack CONV_2D"},
  };
  for (const auto& row : cases) {
    const Probe probe = AddProbe(row.device);
    EXPECT_EQ(DescribePlacement(row.model), row.expected) << row.name;
    std::filesystem::remove(probe.path);
  }
  EXPECT_TRUE(events.empty()) << HasEvent("").message();
}

TEST_F(Auto, DropsSmallPartitionConnectedToLargeOne) {
  TestGraph g;
  const TensorId large = g.Op("CONV_2D", {g.Input("f32[1,256,256,64]"), g.RandomConstant("f32[1,3,3,64]"), kNoTensor},
                              {{"padding", "SAME"}, {"stride_h", 1}, {"stride_w", 1}});
  AddProbe({{"kind", kGpu}, {"cost", "1e13 1e12 0 0 2e-4"}});
  EXPECT_EQ(DescribePlacement(g.Build({g.Op("ADD", {large, g.Op("ABS", {large})})})),
            "probe CONV_2D | xnnpack ABS ADD");
}

TEST_F(Auto, ReportsReasonAndSkipsCostModelForNamedDevice) {
  const Probe probe = AddProbe({{"kind", kGpu}, {"cost", kFast}});
  const Model model = MakeChainModel({"CONV_2D", "ABS", "ADD"});
  EXPECT_EQ(DescribePlacement(model, {"probe", "auto"}), "probe CONV_2D | xnnpack ABS | probe ADD");
  EXPECT_EQ(probe.CountCalls("opened_by_auto"), 0);
  const std::string reason = Open(model, MakeOptions({})).Plan().partitions.back().nodes.back().declined.at("probe");
  EXPECT_TRUE(reason.starts_with("`auto` expects the CPU to be faster")) << reason;
  EXPECT_EQ(probe.CountCalls("opened_by_auto"), 1);
}

TEST_F(Auto, OrdersDevicesByKindAndSpeedAndNotByFile) {
  const std::pair<const char*, Script> from_worst_to_best[] = {
      {"zeta", {{"kind", kCpu}}},
      {"beta", {{"kind", kCpu}}},
      {"stated", {{"kind", kCpu}, {"cost", "1e14 1e12 0 0 0"}}},
      {"modest", {{"kind", kGpu}, {"cost", "2e12 1e12 0 0 0"}}},
      {"strong", {{"kind", kGpu}, {"cost", kFast}}},
  };
  for (auto [name, script] : from_worst_to_best) {
    script["name"] = name;
    AddProbe(script);
    EXPECT_EQ(DescribePlacement(heavy), name + std::string(" CONV_2D"));
  }
}

TEST_F(Auto, RanksCpuDeviceWithBaselineFlagLast) {
  // A baseline shares the last rank with xnnpack, where names decide the order.
  const std::string baseline_flags = std::to_string(TENON_DEVICE_FIXED_SHAPES | TENON_DEVICE_CPU_BASELINE);
  AddProbe({{"name", "zeta"}, {"kind", kCpu}, {"device_flags", baseline_flags}});
  const Model model = MakeChainModel({"ADD"}, "f32[1,2]");
  EXPECT_EQ(DescribePlacement(model), "xnnpack ADD");
  AddProbe({{"name", "zulu"}, {"kind", kCpu}});
  EXPECT_EQ(DescribePlacement(model), "zulu ADD");
}

TEST_F(Auto, LoadsDriverLazily) {
  const Probe probe = AddProbe({{"kind", kGpu}, {"cost", kFast}, {"loads_drivers", "1"}});
  EXPECT_EQ(DescribePlacement(MakeWeightedModel()), "xnnpack FULLY_CONNECTED");
  EXPECT_EQ(ListPlugins()[1].devices.at(0).kind, "gpu");
  EXPECT_EQ(probe.CountCallsInThisProcess("list_devices"), 0);
  EXPECT_EQ(DescribePlacement(heavy), "probe CONV_2D");
  EXPECT_EQ(probe.CountCallsInThisProcess("open_device"), 1);
}

TEST_F(Auto, LoadsDriverForItsCustomOperator) {
  const Probe probe = AddProbe({{"kind", kGpu}, {"cost", kFast}, {"loads_drivers", "1"}});
  TestGraph g;
  const Model model = g.Build({g.Op("Doubled", {g.Input("f32[3,2]")}, {}, "f32[1,1]")});
  EXPECT_TRUE(FailsWith(model.Compile(MakeOptions({})), "probe: the device has no such operator"));
  EXPECT_GT(probe.CountCallsInThisProcess("infer"), 0);
}

TEST_F(Auto, CachesProbeUntilInvalidated) {
  const Probe probe = AddProbe({{"kind", kCpu}, {"loads_drivers", "1"}});
  const auto count_probes_in_new_app = [&] {
    const size_t before = probe.CountCalls("open_device");
    EXPECT_EQ(RunApp([&] { EXPECT_EQ(DescribePlacement(MakeWeightedModel()), "xnnpack FULLY_CONNECTED"); }), 0);
    return probe.CountCalls("open_device") - before;
  };
  const std::pair<const char*, std::function<void()>> changes[] = {
      {"the first time", [] {}},
      {"the environment", [] { setenv("TENON_TEST_VISIBLE_DEVICES", "1", 1); }},
      {"the plugin", [&] { std::ofstream(probe.path, std::ios::app) << "another build"; }},
      {"the registered drivers", [&] { std::filesystem::create_directory(directory / "none"); }},
      {"corrupt cache entries",
       [&] {
         for (const auto& each : std::filesystem::directory_iterator(directory / "tenon/devices"))
           resize_file(each, 150);
       }},
  };
  for (const auto& [name, change] : changes) {
    change();
    EXPECT_EQ(count_probes_in_new_app(), 1) << name;
    // A second try, since midnight is a change too.
    EXPECT_TRUE(count_probes_in_new_app() == 0 || count_probes_in_new_app() == 0) << name;
  }
}

TEST_F(Auto, DetectsStaleProbe) {
  const Probe probe = AddProbe({{"kind", kGpu}, {"cost", kFast}, {"loads_drivers", "1"}});
  DescribePlacement(MakeWeightedModel());
  probe.SetScript({{"kind", kCpu}, {"cost", kFast}, {"loads_drivers", "1"}});
  EXPECT_EQ(DescribePlacement(heavy), "xnnpack CONV_2D");
  events.clear();
  EXPECT_EQ(DescribePlacement(heavy), "xnnpack CONV_2D");
  EXPECT_TRUE(events.empty());
  EXPECT_EQ(probe.CountCallsInThisProcess("open_device"), 0);
}

TEST_F(Auto, HandlesDriverCrashInListDevices) {
  const Probe probe = AddProbe({{"kind", kGpu}, {"loads_drivers", "1"}, {"list_devices", "kill"}});
  EXPECT_EQ(DescribePlacement(heavy), "xnnpack CONV_2D");
  EXPECT_TRUE(HasEvent("the plugin's process was ended by signal SIGKILL"));
  EXPECT_NE(ListPlugins()[1].error.find("SIGKILL"), std::string::npos);
}

}  // namespace
}  // namespace tenon::testing
