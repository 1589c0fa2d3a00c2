// cgroup limits, read from mock directory trees.
#include "core/platform/system_resources.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>

namespace tenon::testing {
namespace {

namespace fs = std::filesystem;

struct CgroupCase {
  const char* name;
  const char* membership;
  const char* mounts;
  std::map<std::string, std::string> files;
  std::optional<int64_t> expected_cpu_count;
  std::optional<int64_t> expected_memory_bytes;
};

constexpr const char* kVersion2Mount = "42 27 0:38 / /cg rw,relatime shared:9 - cgroup2 cgroup2 rw\n";
constexpr const char* kHybridMounts =
    "36 27 0:31 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
    "37 27 0:32 / /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
    "38 27 0:33 / /cg/memory rw - cgroup cgroup rw,memory\n"
    "39 27 0:34 / /cg/unified rw - cgroup2 cgroup2 rw\n";
constexpr const char* kHybridMembership = "3:cpuset:/other\n2:cpu,cpuacct:/a/b\n1:memory:/m\n0::/\n";

const CgroupCase kCgroupCases[] = {
    {"no cgroups", "", "", {}, {}, {}},
    {"v2, unlimited", "0::/a\n", kVersion2Mount, {{"cg/a/cpu.max", "max 100000"}, {"cg/a/memory.max", "max"}}, {}, {}},
    {"v2, in a cgroup namespace",
     "0::/\n",
     kVersion2Mount,
     {{"cg/cpu.max", "150000 100000"}, {"cg/memory.max", "4096"}},
     2,
     4096},
    {"v2, limited by different ancestors",
     "0::/a/b/c\n",
     kVersion2Mount,
     {{"cg/a/cpu.max", "300000 100000"},
      {"cg/a/b/cpu.max", "400000 50000"},
      {"cg/a/b/memory.max", "1000"},
      {"cg/a/b/c/memory.max", "2000"},
      {"cg/sibling/cpu.max", "100000 100000"}},
     3,
     1000},
    {"v1, limited by the parent",
     kHybridMembership,
     kHybridMounts,
     {{"cg/cpu/a/cpu.cfs_quota_us", "10000"},
      {"cg/cpu/a/cpu.cfs_period_us", "100000"},
      {"cg/cpu/a/b/cpu.cfs_quota_us", "-1"},
      {"cg/cpu/a/b/cpu.cfs_period_us", "100000"},
      {"cg/memory/memory.limit_in_bytes", "9223372036854771712"},
      {"cg/memory/m/memory.limit_in_bytes", "8192"}},
     1,
     8192},
    {"v1, with a subtree mounted at an escaped path",
     "1:cpu:/docker/x/job\n",
     "37 27 0:32 /docker/x /c\\040g rw - cgroup cgroup rw,cpu\n38 27 0:32 /docker/y /y rw - cgroup cgroup rw,cpu\n",
     {{"c g/job/cpu.cfs_quota_us", "400000"},
      {"c g/job/cpu.cfs_period_us", "100000"},
      {"y/cpu.cfs_quota_us", "100000"},
      {"y/cpu.cfs_period_us", "100000"}},
     4,
     {}},
};

TEST(SystemResources, ReadsLowestCgroupLimits) {
  for (const CgroupCase& row : kCgroupCases) {
    SCOPED_TRACE(row.name);
    std::string root_directory = fs::temp_directory_path() / "tenon-test-XXXXXX";
    ASSERT_NE(mkdtemp(root_directory.data()), nullptr);
    auto files = row.files;
    files["proc/self/cgroup"] = row.membership;
    files["proc/self/mountinfo"] = row.mounts;
    for (const auto& [name, contents] : files) {
      const fs::path path = fs::path(root_directory) / name;
      fs::create_directories(path.parent_path());
      std::ofstream(path) << contents;
    }
    EXPECT_EQ(ReadCgroupCpuCount(root_directory), row.expected_cpu_count);
    EXPECT_EQ(ReadCgroupMemoryBytes(root_directory), row.expected_memory_bytes);
    fs::remove_all(root_directory);
  }
}

}  // namespace
}  // namespace tenon::testing
