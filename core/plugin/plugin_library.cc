#include "core/plugin/plugin_library.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>
#include <sstream>

#include "core/base/errors.h"
#include "core/base/text.h"
#include "core/isolation/proxy.h"
#include "core/platform/environment.h"
#include "core/platform/file_io.h"
#include "core/platform/fork.h"
#include "core/platform/shared_library.h"
#include "core/plugin/host.h"
#include "core/plugin/trial_load.h"

namespace tenon {
namespace {

namespace fs = std::filesystem;

// Copies the fields that both the plugin and this ABI version have, and zeroes the rest.
template <class Struct>
Struct ReadVersionedStruct(const Struct& raw) {
  Struct known = {};
  std::memcpy(&known, &raw, std::min(raw.struct_size, sizeof known));
  return known;
}

Result<TenonPluginEntry> FindEntry(const std::string& path) {
  TENON_ASSIGN(void* const library, InvokePlugin(OpenSharedLibrary, path));
  if (void* entry = FindExportedSymbol(library, TENON_PLUGIN_ENTRY_NAME))
    return reinterpret_cast<TenonPluginEntry>(entry);
  return MakeInvalidInputError("the library is not a Tenon plugin: it does not export {}", TENON_PLUGIN_ENTRY_NAME);
}

Result<TenonPlugin> CheckTable(const TenonPlugin* raw) {
  if (!raw || raw->struct_size < offsetof(TenonPlugin, name))
    return MakeInvalidInputError("the plugin's entry point returned no function table");
  if (raw->abi_major != TENON_ABI_MAJOR) {
    return MakeUnsupportedError(
        "the plugin needs ABI {}.{}, but this runtime provides {}.{}. Use a build of the plugin for ABI {}.x, or "
        "another version of Tenon.",
        raw->abi_major, raw->abi_minor, TENON_ABI_MAJOR, TENON_ABI_MINOR, TENON_ABI_MAJOR);
  }
  const TenonPlugin table = ReadVersionedStruct(*raw);
  const std::pair<const char*, bool> required[] = {
      {"name", table.name},
      {"version", table.version},
      {"list_devices", table.list_devices},
      {"open_device", table.open_device},
      {"close_device", table.close_device},
      {"query", table.query},
      {"compile", table.compile},
      {"destroy_program", table.destroy_program},
      {"destroy_context", table.destroy_context || !table.create_context},
      {"create_instance", table.create_instance},
      {"destroy_instance", table.destroy_instance},
      {"resize", table.resize},
      {"run", table.run},
  };
  for (const auto& [field, is_set] : required) {
    if (!is_set)
      return MakeInvalidInputError("the plugin's function table lacks `{}`, which every plugin must set", field);
  }
  TENON_TRY(CheckPluginName(table.name));
  return table;
}

// Also held during dlopen, so that a forked child never finds a library half initialized.
constinit ForkDelayingMutex library_mutex;

// By path, and by build if isolated. Call with `library_mutex` held.
std::map<std::pair<std::string, std::string>, PluginLibrary>& GetLoadedLibraries() {
  // Outlives every static that might use a plugin.
  static auto& libraries = *new std::map<std::pair<std::string, std::string>, PluginLibrary>;
  return libraries;
}

Result<TenonPlugin> LoadTable(const fs::path& path, const FileDescriptor& file, bool needs_trial,
                              std::unique_lock<ForkDelayingMutex>& lock) {
  TENON_TRY(CheckElfIsComplete(file));
  if (needs_trial) TENON_TRY(CheckPluginLoadsInChild(path));
  lock.lock();
  // Another thread may have loaded it meanwhile, and the entry point is called only once.
  const auto found = GetLoadedLibraries().find({path, ""});
  if (found != GetLoadedLibraries().end()) return found->second.table;
  TENON_ASSIGN(const TenonPluginEntry entry, FindEntry(path));
  return CheckTable(InvokePlugin(entry, &GetHostApi()));
}

Result<const PluginLibrary*> LoadLibrary(const std::string& path, const Options& options, bool allows_trial) {
  std::error_code error;
  const fs::path canonical_path = fs::canonical(path, error);
  if (error) return MakeError(ErrorCode::kNotFound, "cannot find the plugin {}: {}", QuoteText(path), error.message());
  // Each child loads the file as it is then, so a proxy is valid for one build only.
  const std::pair key(canonical_path.string(), options.isolate ? "isolated " + GetFileStamp(canonical_path) : "");
  std::unique_lock lock(library_mutex);
  if (const auto found = GetLoadedLibraries().find(key); found != GetLoadedLibraries().end()) return &found->second;
  lock.unlock();  // A child that hangs must not block other threads.

  FileDescriptor file = OpenForReading(canonical_path);
  if (!file) return MakeInvalidInputError("cannot open the plugin {}: {}", QuoteText(key.first), GetSystemErrorText());
  const bool needs_trial = allows_trial && canonical_path.parent_path() != GetOwnPluginDirectory();
  const Result<TenonPlugin> table = options.isolate ? isolation::MakeProxy(canonical_path, options.isolation_deadline)
                                                    : LoadTable(canonical_path, file, needs_trial, lock);
  if (!table.ok())
    return options.isolate ? table.error()
                           : AddErrorContext("cannot use the plugin " + QuoteText(key.first), table.error());
  if (options.isolate) lock.lock();
  return &GetLoadedLibraries()
              .try_emplace(key, PluginLibrary{key.first, *table, std::move(file), options.isolate})
              .first->second;
}

void AddPluginsIn(const fs::path& search_path, std::vector<std::string>& files) {
  std::error_code ignored;  // A missing or unreadable directory has no plugins.
  if (fs::is_regular_file(search_path, ignored)) return files.push_back(search_path);
  const auto first = std::ssize(files);
  for (const fs::directory_entry& entry : fs::directory_iterator(search_path, ignored)) {
    if (entry.path().extension() == ".so") files.push_back(entry.path());
  }
  std::sort(files.begin() + first, files.end());
}

}  // namespace

Result<const PluginLibrary*> PluginLibrary::Load(const std::string& path, const Options& options) {
  return LoadLibrary(path, options, /*allows_trial=*/true);
}

Result<const PluginLibrary*> PluginLibrary::LoadWithoutTrial(const std::string& path) {
  return LoadLibrary(path, {}, /*allows_trial=*/false);
}

Result<std::vector<DeviceInfo>> PluginLibrary::ListDevices() const {
  struct List : TenonDeviceList {
    std::vector<DeviceInfo> devices;
  };
  const auto add = [](TenonDeviceList* self, const TenonDeviceInfo* raw) {
    const TenonDeviceInfo device = ReadVersionedStruct(*raw);
    static_cast<List*>(self)->devices.push_back(
        {device.name ? device.name : "", device.driver ? device.driver : "", device.kind, device.flags});
  };
  List list = {{sizeof(TenonDeviceList), add}};
  const Status listed = CallPlugin(table.list_devices, &list);
  if (!listed.ok())
    return AddErrorContext(fmt::format("plugin '{}' cannot list its devices", table.name), listed.error());
  return std::move(list.devices);
}

std::vector<std::string> ListPluginFiles() {
  std::vector<std::string> files;
  std::istringstream search_paths(GetTrustedEnvironmentVariable("TENON_PLUGIN_PATH"));
  // An empty entry does not mean the working directory here, as it does in PATH.
  for (std::string search_path; std::getline(search_paths, search_path, ':');) {
    if (!search_path.empty()) AddPluginsIn(search_path, files);
  }
  AddPluginsIn(GetOwnPluginDirectory(), files);
  return files;
}

bool IsPluginPath(std::string_view name_or_path) { return name_or_path.contains('/') || name_or_path.ends_with(".so"); }

Result<const PluginLibrary*> FindPlugin(const std::string& name_or_path, const Options& options) {
  if (IsPluginPath(name_or_path)) return PluginLibrary::Load(name_or_path, options);
  const std::vector<std::string> files = ListPluginFiles();
  // The conventional file name avoids loading every other plugin to read its name.
  for (const std::string& file : files) {
    if (file.ends_with("/libtenon_" + name_or_path + ".so")) return PluginLibrary::Load(file, options);
  }
  std::vector<std::string> names = {"auto", "reference"};
  for (const std::string& file : files) {
    Result<const PluginLibrary*> library = PluginLibrary::Load(file, options);
    if (!library.ok()) continue;
    if (names.emplace_back((*library)->table.name) == name_or_path) return library;
  }
  return MakeError(ErrorCode::kNotFound,
                   "there is no accelerator {}. Choose from {}; or give a plugin's path, or add its directory to "
                   "TENON_PLUGIN_PATH.",
                   QuoteText(name_or_path), Join(names));
}

}  // namespace tenon
