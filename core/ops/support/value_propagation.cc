#include "core/ops/support/value_propagation.h"

#include <utility>

#include "core/ops/type_set.h"

namespace tenon {

void SetTrackedOutput(ShapeContext& op, const Shape& shape, const std::function<Dim(int64_t index)>& element) {
  constexpr int64_t kMaxTrackedElements = 64;
  op.SetOutput(0, shape);
  const Tensor& output = op.output_tensor(0);
  if (!(kI32 | kI64).Contains(output) || !IsConstant(shape)) return;
  const int64_t count = ElementCount(shape).value();
  if (count < 0 || count > kMaxTrackedElements) return;
  Shape values;
  for (int64_t i = 0; i < count; ++i) {
    const Dim& value = values.emplace_back(element(i));
    const bool wraps = output.type == DataType::kInt32 && value.is_constant() && !std::in_range<int32_t>(value.value());
    if (value.is_undefined() || wraps) return;
  }
  op.SetTracked(0, std::move(values));
}

}  // namespace tenon
