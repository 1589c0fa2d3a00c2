// Recycles the blocks of one output that were transferred to the app, because new pages cost more than a copy.
#pragma once

#include <array>
#include <cstddef>

#include "core/base/memory.h"

namespace tenon {

// Whether `block` has an owner besides the session.
bool IsHeldByApp(const HostBuffer& block);
// Whether an app that keeps `bytes` of `block` would pin much more memory than that.
bool IsOversized(const HostBuffer& block, size_t bytes);

class OutputPool {
 public:
  // Removes and returns the largest block that is neither held nor oversized for `bytes`, or else an empty block.
  HostBuffer Acquire(size_t bytes);
  // Evicts another block if the pool is full.
  void Add(HostBuffer block);

 private:
  std::array<HostBuffer, 3> blocks_;
};

}  // namespace tenon
