// Compiled partitions in `cache_dir`. Any cache error only causes a recompile.
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>

#include "tests/sdk/support/probe.h"

namespace tenon::testing {
namespace {

namespace fs = std::filesystem;

class Cache : public ProbeTest {
 protected:
  Cache() { options.cache_dir = cache_directory; }

  // Compiles the model afresh, checks a run, and returns how many programs the device had to compile.
  size_t CountCompiles(int rows = 1, float weight = 10) {
    const size_t before = probe.CountCallsInThisProcess("compile");
    Session session = Open(MakeWeightedModel(weight), options);
    ExpectWeightedRuns(session, rows, weight);
    EXPECT_EQ(FormatPlan(session), "probe resizable FULLY_CONNECTED");
    return probe.CountCallsInThisProcess("compile") - before;
  }

  std::vector<fs::path> ListCacheFiles() const { return {fs::directory_iterator(cache_directory), {}}; }

  const Probe probe = AddProbe();
  const fs::path cache_directory = directory / "cache" / "programs";
  Options options = MakeOptions({probe.path});
};

void FlipByte(const fs::path& path, std::streamoff offset) {
  std::fstream file(path);
  const int byte = file.seekg(offset).get();
  file.seekp(offset).put(static_cast<char>(~byte));
}

TEST_F(Cache, HitsInLaterProcess) {
  EXPECT_EQ(RunApp([&] { EXPECT_EQ(CountCompiles(1) + CountCompiles(4), 2); }), 0);
  EXPECT_EQ(CountCompiles(1) + CountCompiles(4), 0);
  EXPECT_EQ(probe.CountCalls("load"), 2);
}

TEST_F(Cache, SharesEntriesWithIsolatedPlugin) {
  options.isolate = true;
  CountCompiles();
  options.isolate = false;
  EXPECT_EQ(CountCompiles(1) + CountCompiles(2), 1);
  options.isolate = true;
  CountCompiles(2);
  EXPECT_EQ(probe.CountCalls("compile"), 2);
}

// The two have the same names for everything, and differ in one weight.
TEST_F(Cache, DistinguishesModelsByWeights) {
  EXPECT_EQ(CountCompiles(1, 10) + CountCompiles(1, 20), 2);
  EXPECT_EQ(CountCompiles(1, 10) + CountCompiles(1, 20), 0);
}

TEST_F(Cache, MissesWhenConfigurationChanges) {
  const std::pair<const char*, std::function<void()>> changes[] = {
      {"precision", [&] { options.precision = Precision::kExact; }},
      {"threads", [&] { options.threads = 2; }},
      {"an option", [&] { options.plugin_options["probe"]["max_tensor_bytes"] = "4096"; }},
      {"the driver", [&] { probe.SetScript({{"driver", "2"}}); }},
  };
  CountCompiles();
  for (const auto& [name, change] : changes) {
    change();
    EXPECT_EQ(CountCompiles(), 1) << name;
    EXPECT_EQ(CountCompiles(), 0) << name;
  }
}

TEST_F(Cache, KeysOnPluginContentsNotPath) {
  CountCompiles();
  for (const bool is_rebuilt : {false, true}) {
    const Probe other = AddProbe();
    if (is_rebuilt) std::ofstream(other.path, std::ios::app) << "another build";
    options.accelerators = {other.path};
    CountCompiles();
    EXPECT_EQ(other.CountCalls("compile"), is_rebuilt ? 1 : 0);
  }
}

TEST_F(Cache, ReplacesCorruptEntry) {
  CountCompiles(1, 20);
  fs::rename(ListCacheFiles().at(0), directory / "foreign");
  CountCompiles();
  const fs::path entry = ListCacheFiles().at(0);
  const auto size = static_cast<std::streamoff>(fs::file_size(entry));
  const std::pair<const char*, std::function<void()>> damages[] = {
      {"empty", [&] { fs::resize_file(entry, 0); }},
      {"truncated", [&] { fs::resize_file(entry, size - 1); }},
      {"lengthened", [&] { fs::resize_file(entry, size + 1); }},
      {"a byte of the header", [&] { FlipByte(entry, 0); }},
      {"another format", [&] { FlipByte(entry, 7); }},
      {"a byte of the program", [&] { FlipByte(entry, size - 126); }},
      {"another model's entry", [&] { fs::rename(directory / "foreign", entry); }},
  };
  for (const auto& [name, damage] : damages) {
    damage();
    EXPECT_EQ(CountCompiles(), 1) << name;
    EXPECT_EQ(CountCompiles(), 0) << name;
  }
  EXPECT_TRUE(events.empty());
}

TEST_F(Cache, EvictsOnlyLeastRecentlyUsedEntries) {
  CountCompiles(1);
  const size_t entry_bytes = fs::file_size(ListCacheFiles().at(0));
  std::ofstream(cache_directory / "notes.txt") << std::string(10 * entry_bytes, 'x');
  options.cache_bytes = 2 * entry_bytes;
  EXPECT_EQ(CountCompiles(2) + CountCompiles(1), 1);
  EXPECT_EQ(CountCompiles(3), 1);
  EXPECT_EQ(ListCacheFiles().size(), 3);
  EXPECT_EQ(CountCompiles(1) + CountCompiles(3), 0);
  EXPECT_EQ(CountCompiles(2), 1);

  options.cache_bytes = entry_bytes - 1;
  EXPECT_EQ(CountCompiles(4), 1);
  EXPECT_TRUE(HasEvent("raise cache_bytes"));
  EXPECT_EQ(ListCacheFiles(), std::vector{cache_directory / "notes.txt"});
}

TEST_F(Cache, LeavesForeignFilesAndLinksWithEntryNames) {
  CountCompiles(1);
  const fs::path entry = ListCacheFiles().at(0);
  options.cache_bytes = fs::file_size(entry);
  const fs::path foreign_file = cache_directory / (std::string(32, '0') + ".tenon-cache");
  std::ofstream(foreign_file) << "not an entry";
  fs::remove(entry);
  fs::create_symlink(foreign_file, entry);
  const auto modification_time = fs::last_write_time(foreign_file);

  EXPECT_EQ(CountCompiles(1) + CountCompiles(2) + CountCompiles(3), 3);
  EXPECT_TRUE(HasEvent("is not a regular file"));
  EXPECT_EQ(ListCacheFiles().size(), 3);
  EXPECT_EQ(fs::read_symlink(entry), foreign_file);
  EXPECT_EQ(fs::last_write_time(foreign_file), modification_time);
}

TEST_F(Cache, CreatesEntriesAndDirectoriesWithUmask) {
  const mode_t original_mask = umask(0027);
  CountCompiles();
  umask(original_mask);
  EXPECT_EQ(fs::status(cache_directory).permissions(), fs::perms{0750});
  EXPECT_EQ(fs::status(ListCacheFiles().at(0)).permissions(), fs::perms{0640});
}

TEST_F(Cache, IsSharedByProcessesThatEvictEachOthersEntries) {
  CountCompiles();
  options.cache_bytes = 3 * fs::file_size(ListCacheFiles().at(0));
  std::vector<pid_t> apps(4);
  for (int app = 0; app < std::ssize(apps); ++app) {
    apps[app] = StartApp([&] {
      for (int iteration = 0; iteration < 20; ++iteration)
        CountCompiles(1 + (iteration + app) % 3, iteration % 2 == 0 ? 10 : 20);
    });
  }
  for (const pid_t app : apps) EXPECT_EQ(WaitForApp(app), 0);
  CountCompiles(9);
  EXPECT_EQ(ListCacheFiles().size(), 3);
}

TEST_F(Cache, ReportsFailedWriteAsNote) {
  const auto app = [&] {
    options.accelerators = {FROZEN_PLUGIN};  // The probe's own log would exceed the limit.
    const rlimit file_size_limit = {400, 400};
    setrlimit(RLIMIT_FSIZE, &file_size_limit);
    Session session = Open(MakeWeightedModel(), options);
    ExpectWeightedRuns(session);
    EXPECT_TRUE(HasEvent("cannot add to the cache"));
  };
  EXPECT_EQ(RunApp(app), 0);
  EXPECT_TRUE(ListCacheFiles().empty());
}

// Mounts a file system of `bytes` on `directory`, which only this process sees. False if the system forbids it.
bool MountSmallDisk(const fs::path& directory, size_t bytes) {
  const std::string user = "0 " + std::to_string(geteuid()) + " 1";
  const std::string group = "0 " + std::to_string(getegid()) + " 1";
  const auto set = [](const char* file, const std::string& text) {
    return (std::ofstream(fs::path("/proc/self") / file) << text).flush().good();
  };
  // The mounts of a new user namespace never propagate back.
  return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && set("setgroups", "deny") && set("uid_map", user) &&
         set("gid_map", group) &&
         mount("tmpfs", directory.c_str(), "tmpfs", 0, ("size=" + std::to_string(bytes)).c_str()) == 0;
}

TEST_F(Cache, RunsAndRecoversWhenDiskIsFull) {
  constexpr size_t kDiskBytes = 1 << 18;
  fs::create_directories(cache_directory);
  if (RunApp([&] { _exit(MountSmallDisk(cache_directory, kDiskBytes) ? 0 : 1); }) != 0) {
    GTEST_SKIP() << "this system does not let a process mount a tmpfs in namespaces of its own";
  }
  const auto app = [&] {
    ASSERT_TRUE(MountSmallDisk(cache_directory, kDiskBytes));
    CountCompiles(1);
    std::ofstream(cache_directory / "filler") << std::string(kDiskBytes, 'x');
    EXPECT_EQ(CountCompiles(1), 0);
    EXPECT_EQ(CountCompiles(2), 1);
    EXPECT_TRUE(HasEvent("No space left on device"));
    fs::remove(cache_directory / "filler");
    EXPECT_EQ(ListCacheFiles().size(), 1) << "a temporary file was left behind";
    EXPECT_EQ(CountCompiles(2), 1);
    EXPECT_EQ(CountCompiles(2), 0);
  };
  EXPECT_EQ(RunApp(app), 0);
}

TEST_F(Cache, HitsInReadOnlyDirectory) {
  CountCompiles(1);
  using fs::perms;
  for (const auto& each : fs::recursive_directory_iterator(directory)) fs::permissions(each, perms::all);
  fs::permissions(directory, perms::all);
  fs::permissions(cache_directory, perms::owner_write | perms::group_write | perms::others_write,
                  fs::perm_options::remove);
  const auto app = [&] {
    constexpr uid_t kNobody = 65534;
    ASSERT_TRUE(geteuid() != 0 || setuid(kNobody) == 0) << "root may write anywhere";
    EXPECT_EQ(CountCompiles(1), 0);
    EXPECT_EQ(CountCompiles(2), 1);
    EXPECT_TRUE(HasEvent("Permission denied"));
  };
  EXPECT_EQ(RunApp(app), 0);
  fs::permissions(cache_directory, perms::all);
}

TEST_F(Cache, LeavesNoEntryWhenKilledDuringWrite) {
  probe.SetScript({{"saved", "kill"}});
  EXPECT_EQ(WTERMSIG(RunApp([&] { CountCompiles(); })), SIGKILL);
  const fs::path temporary_file = ListCacheFiles().at(0);
  probe.SetScript({});
  options.cache_bytes = fs::file_size(temporary_file);
  EXPECT_EQ(CountCompiles(), 1);
  EXPECT_EQ(CountCompiles(), 0);
  EXPECT_FALSE(fs::exists(temporary_file));
}

}  // namespace
}  // namespace tenon::testing
