// Resource limits for a model and its shapes. Exceeding one is an ErrorCode::kLimitExceeded.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tenon {

// Fixed by the plugin ABI and by the model formats.
inline constexpr int kMaxRank = 8;
inline constexpr int64_t kMaxExtent = INT32_MAX;

// Three quarters of the memory that the process may use: the machine's, or its cgroup's limit if that is lower.
size_t GetDefaultMemoryLimit();

struct Limits {
  // For any one tensor, and for all the tensors and plugin workspaces that a session holds at once.
  size_t memory_bytes = GetDefaultMemoryLimit();
  // Counted with each subgraph repeated wherever it is called.
  size_t nodes = 1'000'000;
  int subgraph_depth = 32;
  // In characters. A longer symbolic dimension is replaced by a new symbol.
  size_t expression_size = 256;
  // Iterations, summed over all the WHILE loops of one run.
  int64_t loop_turns = 100'000'000;
};

}  // namespace tenon
