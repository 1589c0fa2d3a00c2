// ARG_MAX and ARG_MIN give the first index of the largest or smallest value along an axis, or of the first NaN.
#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <functional>

#include "core/base/copy.h"
#include "core/ops/op.h"
#include "core/ops/reduction/axis_partition.h"
#include "core/ops/reduction/reduce_kernel.h"
#include "core/ops/support/scalar_math.h"
#include "core/ops/support/type_list.h"

namespace tenon::ops {
namespace {

using Types = CommonNumbers::With<Boolean>;

Status InferArgExtreme(ShapeContext& op) {
  TENON_TRY(op.RequireRankAtLeast(0, 1));
  if (!op.data(1)) {
    op.SetOutput(0, op.UnknownShape(op.rank(0) - 1));
    return {};
  }
  TENON_ASSIGN(const int64_t signed_axis, op.Integer(1));
  TENON_ASSIGN(const int axis, op.Axis(signed_axis, op.rank(0)));
  Shape shape = op.shape(0);
  shape.erase(shape.begin() + axis);
  if (op.shape(0)[axis] == 0 && ProvablyLess(0, ElementCount(shape))) {
    return MakeInvalidInputError("{} is empty on axis {}, so there is no index to return", op.Describe(0), axis);
  }
  op.Resolve("axis", {axis});
  op.SetOutput(0, shape);
  return {};
}

// Unlike scalar::Maximum and scalar::Minimum, it ignores NaNs.
template <class Comparator>
struct ExtremumReducer {
  template <class T>
  static constexpr T Identity() {
    return Comparator()(1, 0) ? scalar::Maximum::Identity<T>() : scalar::Minimum::Identity<T>();
  }
  auto operator()(auto best, auto value) const { return Comparator()(value, best) ? value : best; }
};

// A block's best value can be found with vectors, so only the best block is searched for an index.
template <class Comparator, class T>
int32_t FindExtremumInLongRow(const T* values, int64_t count) {
  constexpr int64_t kBlock = 256;
  T best = values[0];
  int64_t best_block = 0;
  for (int64_t block = 0; block < count; block += kBlock) {
    const T value = ReduceRow<ExtremumReducer<Comparator>>(values + block, std::min(kBlock, count - block));
    if (!Comparator()(value, best)) continue;
    best = value;
    best_block = block;
  }
  return scalar::IsNan(best) ? 0 : static_cast<int32_t>(std::find(values + best_block, values + count, best) - values);
}

template <class Comparator, class T>
int32_t FindExtremumInRow(const T* values, int64_t count) {
  if constexpr (!std::same_as<T, Boolean>) {
    if (count >= 64) {
      int32_t best_index = 0;
      DispatchSimd([&] { best_index = FindExtremumInLongRow<Comparator>(values, count); });
      return best_index;
    }
  }
  auto best = scalar::Comparable(values[0]);
  int32_t best_index = 0;
  for (int32_t i = 1; i < count; ++i) {
    const auto value = scalar::Comparable(values[i]);
    best_index = Comparator()(value, best) ? i : best_index;
    best = Comparator()(value, best) ? value : best;
  }
  return best_index;
}

template <class Comparator, class T>
void FindExtremaInColumns(const T* values, const AxisPartition& partition, int64_t columns,
                          int32_t* __restrict indices) {
  std::array<decltype(scalar::Comparable(T())), AxisPartition::kMaxColumns> best;
  std::transform(values, values + columns, best.begin(), scalar::Comparable<T>);
  std::fill_n(indices, columns, 0);
  for (int32_t row = 1; row < partition.length; ++row) {
    for (int64_t i = 0; i < columns; ++i) {
      const auto value = scalar::Comparable(values[row * partition.inner + i]);
      const int32_t candidate_row = Comparator()(value, best[i]) ? row : 0;
      indices[i] = std::max(indices[i], candidate_row);
      best[i] = Comparator()(value, best[i]) ? value : best[i];
    }
  }
}

bool ContainsNan(ThreadPool& threads, std::span<const float> values) {
  std::atomic_flag has_nan;
  threads.ForRanges(std::ssize(values), 1, [&](int64_t begin, int64_t end) {
    DispatchSimd([&] {
      int32_t nan_mask = 0;
      for (int64_t i = begin; i < end; ++i) nan_mask |= std::isnan(values[i]) ? -1 : 0;
      if (nan_mask != 0) has_nan.test_and_set();
    });
  });
  return has_nan.test();
}

// As in NumPy. This is a separate pass, because the search loops are several times slower if they handle NaN.
void PreferFirstNan(const float* values, const AxisPartition& partition, std::span<int32_t> indices) {
  for (int64_t index = 0; index < partition.outer; ++index) {
    for (int64_t row = partition.length - 1; row >= 0; --row) {
      for (int64_t i = 0; i < partition.inner; ++i) {
        if (std::isnan(values[(index * partition.length + row) * partition.inner + i]))
          indices[index * partition.inner + i] = static_cast<int32_t>(row);
      }
    }
  }
}

template <class Comparator>
Status FindExtremumIndices(KernelContext& op, std::span<int32_t> indices) {
  const AxisPartition partition = AxisPartition::Create(op.input(0).shape, op.resolved("axis")[0]);
  return Types::Dispatch(op.input(0).type, [&]<class T>() {
    const T* input = op.input(0).As<T>().data();
    partition.ForEachStrip(op.threads(), [&](int64_t index, int64_t column, int64_t columns) {
      const T* values = input + index * partition.length * partition.inner + column;
      if (partition.inner == 1) {
        indices[index] = FindExtremumInRow<Comparator>(values, partition.length);
      } else {
        DispatchSimd([&] {
          FindExtremaInColumns<Comparator>(values, partition, columns, &indices[index * partition.inner + column]);
        });
      }
    });
    if constexpr (std::same_as<T, float>) {
      if (ContainsNan(op.threads(), op.input(0).As<float>())) PreferFirstNan(input, partition, indices);
    }
    return Status();
  });
}

template <class Comparator>
Status EvaluateArgExtreme(KernelContext& op) {
  const MutableTensorView& output = op.output();
  if (output.type == DataType::kInt32) return FindExtremumIndices<Comparator>(op, output.As<int32_t>());
  TENON_ASSIGN(const std::span indices, op.Scratch<int32_t>(output.count()));
  TENON_TRY(FindExtremumIndices<Comparator>(op, indices));
  CopyAll(indices, output.As<int64_t>().begin());
  return {};
}

}  // namespace

void DefineArgExtreme(OpTable& table) {
  for (const auto& [name, evaluate] :
       {std::pair{"ARG_MAX", &EvaluateArgExtreme<std::greater<>>}, {"ARG_MIN", &EvaluateArgExtreme<std::less<>>}}) {
    table.Add({.name = name,
               .types = Types::kStored,
               .inputs = {Data("input"), Sizes("axis")},
               .outputs = {Typed("indices", kI32 | kI64)},
               .operand_conversion = OperandConversion::kNone,  // Quantization keeps the order.
               .infer = InferArgExtreme,
               .evaluate = evaluate});
  }
}

}  // namespace tenon::ops
