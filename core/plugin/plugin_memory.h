// TenonHost::allocate and TenonHost::release, and the accounting of that memory.
#pragma once

#include <cstddef>

#include "core/plugin/host.h"

namespace tenon {

void* AllocatePluginMemory(size_t bytes) noexcept;
void ReleasePluginMemory(void* memory) noexcept;

// During its lifetime, AllocatePluginMemory on this thread is charged to the MemoryBudget in scope.
struct PluginAllocationScope {
  PluginAllocationScope();
  PluginAllocationScope(const PluginAllocationScope&) = delete;
  PluginAllocationScope& operator=(const PluginAllocationScope&) = delete;
  ~PluginAllocationScope();

  PluginAllocationScope* const outer_scope;
  Status limit_status;  // The error of the last allocation that exceeded the budget, if any.
};

// CallPlugin for a function that allocates for a session. A failure caused by the memory limit has the limit's error.
template <class Function, class... Args>
Status CallPluginWithinLimit(Function function, Args... arguments) {
  PluginAllocationScope scope;  // NOLINT(misc-const-correctness): AllocatePluginMemory writes to it.
  const Status status = CallPlugin(function, arguments...);
  return status.ok() || scope.limit_status.ok() ? status : scope.limit_status;
}

}  // namespace tenon
