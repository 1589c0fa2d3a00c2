// Long sums whose rounding error does not grow with their length.

// Adds `partial` to `total`, and leaves the rounding error in `partial`, from which the next block's sum starts.
HWY_INLINE void FlushPartialSum(Floats& partial, Floats& total) {
  const Floats sum = total + partial;
  partial = hn::IfThenElseZero(hn::IsFinite(sum), partial - (sum - total));
  total = sum;
}

// Sums `count` terms, in blocks that are short enough for sums of 8-bit values to be exact.
// `add_terms(index, lane_count, sums)` returns `sums` plus the first `lane_count` terms from `index`, or a whole vector.
template <class AddTerms>
HWY_INLINE double SumTerms(int64_t count, const AddTerms& add_terms) {
  constexpr int kWays = 4;
  constexpr int64_t kBlockTerms = 64 * kWays * kLanes;
  double total = 0;
  for (int64_t i = 0; i < count;) {
    const int64_t end = std::min(count, i + kBlockTerms);
    Floats sums[kWays] = {Splat(0), Splat(0), Splat(0), Splat(0)};
    for (; i + kWays * kLanes <= end; i += kWays * kLanes) {
      TENON_UNROLLED
      for (int way = 0; way < kWays; ++way) sums[way] = add_terms(i + way * kLanes, kLanes, sums[way]);
    }
    for (; i < end; i += kLanes) sums[0] = add_terms(i, end - i, sums[0]);
    total += SumLanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
  }
  return total;
}
