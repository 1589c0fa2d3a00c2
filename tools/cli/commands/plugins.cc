// tenon plugins: the plugins on this machine, and their devices.
#include <fmt/core.h>

#include "core/base/text.h"
#include "tenon/json.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/text/table.h"

namespace tenon::cli {
namespace {

void PrintPlugin(const PluginInfo& plugin) {
  Table table;
  for (const PluginInfo::Device& device : plugin.devices) {
    table.Add({device.accelerator, device.kind, device.fixed_shapes ? "fixed shapes" : "any shape",
               device.driver.empty() ? device.name : fmt::format("{} ({})", device.name, device.driver)});
    if (!device.extensions.empty()) table.Add({"", "", "extensions", Join(device.extensions)});
  }
  if (!plugin.error.empty()) {
    table.Add({"cannot be used: " + plugin.error});
  } else if (plugin.devices.empty()) {
    table.Add({"no devices"});
  }
  table.Print(fmt::format("{} {}, {}", plugin.name, plugin.version, plugin.path.empty() ? "built in" : plugin.path));
}

}  // namespace

Action DeclarePluginsCommand(Arguments arguments) {
  const auto json = std::make_shared<bool>();
  arguments.AddSwitch("--json", "Print JSON", *json);
  return [json] {
    const std::vector<PluginInfo> plugins = ListPlugins();
    if (*json) {
      fmt::print("{}\n", ToJson(plugins));
    } else {
      for (const PluginInfo& plugin : plugins) PrintPlugin(plugin);
    }
    return Status();
  };
}

}  // namespace tenon::cli
