// tenon.set_item replaces one item of a list, which is a tensor's first axis. Only a rewrite creates it.
#include <algorithm>

#include "core/ops/indexing/indices.h"
#include "core/ops/layout/common.h"

namespace tenon::ops {
namespace {

Status InferSetItem(ShapeContext& op) {
  TENON_TRY(op.RequireRankAtLeast(0, 1));
  TENON_TRY(op.RequireScalar(2));
  Shape item = op.shape(0);
  item[0] = 1;
  TENON_TRY(op.RequireShape(1, item, "to be one item of input 0"));
  return InferSameShape(op);
}

Status EvaluateSetItem(KernelContext& op) {
  const MutableTensorView& list = op.output();
  const TensorView& item = op.input(1);
  TENON_ASSIGN(const std::span<const int64_t> index, ReadIndices(op, 2, list.shape[0]));
  if (list.data != op.input(0).data) std::copy_n(op.input(0).data, list.bytes(), list.data);
  std::copy_n(item.data, item.bytes(), list.data + index[0] * item.bytes());
  return {};
}

}  // namespace

void DefineSetItem(OpTable& table) {
  table.Add(MakeDataMovementOp("tenon.set_item", {Data("list"), Data("item"), Indices("index")}, InferSetItem,
                               EvaluateSetItem));
}

}  // namespace tenon::ops
