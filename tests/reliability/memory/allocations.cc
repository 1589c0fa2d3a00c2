#include "tests/reliability/memory/allocations.h"

#include <cstdlib>
#include <new>

namespace tenon::testing {
namespace {

thread_local AllocationTracker* active_tracker = nullptr;

}  // namespace

AllocationTracker::AllocationTracker(int64_t failing_index) : failing_index(failing_index) { active_tracker = this; }

AllocationTracker::~AllocationTracker() { active_tracker = nullptr; }

}  // namespace tenon::testing

void* operator new(size_t bytes, const std::nothrow_t&) noexcept {
  using tenon::testing::active_tracker;
  return active_tracker && active_tracker->count++ == active_tracker->failing_index ? nullptr : std::malloc(bytes);
}

void* operator new(size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }

void operator delete(void* memory, size_t) noexcept { std::free(memory); }
