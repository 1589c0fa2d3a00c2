// The CPUs and memory that the process may use. tenon/limits.h declares GetDefaultMemoryLimit.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace tenon {

// Each is the lowest limit of the process's cgroup and its visible ancestors, in version 1 or 2; nullopt if none has
// one. `root_directory` is prefixed to every path that is read, and is empty except in tests.
std::optional<int64_t> ReadCgroupCpuCount(const std::string& root_directory);  // A fractional quota is rounded up.
std::optional<int64_t> ReadCgroupMemoryBytes(const std::string& root_directory);

// The CPUs in the calling thread's affinity mask, capped by the cgroup's quota, which each process reads once.
int GetDefaultThreadCount();

// The index of the CPU that is running the calling thread, or -1 if unknown.
int GetCurrentCpu();
// If the calling thread is running on `cpu`, moves it to another CPU or yields. Its affinity mask is preserved.
void MigrateFromCpu(int cpu);

}  // namespace tenon
