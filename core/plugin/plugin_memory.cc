#include "core/plugin/plugin_memory.h"

#include <cstdint>
#include <cstdlib>
#include <new>
#include <utility>

#include "core/base/memory.h"
#include "core/base/memory_budget.h"

namespace tenon {
namespace {

thread_local PluginAllocationScope* current_allocation_scope = nullptr;

// Precedes each allocation.
struct alignas(kHostAlignment) AllocationHeader {
  MemoryBudget::Reservation reservation;
};

}  // namespace

PluginAllocationScope::PluginAllocationScope() : outer_scope(std::exchange(current_allocation_scope, this)) {}

PluginAllocationScope::~PluginAllocationScope() { current_allocation_scope = outer_scope; }

void* AllocatePluginMemory(size_t bytes) noexcept try {
  Result<MemoryBudget::Reservation> reservation = current_allocation_scope
                                                      ? MemoryBudget::Reservation::Reserve(bytes, bytes, nullptr)
                                                      : MemoryBudget::Reservation();
  if (!reservation.ok()) {
    current_allocation_scope->limit_status = reservation.error();
    return nullptr;
  }
  if (bytes >= SIZE_MAX / 2) return nullptr;
  void* const memory =
      std::aligned_alloc(kHostAlignment, sizeof(AllocationHeader) + AlignUp(bytes + kHostPadding, kHostAlignment));
  return memory ? new (memory) AllocationHeader{*std::move(reservation)} + 1 : nullptr;
} catch (const std::exception&) {
  return nullptr;  // Formatting the limit's error message failed to allocate.
}

void ReleasePluginMemory(void* memory) noexcept {
  if (!memory) return;
  AllocationHeader* const header = static_cast<AllocationHeader*>(memory) - 1;
  std::destroy_at(header);
  std::free(header);
}

}  // namespace tenon
