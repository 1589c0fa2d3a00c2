// Converts strided loops over up to three tensors to the kernels' parameters.
#pragma once

#include <string>

#include "lowering/operands.h"

namespace tenon::opencl {

using Loops = plugin::LoopNest<3>;

inline Axis MakeAxis(const Loops::Loop& loop) {
  return {loop.extent, {loop.strides[0], loop.strides[1], loop.strides[2]}};
}

inline LoopNest MakeLoopNest(const Loops& loops) {
  if (loops.rank() > kMaxAxes) {
    throw plugin::Failure(TENON_UNSUPPORTED, "a copy needs " + std::to_string(loops.rank()) +
                                                 " nested loops; expected at most " + std::to_string(kMaxAxes));
  }
  LoopNest nest = {.rank = loops.rank()};
  std::ranges::transform(loops.loops(), nest.axes, MakeAxis);
  return nest;
}

// Also returns the number of work-items.
inline std::pair<VectorizedLoopNest, int64_t> VectorizeLoops(Loops loops) {
  const Loops::Loop row = loops.ExtractLoop(0);
  return {{MakeAxis(row), MakeLoopNest(loops)}, loops.CountIterations() * CountVectors(row.extent)};
}

}  // namespace tenon::opencl
