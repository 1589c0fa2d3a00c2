// Finds plugins' files and loads them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/backend/plugin_description.h"
#include "core/platform/file_descriptor.h"
#include "tenon/options.h"

namespace tenon {

struct PluginLibrary {
  // Each file is loaded once, and stays for the life of the process. With `options.isolate` it is loaded only in child
  // processes, and `table` is a proxy for it.
  static Result<const PluginLibrary*> Load(const std::string& path, const Options& options = {});
  // For the child process itself: Load first tries in a child any plugin that is not installed with Tenon.
  static Result<const PluginLibrary*> LoadWithoutTrial(const std::string& path);

  Result<std::vector<DeviceInfo>> ListDevices() const;

  std::string path;
  TenonPlugin table;    // Validated. Fields newer than the plugin are zero.
  FileDescriptor file;  // The build that was loaded, even if another has replaced it since.
  bool is_isolated = false;
};

// The plugins in TENON_PLUGIN_PATH, then Tenon's own.
std::vector<std::string> ListPluginFiles();
// Anything with a slash, or ending in ".so", is a path.
bool IsPluginPath(std::string_view name_or_path);
Result<const PluginLibrary*> FindPlugin(const std::string& name_or_path, const Options& options = {});

}  // namespace tenon
