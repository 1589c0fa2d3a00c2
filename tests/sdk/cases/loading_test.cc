// Plugins of other versions, and files that are not plugins.
#include <algorithm>
#include <fstream>
#include <sstream>

#include "tenon/plugin_extensions.h"
#include "tests/sdk/support/probe.h"

namespace tenon::testing {
namespace {

using Loading = ProbeTest;

TEST_F(Loading, RunsPluginBuiltForFirstAbiVersion) {
  Options options = MakeOptions({FROZEN_PLUGIN});
  options.strict = true;
  options.cache_dir = directory / "cache";
  for (int compile = 0; compile < 2; ++compile) {
    Session session = Open(MakeWeightedModel(), options);
    for (const int rows : {1, 4}) ExpectWeightedRuns(session, rows);
    EXPECT_EQ(FormatPlan(session), "example_npu resizable FULLY_CONNECTED");
  }
}

TEST_F(Loading, ReportsInvalidPluginAndLoadsOthers) {
  std::ofstream(directory / "text.so") << std::string(100, 'x');
  std::filesystem::copy_file(LIBRARY_WITH_NO_ENTRY, directory / "library.so");
  const std::pair<std::string, const char*> cases[] = {
      {AddProbe({{"abi_major", "2"}, {"abi_minor", "3"}}).path,
       "the plugin needs ABI 2.3, but this runtime provides 1."},
      {AddProbe({{"table_size", std::to_string(offsetof(TenonPlugin, run))}}).path,
       "the plugin's function table lacks `run`"},
      {AddProbe({{"table_size", "0"}}).path, "the plugin's entry point returned no function table"},
      {AddProbe({{"name", "Not Valid"}}).path, "the plugin name 'Not Valid' is reserved or is not made of"},
      {directory / "library.so", "it does not export tenon_plugin_entry"},
      {directory / "text.so", "the file is not a shared library that this machine can load"},
  };
  const std::vector<PluginInfo> listed = ListPlugins();
  for (const bool isolate : {false, true}) {
    events.clear();
    Options options = MakeOptions({"auto"});
    options.isolate = isolate;
    EXPECT_EQ(FormatPlan(Open(MakeWeightedModel(), options)), "xnnpack resizable FULLY_CONNECTED");
    for (const auto& [file, message] : cases) {
      EXPECT_TRUE(HasEvent(message));
      options.accelerators = {file};
      EXPECT_TRUE(FailsWith(MakeWeightedModel().Compile(options), message));
      EXPECT_NE(std::ranges::find(listed, file, &PluginInfo::path)->error.find(message), std::string::npos);
    }
  }
}

TEST_F(Loading, ReportsDamagedPluginWithoutCrashing) {
  const size_t file_bytes = std::filesystem::file_size(PROBE_PLUGIN);
  const auto add_resized_copy = [&](std::initializer_list<size_t> sizes) {
    const std::string path = AddProbe().path;
    for (const size_t size : sizes) std::filesystem::resize_file(path, size);
    return path;
  };
  const std::pair<std::string, const char*> cases[] = {
      {add_resized_copy({0}), "file too short"},
      {add_resized_copy({100}), "the file is truncated"},
      {add_resized_copy({20000}), "the file is truncated"},
      {add_resized_copy({file_bytes - 1}), "the file is truncated"},
      {add_resized_copy({20000, file_bytes}), "the ELF section headers are invalid"},
      {AddProbe({{"dlopen", "abort"}}).path, "SIGABRT"},
  };
  const std::vector<PluginInfo> listed = ListPlugins();
  EXPECT_EQ(FormatPlan(Open(MakeWeightedModel(), MakeOptions({"auto"}))), "xnnpack resizable FULLY_CONNECTED");
  EXPECT_EQ(events.size(), std::size(cases));
  for (const auto& [file, message] : cases) {
    EXPECT_TRUE(HasEvent(message));
    EXPECT_TRUE(FailsWith(MakeWeightedModel().Compile(MakeOptions({file})), message));
    EXPECT_TRUE(std::ranges::find(listed, file, &PluginInfo::path)->error.contains(message)) << message;
  }
}

TEST_F(Loading, NamesMissingDependencyAsCause) {
  const Probe probe = AddProbe();
  std::stringstream contents;
  contents << std::ifstream(probe.path).rdbuf();
  const size_t dependency_offset = contents.view().find("libc.so.6");
  ASSERT_NE(dependency_offset, std::string_view::npos);
  std::fstream(probe.path).seekp(static_cast<std::streamoff>(dependency_offset)) << "libZ.so.6";
  for (const bool isolate : {false, true}) {
    Options options = MakeOptions({probe.path});
    options.isolate = isolate;
    EXPECT_TRUE(FailsWith(MakeWeightedModel().Compile(options), "the required library 'libZ.so.6' is missing"));
  }
}

TEST_F(Loading, TriesPluginInChildOnlyOncePerBuild) {
  const Probe probe = AddProbe();
  for (int app = 0; app < 2; ++app) EXPECT_EQ(RunApp([&] { Open(MakeWeightedModel(), MakeOptions({probe.path})); }), 0);
  EXPECT_EQ(probe.CountCalls("dlopen"), 3);
}

TEST_F(Loading, RejectsMisspeltPluginOptions) {
  AddProbe({{"name", "specialist"}, {"kind", "0"}});
  AddProbe({{"name", "deferred"}, {"kind", "1"}, {"loads_drivers", "1"}});
  const Probe unused = AddProbe({{"name", "unused"}, {"kind", "0"}, {"loads_drivers", "1"}});
  for (const bool isolate : {false, true}) {
    for (const auto& [accelerator, plugin] :
         {std::pair("auto", "specialist"), std::pair("auto", "deferred"), std::pair("auto", "unused"),
          std::pair("xnnpack", "unused"), std::pair("specialist", "specialist")}) {
      SCOPED_TRACE(std::string(accelerator) + ", " + plugin + (isolate ? ", isolated" : ""));
      Options options = MakeOptions({accelerator});
      options.isolate = isolate;
      options.plugin_options[plugin] = {{"max_tensor_byte", "4096"}};
      EXPECT_TRUE(FailsWith(MakeWeightedModel().Compile(options), "unknown option max_tensor_byte=4096"));
      options.plugin_options[plugin] = {{"max_tensor_bytes", "4096"}};
      EXPECT_TRUE(MakeWeightedModel().Compile(options).ok());
    }
  }
  EXPECT_EQ(unused.CountCallsInThisProcess("list_devices"), 0);
  EXPECT_TRUE(events.empty()) << HasEvent("").message();
}

TEST_F(Loading, ReadsCommonPrefixOfVersionedStructs) {
  const auto larger = [](size_t size) { return std::to_string(size + 32); };
  const struct {
    const char* name;
    Script script;
    bool fixed_shapes;
    size_t extensions;
  } cases[] = {
      {"the same version", {}, true, 3},
      {"a later minor version",
       {{"abi_minor", "9"},
        {"table_size", larger(sizeof(TenonPlugin))},
        {"device_size", larger(sizeof(TenonDeviceInfo))},
        {"cache_size", larger(sizeof(TenonCacheExtension))}},
       true,
       3},
      {"a table that ends early", {{"table_size", std::to_string(offsetof(TenonPlugin, find_extension))}}, true, 0},
      {"a device that ends early", {{"device_size", std::to_string(offsetof(TenonDeviceInfo, flags))}}, false, 3},
      {"an extension that ends early", {{"cache_size", std::to_string(offsetof(TenonCacheExtension, load))}}, true, 2},
  };
  for (const auto& row : cases) {
    SCOPED_TRACE(row.name);
    const Probe probe = AddProbe(row.script);
    const std::vector<PluginInfo> listed = ListPlugins();
    const PluginInfo::Device device = std::ranges::find(listed, probe.path, &PluginInfo::path)->devices.at(0);
    EXPECT_EQ(device.fixed_shapes, row.fixed_shapes);
    EXPECT_EQ(device.extensions.size(), row.extensions);
    if (row.fixed_shapes && row.extensions > 0) {
      Session session = Open(MakeWeightedModel(), MakeOptions({probe.path}));
      ExpectWeightedRuns(session);
      EXPECT_EQ(probe.CountCalls("run"), 1);
    }
    std::filesystem::remove(probe.path);
  }
}

TEST_F(Loading, DoesNotOfferOverriddenBuiltinToPlugins) {
  TestGraph g;
  const TensorId x = g.Input("f32[n,2]");
  const Model model = g.Build({g.Op("MUL", {g.Op("ADD", {x, x}, {}, "f32[1,2]"), x})});
  for (const std::string& accelerator : {AddProbe().path, std::string("auto")}) {
    Options options = MakeOptions({accelerator});
    options.custom_operators = {{
        .name = "ADD",
        .infer = [](auto inputs, auto) { return CustomOperator::Shapes{{inputs[0].shape[0], 2}}; },
        .run =
            [](auto inputs, auto outputs, auto) {
              std::ranges::copy(inputs[0].data, outputs[0].data.begin());
              return Status();
            },
    }};
    Session session = Open(model, options);
    ValueOrThrow(RunWithInputs(session, {"f32[1,2]{2,3}"}));
    ExpectOutputs(session, {"f32[1,2]{4,9}"});
  }
}

TEST_F(Loading, PassesOnlyAbiTypesToShapeRule) {
  const Probe probe = AddProbe();
  TestGraph g;
  const Model model = g.Build({g.Op("Doubled", {g.Input("f32[3,2]")}, {}, "str[1,1]")});
  EXPECT_TRUE(FailsWith(model.Compile(MakeOptions({probe.path})), "plugins are not offered operands"));
  EXPECT_EQ(probe.CountCalls("infer"), 0);
}

}  // namespace
}  // namespace tenon::testing
