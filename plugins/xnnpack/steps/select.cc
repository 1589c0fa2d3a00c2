#include "steps/select.h"

namespace tenon::xnnpack {
namespace {

// Bit i of `kStrides` is the stride of input i, as a constant so that the loop is vectorized.
template <int kStrides>
void SelectRun(const uint8_t* condition, const float* if_true, const float* if_false, int64_t count,
               float* __restrict to) {
  for (int64_t i = 0; i < count; ++i) {
    const float a = if_true[i * (kStrides >> 1 & 1)], b = if_false[i * (kStrides >> 2)];
    to[i] = condition[i * (kStrides & 1)] != 0 ? a : b;
  }
}

constexpr std::array kSelectRuns = {SelectRun<0>, SelectRun<1>, SelectRun<2>, SelectRun<3>,
                                    SelectRun<4>, SelectRun<5>, SelectRun<6>, SelectRun<7>};

}  // namespace

size_t SelectStep::Resize(Graph sized) {
  const auto get_dims = [&](int input) { return sized.tensor(plan_.inputs[input]).dims(); };
  const Tensor output = sized.tensor(plan_.output);
  loops_ = plugin::LoopNest<3>::Broadcast(output.dims(), get_dims(0), get_dims(1), get_dims(2));
  workers_.SetWorkEstimate(Workers::kMoveCost * output.count() / 2);
  return 0;
}

void SelectStep::Run(const Memory& memory) {
  const int64_t column_count = loops_[0].extent;
  const auto strides = loops_[0].strides;
  const auto select_run = kSelectRuns[strides[0] + 2 * strides[1] + 4 * strides[2]];
  workers_.ForEachCacheLineRange(loops_.CountIterations(), [&](int64_t begin, int64_t end) {
    for (int64_t count = 0; begin < end; begin += count) {
      count = std::min(end - begin, column_count - begin % column_count);
      const auto offsets = loops_.GetOffsets(begin);
      select_run(memory.data<uint8_t>(plan_.inputs[0]) + offsets[0], memory.data(plan_.inputs[1]) + offsets[1],
                 memory.data(plan_.inputs[2]) + offsets[2], count, memory.data(plan_.output) + begin);
    }
  });
}

}  // namespace tenon::xnnpack
