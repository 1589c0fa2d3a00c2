// SEGMENT_SUM and the UNSORTED_SEGMENT operators combine the slices that have the same id.
#include <algorithm>

#include "core/ops/indexing/indices.h"
#include "core/ops/support/scalar_math.h"
#include "core/ops/support/simd_dispatch.h"
#include "core/ops/support/type_list.h"

namespace tenon::ops {
namespace {

enum Input : int { kData, kIds, kSegmentCount };

// The ids index the data's leading axes, which the output replaces with one segment axis.
Status SetSegmentedOutput(ShapeContext& op, const Dim& segments) {
  TENON_TRY(op.RequireRankAtLeast(kData, op.rank(kIds)));
  const auto slice = op.shape(kData).begin() + op.rank(kIds);
  TENON_TRY(op.RequireShape(kIds, Shape(op.shape(kData).begin(), slice), "to match the data's leading axes"));
  Shape shape = {segments};
  shape.insert(shape.end(), slice, op.shape(kData).end());
  op.SetOutput(0, shape);
  return {};
}

Status InferSorted(ShapeContext& op) {
  TENON_TRY(op.RequireRank(kIds, 1));
  const TensorView* ids = op.data(kIds);
  if (!ids) return SetSegmentedOutput(op, op.Unknown());
  int64_t last = 0;
  const int64_t count = ids->count();
  for (int64_t i = 0; i < count; ++i) {
    const int64_t id = GetIntegerAt(*ids, i);
    if (id < last) return MakeInvalidInputError("segment ids must ascend from 0, but element {} is {}", i, id);
    last = id;
  }
  return SetSegmentedOutput(op, count == 0 ? 0 : Dim(last) + 1);
}

Status InferUnsorted(ShapeContext& op) {
  TENON_TRY(op.RequireScalar(kSegmentCount));
  TENON_ASSIGN(const Shape segments, op.Dims(kSegmentCount));
  return SetSegmentedOutput(op, segments[0]);
}

// Slices with a negative id are dropped.
template <class Function, class T>
Status CombineSegments(KernelContext& op) {
  using Total = scalar::Total<T>;
  const std::span<T> output = op.output().As<T>();
  const int64_t segments = op.output().shape[0];
  const int64_t slice = std::ssize(output) / segments;
  TENON_ASSIGN(const std::span totals, op.Scratch<Total>(std::ssize(output)));
  TENON_ASSIGN(const std::span is_empty, op.Scratch<bool>(segments));
  std::ranges::fill(totals, Function::template Identity<T>());
  std::ranges::fill(is_empty, true);
  TENON_ASSIGN(const std::span<const int64_t> ids, ReadIntegers(op, kIds));
  if (const auto id = std::ranges::find_if(ids, [=](int64_t each) { return each >= segments; }); id != ids.end()) {
    return MakeInvalidInputError("segment id {} is {}, but there are only {} segments", id - ids.begin(), *id,
                                 segments);
  }
  DispatchSimd([=, data = op.input(kData).As<T>().data()] {
    for (const T* values = data; const int64_t id : ids) {
      if (id >= 0) {
        is_empty[id] = false;
        Total* const total = &totals[id * slice];
        for (int64_t i = 0; i < slice; ++i) total[i] = Function()(total[i], Total{values[i]});
      }
      values += slice;
    }
  });
  std::ranges::transform(totals, output.begin(), [](Total total) { return static_cast<T>(total); });
  if constexpr (scalar::GetEmptyReductionValue<Function, T>() != Function::template Identity<T>()) {
    for (int64_t id = 0; id < segments; ++id) {
      if (is_empty[id]) std::fill_n(&output[id * slice], slice, scalar::GetEmptyReductionValue<Function, T>());
    }
  }
  return {};
}

// Each segment's slices are contiguous, so accumulators for one slice suffice.
template <class T>
Status SumSorted(KernelContext& op) {
  using Total = scalar::Total<T>;
  const int64_t segments = op.output().shape[0];
  const int64_t slices = op.input(kIds).count();
  TENON_ASSIGN(const std::span totals, op.Scratch<Total>(op.output().count() / segments));
  const T* values = op.input(kData).As<T>().data();
  T* output = op.output().As<T>().data();
  DispatchSimd([&] {
    for (int64_t segment = 0, index = 0; segment < segments; ++segment) {
      std::ranges::fill(totals, Total{});
      for (; index < slices && GetIntegerAt(op.input(kIds), index) == segment; ++index, values += totals.size()) {
        std::transform(totals.begin(), totals.end(), values, totals.begin(),
                       [](Total total, T value) { return scalar::Add()(total, Total{value}); });
      }
      output = std::transform(totals.begin(), totals.end(), output, [](Total total) { return static_cast<T>(total); });
    }
  });
  return {};
}

template <class Function>
OpDef MakeUnsortedSegmentOp(const char* name) {
  return {.name = name,
          .types = WideNumbers::kConverted,
          .inputs = {Data("data"), Indices("segment_ids"), Sizes("num_segments")},
          .outputs = {Data("output")},
          .infer = InferUnsorted,
          .evaluate = [](KernelContext& op) {
            return WideNumbers::Dispatch(op.output().type, [&]<class T>() { return CombineSegments<Function, T>(op); });
          }};
}

}  // namespace

void DefineSegments(OpTable& table) {
  OpDef sorted = MakeUnsortedSegmentOp<scalar::Add>("SEGMENT_SUM");
  sorted.inputs = {Data("data"), Sizes("segment_ids")};
  sorted.infer = InferSorted;
  sorted.evaluate = [](KernelContext& op) {
    return WideNumbers::Dispatch(op.output().type, [&]<class T>() { return SumSorted<T>(op); });
  };
  table.Add(sorted);
  table.Add(MakeUnsortedSegmentOp<scalar::Add>("UNSORTED_SEGMENT_SUM"));
  table.Add(MakeUnsortedSegmentOp<scalar::Multiply>("UNSORTED_SEGMENT_PROD"));
  table.Add(MakeUnsortedSegmentOp<scalar::Maximum>("UNSORTED_SEGMENT_MAX"));
  table.Add(MakeUnsortedSegmentOp<scalar::Minimum>("UNSORTED_SEGMENT_MIN"));
}

}  // namespace tenon::ops
