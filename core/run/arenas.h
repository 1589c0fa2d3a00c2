// The memory arenas behind a graph's slots, and the copies between slots. All stages of the graph reuse the same
// arenas.
#pragma once

#include <map>
#include <memory>

#include "core/run/memory_planner.h"

namespace tenon {

class Arenas {
 public:
  explicit Arenas(ExecutionContext& execution) : execution_(execution) {}

  // An arena loses its contents when it grows. `alignment` is for the host's.
  Status Reserve(MemorySpace space, uint64_t bytes, uint64_t alignment);
  void ReleaseMemory();
  TenonBuffer GetBuffer(const Slot& slot) const;

  // `tensor` provides the type and the shape. If a device fails, sets `failed_accelerator` to its index.
  Status Copy(const Slot& from, const Slot& to, const TensorView& tensor, int& failed_accelerator);

 private:
  struct DeviceArena {
    std::shared_ptr<void> memory;
    uint64_t bytes = 0;
    int context_generation = 0;
  };

  ExecutionContext& execution_;
  HostBuffer host_;
  std::map<MemorySpace, DeviceArena> devices_;
  HostBuffer downloaded_;
  HostBuffer to_upload_;
};

}  // namespace tenon
