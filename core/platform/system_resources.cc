#include "core/platform/system_resources.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <sstream>
#include <thread>
#include <vector>

#include "core/platform/fork.h"
#include "tenon/limits.h"

namespace tenon {
namespace {

bool ContainsController(const std::string& comma_separated_list, const std::string& controller) {
  return ("," + comma_separated_list + ",").contains("," + controller + ",");
}

struct CgroupMembership {
  bool is_version_1 = false;
  std::string path;
};

// Each line is "ID:CONTROLLERS:PATH". A controller that no version 1 hierarchy lists belongs to version 2.
CgroupMembership ReadCgroupMembership(const std::string& root_directory, const std::string& controller) {
  CgroupMembership membership;
  std::ifstream file(root_directory + "/proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, path);) {
    if (ContainsController(controllers, controller)) return {true, path};
    if (controllers.empty()) membership.path = path;
  }
  return membership;
}

// mountinfo writes a space or a backslash in a path as a backslash and three octal digits.
std::string UnescapeMountPath(std::string path) {
  for (size_t index = 0; (index = path.find('\\', index)) != std::string::npos && index + 3 < path.size(); ++index) {
    path.replace(index, 4, 1, static_cast<char>(std::strtol(path.substr(index + 1, 3).c_str(), nullptr, 8)));
  }
  return path;
}

// The directories of the process's cgroup and of its ancestors, up to the mount point.
std::vector<std::string> ListCgroupDirectories(const std::string& root_directory, const std::string& controller) {
  const auto [is_version_1, cgroup_path] = ReadCgroupMembership(root_directory, controller);
  std::vector<std::string> directories;
  std::ifstream mounts(root_directory + "/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    const size_t separator = line.find(is_version_1 ? " - cgroup " : " - cgroup2 ");
    if (separator == std::string::npos) continue;
    if (is_version_1 && !ContainsController(line.substr(line.rfind(' ') + 1), controller)) continue;
    std::string skipped, mount_root, mount_point;
    std::istringstream(line) >> skipped >> skipped >> skipped >> mount_root >> mount_point;
    // A container's mount shows only the subtree at `mount_root`.
    mount_root = mount_root == "/" ? "" : UnescapeMountPath(mount_root);
    if (!(cgroup_path + "/").starts_with(mount_root + "/")) continue;
    const std::string mount_directory = root_directory + UnescapeMountPath(mount_point);
    directories.push_back(mount_directory);
    std::string subpath = cgroup_path.substr(mount_root.size());
    for (; subpath.size() > 1; subpath.resize(subpath.rfind('/'))) directories.push_back(mount_directory + subpath);
  }
  return directories;
}

// `read_limit` returns 0 or less for a directory that sets no limit.
std::optional<int64_t> FindLowestLimit(const std::vector<std::string>& directories,
                                       int64_t (*read_limit)(const std::string& directory)) {
  std::optional<int64_t> lowest_limit;
  for (const std::string& directory : directories) {
    if (const int64_t limit = read_limit(directory); limit > 0) {
      lowest_limit = std::min(limit, lowest_limit.value_or(limit));
    }
  }
  return lowest_limit;
}

// A missing file, or "max", leaves a number at 0.
int64_t ReadCpuCountLimit(const std::string& directory) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(directory + "/cpu.max") >> quota >> period)) {
    std::ifstream(directory + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(directory + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? (quota - 1) / period + 1 : 0;
}

int64_t ReadMemoryBytesLimit(const std::string& directory) {
  int64_t bytes = 0;
  if (!(std::ifstream(directory + "/memory.max") >> bytes))
    std::ifstream(directory + "/memory.limit_in_bytes") >> bytes;
  return bytes;
}

}  // namespace

std::optional<int64_t> ReadCgroupCpuCount(const std::string& root_directory) {
  return FindLowestLimit(ListCgroupDirectories(root_directory, "cpu"), ReadCpuCountLimit);
}

std::optional<int64_t> ReadCgroupMemoryBytes(const std::string& root_directory) {
  return FindLowestLimit(ListCgroupDirectories(root_directory, "memory"), ReadMemoryBytesLimit);
}

// These two cache in atomics, because a fork during the initialization of a static would leave its guard locked.
int GetDefaultThreadCount() {
  static std::atomic<int64_t> quota_cpu_count = 0;
  static std::atomic<int> quota_fork_generation = 0;
  if (quota_fork_generation != GetForkGeneration()) {
    quota_cpu_count = ReadCgroupCpuCount("").value_or(INT64_MAX);
    quota_fork_generation = GetForkGeneration();
  }
  cpu_set_t cpus;
  const int affinity_cpu_count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
  return static_cast<int>(std::min<int64_t>(affinity_cpu_count, quota_cpu_count));
}

size_t GetDefaultMemoryLimit() {
  static std::atomic<size_t> limit_bytes = 0;
  if (limit_bytes == 0) {
    const int64_t physical_bytes = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
    limit_bytes = std::min(physical_bytes, ReadCgroupMemoryBytes("").value_or(physical_bytes)) / 4 * 3;
  }
  return limit_bytes;
}

int GetCurrentCpu() { return sched_getcpu(); }

void MigrateFromCpu(int cpu) {
  cpu_set_t allowed;
  if (cpu < 0 || sched_getcpu() != cpu || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(cpu, &others);
  if (sched_setaffinity(0, sizeof others, &others) != 0) return std::this_thread::yield();
  sched_setaffinity(0, sizeof allowed, &allowed);
}

}  // namespace tenon
