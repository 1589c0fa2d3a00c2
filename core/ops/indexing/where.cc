// WHERE lists the coordinates of the elements that are not zero.
#include <algorithm>

#include "core/ops/op.h"
#include "core/ops/support/type_list.h"

namespace tenon::ops {
namespace {

using Conditions = CommonNumbers::With<uint32_t, Boolean>;

template <class Body>
Status VisitElements(const TensorView& condition, const Body& body) {
  return Conditions::Dispatch(condition.type, [&]<class T>() {
    body(condition.As<T>());
    return Status();
  });
}

constexpr auto kIsSet = []<class T>(T value) { return value != T{}; };

Status InferWhere(ShapeContext& op) {
  Dim count;
  if (const TensorView* condition = op.data(0)) {
    TENON_TRY(VisitElements(*condition, [&](auto elements) { count = std::ranges::count_if(elements, kIsSet); }));
  } else {
    count = op.Unknown({0, std::min(ElementCount(op.shape(0)).range().high, kAnyExtent.high)});
  }
  op.SetOutput(0, {count, op.rank(0)});
  return {};
}

Status EvaluateWhere(KernelContext& op) {
  const ExtentsView shape = op.input(0).shape;
  const size_t last = shape.size() - 1;
  const int64_t row_length = shape[last];
  const int64_t capacity = op.output().shape[0];
  TENON_ASSIGN(const std::span<int64_t> columns, op.Scratch<int64_t>(row_length));
  return VisitElements(op.input(0), [&](auto elements) {
    int64_t* next = op.output().As<int64_t>().data();
    int64_t remaining_capacity = capacity;
    std::array<int64_t, kMaxRank> coordinates = {};
    for (auto row = elements.begin(); row != elements.end(); row += row_length) {
      // Branchless, because a random mask would cause mispredictions.
      int64_t found = 0;
      for (int64_t column = 0; column < row_length; ++column) {
        columns[found] = column;
        found += kIsSet(row[column]) ? 1 : 0;
      }
      found = std::min(found, remaining_capacity);
      remaining_capacity -= found;
      for (size_t axis = 0; axis <= last; ++axis) {
        for (int64_t i = 0; i < found; ++i)
          next[i * shape.size() + axis] = axis == last ? columns[i] : coordinates[axis];
      }
      next += found * shape.size();
      for (size_t axis = last; axis-- > 0;) {
        if (++coordinates[axis] < shape[axis]) break;
        coordinates[axis] = 0;
      }
    }
  });
}

}  // namespace

void DefineWhere(OpTable& table) {
  table.Add({.name = "WHERE",
             .types = Conditions::kStored,
             .inputs = {Data("condition").DecidesShape()},
             .outputs = {Typed("coordinates", kI64)},
             .operand_conversion = OperandConversion::kNone,
             .infer = InferWhere,
             .evaluate = EvaluateWhere});
}

}  // namespace tenon::ops
