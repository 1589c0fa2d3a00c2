// Finds a vendor's library in an installed Python wheel, without running Python.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(hidden)

namespace tenon::plugin {
namespace detail {

// The entries of `directory` whose names begin with `prefix`, sorted. None if it cannot be read.
inline std::vector<std::filesystem::path> ListEntries(const std::filesystem::path& directory, std::string_view prefix) {
  std::vector<std::filesystem::path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with(prefix)) entries.push_back(entry->path());
  }
  std::ranges::sort(entries);
  return entries;
}

// Omits empty entries, which would mean the working directory.
inline std::vector<std::filesystem::path> ReadPathList(const char* variable) {
  const char* value = secure_getenv(variable);
  std::istringstream list(value ? value : "");
  std::vector<std::filesystem::path> paths;
  for (std::string path; std::getline(list, path, ':');) {
    if (!path.empty()) paths.emplace_back(path);
  }
  return paths;
}

inline std::vector<std::filesystem::path> ListPackageDirectories() {
  namespace fs = std::filesystem;
  std::vector<fs::path> directories = ReadPathList("PYTHONPATH");
  static const char kAddressInPlugin = 0;
  if (Dl_info plugin; dladdr(&kAddressInPlugin, &plugin) != 0) {
    for (fs::path path = plugin.dli_fname; path.has_relative_path(); path = path.parent_path()) {
      if (path.filename().string().ends_with("-packages")) directories.push_back(path);
    }
  }
  std::vector<fs::path> prefixes;
  // The path by which Python was started names its virtual environment, which /proc/self/exe does not.
  if (const fs::path program = program_invocation_name; program.filename().string().starts_with("python")) {
    if (program.has_parent_path()) prefixes.push_back(program.parent_path() / "..");
  }
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    for (const fs::path& prefix : ReadPathList(variable)) prefixes.push_back(prefix);
  }
  for (const fs::path& home : ReadPathList("HOME")) prefixes.push_back(home / ".local");
  for (const fs::path& programs : ReadPathList("PATH")) {
    if (programs.is_absolute()) prefixes.push_back(programs / "..");
  }
  for (const fs::path& prefix : prefixes) {
    for (const fs::path& python : ListEntries(prefix / "lib", "python3")) {
      directories.insert(directories.end(), {python / "site-packages", python / "dist-packages"});
    }
  }
  return directories;
}

}  // namespace detail

// Returns the first file in a wheel's `directory`, such as "openvino/libs", whose name begins with `name_prefix`.
// Searches PYTHONPATH, the packages beside the plugin, and those of the running Python, of the active environment, of
// the user, and of each prefix on PATH.
inline std::optional<std::filesystem::path> FindWheelFile(std::string_view directory, std::string_view name_prefix) {
  for (const std::filesystem::path& packages : detail::ListPackageDirectories()) {
    const auto files = detail::ListEntries(packages / directory, name_prefix);
    if (!files.empty()) return files.front();
  }
  return std::nullopt;
}

}  // namespace tenon::plugin

#pragma GCC visibility pop
