// MATRIX_DIAG and MATRIX_SET_DIAG write the main diagonals of a batch of matrices.
#include <algorithm>

#include "core/ops/layout/common.h"

namespace tenon::ops {
namespace {

Status InferMatrixDiag(ShapeContext& op) {
  TENON_TRY(op.RequireRankAtLeast(0, 1));
  Shape shape = op.shape(0);
  shape.push_back(op.shape(0).back());
  op.SetOutput(0, std::move(shape));
  return {};
}

Status InferMatrixSetDiag(ShapeContext& op) {
  TENON_TRY(op.RequireRankAtLeast(0, 2));
  Shape diagonals = op.shape(0);
  diagonals.pop_back();
  diagonals.back() = Min(diagonals.back(), op.shape(0).back());
  TENON_TRY(op.RequireShape(1, diagonals, "to match the matrices' diagonals"));
  return InferSameShape(op);
}

Status WriteDiagonals(KernelContext& op, const TensorView& diagonals) {
  const ExtentsView matrix = op.output().shape.last(2);
  const int64_t length = diagonals.shape.back();
  StridedCopy copy(diagonals, op.output());
  copy.Repeat(diagonals.count() / length, length, ElementCount(matrix)).Repeat(length, 1, matrix[1] + 1);
  copy.Run(op.threads());
  return {};
}

Status EvaluateMatrixDiag(KernelContext& op) {
  Fill(op.threads(), Zero(op.output()).view(), op.output());
  return WriteDiagonals(op, op.input(0));
}

Status EvaluateMatrixSetDiag(KernelContext& op) {
  std::copy_n(op.input(0).data, op.output().bytes(), op.output().data);
  return WriteDiagonals(op, op.input(1));
}

}  // namespace

void DefineMatrixDiag(OpTable& table) {
  table.Add(MakeDataMovementOp("MATRIX_DIAG", {Data("diagonals")}, InferMatrixDiag, EvaluateMatrixDiag));
  table.Add(MakeDataMovementOp("MATRIX_SET_DIAG", {Data("input"), Data("diagonals")}, InferMatrixSetDiag,
                               EvaluateMatrixSetDiag));
}

}  // namespace tenon::ops
