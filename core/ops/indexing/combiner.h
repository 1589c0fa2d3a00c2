// Accumulation with a reduction function, for scatters and windowed reductions.
#pragma once

#include <span>

#include "core/ops/op.h"
#include "core/ops/support/strided_copy.h"
#include "core/ops/support/type_list.h"

namespace tenon::ops {

enum class Combiner : uint8_t { kReplace, kAdd, kMultiply, kMinimum, kMaximum, kAnd, kOr };

using Combinable = AllNumbers::With<Boolean>;

// What the node's body computes. That must be one operator on its two arguments, or none, which is kReplace.
Result<Combiner> GetBodyCombiner(const Node& node);

// Steps are in elements.
using Loop = StridedCopy::Loop;
using Loops = boost::container::small_vector<Loop, size_t{2} * kMaxRank>;

// Calls `visit(from, to)` with the offsets of each iteration of the loop nest, in order.
template <class Visit>
void ForEachOffset(std::span<const Loop> loops, int64_t from, int64_t to, const Visit& visit) {
  if (loops.empty()) return visit(from, to);
  for (int64_t i = 0; i < loops[0].count; ++i) {
    ForEachOffset(loops.subspan(1), from + i * loops[0].from_step, to + i * loops[0].to_step, visit);
  }
}

// Sets elements of one tensor to their combination with those of another. Integers wrap around.
class Accumulator {
 public:
  // `to` holds the initial values. `max_terms` bounds how many elements are combined into any one of them.
  static Result<Accumulator> Create(const KernelContext& op, Combiner combiner, const TensorView& from,
                                    const MutableTensorView& to, int64_t max_terms);

  void Run(int64_t from, int64_t to, const Loop& loop) const { run_(from_, from, to_, to, loop); }
  void Run(int64_t from, int64_t to, const Loops& loops) const;
  // Must follow the last Run. Long float32 sums and products are kept in double until then.
  void StoreResults() const;

 private:
  using RunLoop = void (*)(const std::byte* source, int64_t from, std::byte* target, int64_t to, const Loop& loop);

  Accumulator(const std::byte* from, std::byte* to, RunLoop run) : from_(from), to_(to), run_(run) {}

  const std::byte* from_;
  std::byte* to_;
  RunLoop run_;
  std::span<float> float_results_;  // Empty unless `to_` is scratch that holds doubles.
};

}  // namespace tenon::ops
