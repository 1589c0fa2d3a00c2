// Copies of a model's constants that a child can read.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "core/isolation/shared_block.h"

namespace tenon::isolation {

struct SharedConstant {
  std::shared_ptr<const SharedBlock> block;
  uint64_t address_in_child;
};

// One for each tensor of a graph; null for those that are not constants.
using GraphConstants = std::vector<std::shared_ptr<const SharedConstant>>;

// Graphs that have a constant at one address in the app have it at one address in the child, for as long as any of them
// is held. Plugins rely on that to pack weights once.
class SharedConstants {
 public:
  explicit SharedConstants(Connection& child) : child_(child) {}

  // The result must not outlive the graph's constants.
  GraphConstants Share(const TenonGraph& graph);

 private:
  Connection& child_;
  std::mutex mutex_;
  std::map<std::pair<const std::byte*, size_t>, std::weak_ptr<const SharedConstant>> copies_;
};

}  // namespace tenon::isolation
