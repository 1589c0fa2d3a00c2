#include "core/selection/device_probe.h"

#include <algorithm>
#include <map>

#include "core/cache/cache_directory.h"
#include "core/isolation/proxy.h"
#include "core/isolation/reply.h"
#include "core/platform/environment.h"
#include "core/platform/file_io.h"
#include "core/platform/fork.h"

namespace tenon {
namespace {

// Other variables differ from one shell, job or test to the next, and each difference would cost a child process.
bool IsDriverEnvironmentVariable(std::string_view name) {
  constexpr std::string_view kPrefixes[] = {"CL_",   "CUDA_",   "HIP_", "HSA_",   "LD_",
                                            "MESA_", "NVIDIA_", "ROC",  "TENON_", "ZE_"};
  constexpr std::string_view kSubstrings[] = {"DEVICE", "DRIVER", "GPU", "ICD", "NPU_", "OCL", "OPENCL", "RUSTICL"};
  return std::ranges::any_of(kPrefixes, [&](std::string_view start) { return name.starts_with(start); }) ||
         std::ranges::any_of(kSubstrings, [&](std::string_view part) { return name.contains(part); });
}

void AddEnvironment(Hasher& hasher) {
  std::vector<std::string> variables = ListEnvironmentVariables();
  std::ranges::sort(variables);
  for (const std::string& variable : variables) {
    const std::string name = variable.substr(0, variable.find('='));
    if (!IsDriverEnvironmentVariable(name)) continue;
    hasher.AddText(variable);
    // These name the paths where drivers are registered.
    if (name.contains("ICD")) hasher.AddText(GetFileStamp(variable.substr(variable.find('=') + 1)));
  }
}

Digest ComputeProbeKey(const std::string& file) {
  Hasher hasher;
  hasher.AddText(file);
  hasher.AddText(GetFileStamp(file));
  // Installing a driver or plugging in a device changes one of these.
  for (const char* path : {"/etc/ld.so.cache", "/etc/OpenCL/vendors", "/dev", "/dev/dri", "/dev/accel"}) {
    hasher.AddText(GetFileStamp(path));
  }
  hasher.AddText(ReadBootId());
  const UserIdentity user = GetUserIdentity();
  hasher.AddList(user.group_ids.data(), user.group_ids.size());
  AddEnvironment(hasher);
  // Entries expire daily, in case the key misses a change.
  const auto day = std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now());
  hasher.AddNumbers(user.effective_user_id, day.time_since_epoch().count(), TENON_ABI_MAJOR, TENON_ABI_MINOR);
  return hasher.digest();
}

// Works without a writable cache directory. Failures are cached only here, since they may be transient.
using ProbeCache = std::map<std::string, std::pair<Digest, Result<PluginDescription>>>;
constinit ForkDelayingMutex probe_cache_mutex;

// Call with `probe_cache_mutex` held.
ProbeCache& GetProbeCache() {
  static ProbeCache& cache = *new ProbeCache;  // Outlives every static that might compile a model.
  return cache;
}

void CacheInProcess(const std::string& file, Digest key, const Result<PluginDescription>& result) {
  const std::scoped_lock lock(probe_cache_mutex);
  GetProbeCache().insert_or_assign(file, std::pair(key, result));
}

}  // namespace

Result<PluginDescription> ProbeDevices(const std::string& file, std::chrono::milliseconds timeout) {
  const Digest key = ComputeProbeKey(file);
  Result<PluginDescription> result = isolation::DescribeInChild(file, /*open_devices=*/true, timeout);
  if (!result.ok() || !result->loads_drivers()) return result;

  const auto opened = [](const DeviceDescription& device) { return device.error.empty(); };
  if (const auto directory = FindDeviceCache(); directory && std::ranges::all_of(result->devices, opened)) {
    // If the store fails, the next process probes again.
    static_cast<void>(directory->Store(key, [&](const CacheDirectory::Append& append) {
      append(isolation::EncodeReply({.plugin = *result}));
      return Status();
    }));
  }
  CacheInProcess(file, key, result);
  return result;
}

void CacheProbeFailure(const std::string& file, const Error& failure) {
  CacheInProcess(file, ComputeProbeKey(file), failure);
}

std::optional<Result<PluginDescription>> FindCachedProbe(const std::string& file) {
  const Digest key = ComputeProbeKey(file);
  {
    const std::scoped_lock lock(probe_cache_mutex);
    const auto found = GetProbeCache().find(file);
    if (found != GetProbeCache().end() && found->second.first == key) return found->second.second;
  }
  const std::optional<CacheDirectory> directory = FindDeviceCache();
  const std::optional<SharedBytes> saved = directory ? directory->Find(key) : std::nullopt;
  if (!saved) return std::nullopt;
  Result<isolation::Reply> reply = isolation::DecodeReply(saved->span());
  if (!reply.ok() || !reply->plugin) return std::nullopt;
  return *std::move(reply->plugin);
}

}  // namespace tenon
