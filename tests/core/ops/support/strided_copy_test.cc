#include "core/ops/support/strided_copy.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace tenon {
namespace {

// Large enough for several tiles and tasks, with extents that divide neither.
TEST(StridedCopy, TransposesAllPermutationsInParallel) {
  const Extents shape = {3, 131, 5, 70};
  const Extents strides = DenseStrides(shape);
  std::vector<int32_t> source(ElementCount(shape));
  std::iota(source.begin(), source.end(), 0);
  ThreadPool threads(3);
  std::array order = {0, 1, 2, 3};
  do {
    std::vector<int32_t> target(source.size(), -1);
    const Extents permuted = {shape[order[0]], shape[order[1]], shape[order[2]], shape[order[3]]};
    const Extents steps = DenseStrides(permuted);
    StridedCopy copy({DataType::kInt32, shape, reinterpret_cast<const std::byte*>(source.data())},
                     {DataType::kInt32, permuted, reinterpret_cast<std::byte*>(target.data())});
    for (int axis = 0; axis < 4; ++axis) copy.Repeat(permuted[axis], strides[order[axis]], steps[axis]);
    copy.Run(threads);
    for (int64_t i = 0; i < std::ssize(target); ++i) {
      int64_t origin = 0;
      for (int axis = 0; axis < 4; ++axis) origin += i / steps[axis] % permuted[axis] * strides[order[axis]];
      ASSERT_EQ(target[i], origin) << "element " << i << " of " << ToString(permuted);
    }
  } while (std::ranges::next_permutation(order).found);
}

}  // namespace
}  // namespace tenon
