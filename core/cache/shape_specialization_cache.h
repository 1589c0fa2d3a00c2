// Lets a device that takes fixed shapes only run a partition whose sizes change, by compiling it for each size.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "core/backend/accelerator.h"
#include "core/platform/fork.h"

namespace tenon {

class ShapeSpecializationCache : public Program {
 public:
  using Compiled = Result<std::shared_ptr<Program>>;
  using Compiler = std::function<Compiled(const Region& region, const GraphSizes& sizes)>;

  ShapeSpecializationCache(Region region, size_t kept_shapes, Compiler compile)
      : region_(std::move(region)), kept_shapes_(kept_shapes), compile_(std::move(compile)) {}

  Result<std::unique_ptr<Instance>> Instantiate(Context& context) override;
  // Returns the program for `sizes`, or the error from compiling it. Thread-safe.
  Compiled GetOrCompile(const GraphSizes& sizes);

 private:
  struct Entry {
    std::vector<int64_t> key;
    ForkResetMutex mutex;  // Held while compiling, so that sessions that need the same sizes wait for one compile.
    std::optional<Compiled> result;
  };

  std::shared_ptr<Entry> GetOrCreateEntry(std::vector<int64_t> key);

  const Region region_;
  const size_t kept_shapes_;
  const Compiler compile_;
  ForkDelayingMutex mutex_;
  std::list<std::shared_ptr<Entry>> entries_;  // The most recently used first.
};

}  // namespace tenon
