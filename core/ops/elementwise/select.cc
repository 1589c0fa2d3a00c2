// SELECT and SELECT_V2 take each element from one input or another. Only SELECT_V2 broadcasts as NumPy does.
#include <algorithm>

#include "core/ops/op.h"
#include "core/ops/support/broadcast.h"

namespace tenon::ops {
namespace {

enum Input : int { kCondition, kIfTrue, kIfFalse };

// Converters mix ranks where every operand holds one value, and only the stored output says which rank is meant.
bool KeepsStoredOutputShape(const ShapeContext& op) {
  const auto holds_one_value = [&](int input) {
    const Tensor& tensor = op.input_tensor(input);  // As inferred at load, so that a resize cannot change the rank.
    return tensor.has_constant_shape() && ElementCount(*tensor.shape) == 1;
  };
  const bool mixes_ranks = op.rank(kCondition) != op.rank(kIfTrue) || op.rank(kIfTrue) != op.rank(kIfFalse);
  return mixes_ranks && holds_one_value(kCondition) && holds_one_value(kIfTrue) && holds_one_value(kIfFalse) &&
         op.output_tensor(0).has_stored_rank && ElementCount(op.output_tensor(0).stored_shape) == 1;
}

Status InferSelectV2(ShapeContext& op) {
  TENON_ASSIGN(Shape shape, BroadcastInputs(op));
  op.SetOutput(0, KeepsStoredOutputShape(op) ? ToShape(op.output_tensor(0).stored_shape) : std::move(shape));
  return {};
}

// The condition has a single value, one for each index of axis 0, or one for each element.
Status InferSelect(ShapeContext& op) {
  const int rank = op.rank(kIfTrue);
  const int condition_rank = op.rank(kCondition);
  if (KeepsStoredOutputShape(op)) return InferSelectV2(op);
  const auto may_be_single = [&](int input) { return !ProvablyDifferent(ElementCount(op.shape(input)), 1); };
  const bool ranks_fit = rank == op.rank(kIfFalse) && (condition_rank == rank || condition_rank <= std::min(rank, 1));
  if (!ranks_fit && may_be_single(kCondition) && may_be_single(kIfTrue) && may_be_single(kIfFalse)) {
    return InferSelectV2(op);
  }
  TENON_ASSIGN(const Shape shape, op.RequireShape(kIfFalse, op.shape(kIfTrue), "as in input 1"));
  const Shape covered(shape.begin(), shape.begin() + (condition_rank <= 1 ? std::min(condition_rank, rank) : rank));
  TENON_TRY(op.RequireShape(kCondition, covered, "to match inputs 1 and 2"));
  op.SetOutput(0, shape);
  return {};
}

// The steps are constants, so that the loop vectorises.
template <class T, int kTrueStep, int kFalseStep>
void SelectRow(const uint8_t* condition, const T* if_true, const T* if_false, T* __restrict out, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const T a = if_true[i * kTrueStep];
    const T b = if_false[i * kFalseStep];
    out[i] = condition[i] != 0 ? a : b;
  }
}

template <class T>
void SelectTile(const KernelContext& op, const BroadcastLoop::Tile& tile) {
  constexpr decltype(&SelectRow<T, 0, 0>) kRows[2][2] = {{SelectRow<T, 0, 0>, SelectRow<T, 0, 1>},
                                                         {SelectRow<T, 1, 0>, SelectRow<T, 1, 1>}};
  const auto select_row = kRows[tile.column_steps[kIfTrue]][tile.column_steps[kIfFalse]];
  for (int64_t row = 0; row < tile.rows; ++row) {
    const auto start = [&](int input) { return tile.offsets[input] + row * tile.row_steps[input]; };
    const auto values = [&](int input) { return reinterpret_cast<const T*>(op.input(input).data) + start(input); };
    const uint8_t* condition = reinterpret_cast<const uint8_t*>(op.input(kCondition).data) + start(kCondition);
    T* out = reinterpret_cast<T*>(op.output().data) + tile.first + row * tile.columns;
    if (tile.column_steps[kCondition] == 1) {
      select_row(condition, values(kIfTrue), values(kIfFalse), out, tile.columns);
    } else if (const int chosen = *condition != 0 ? kIfTrue : kIfFalse; tile.column_steps[chosen] == 1) {
      std::copy_n(values(chosen), tile.columns, out);
    } else {
      std::fill_n(out, tile.columns, *values(chosen));
    }
  }
}

Status SelectElements(KernelContext& op, ExtentsView condition_shape) {
  const MutableTensorView& output = op.output();
  if (output.count() == 1) {  // The inputs may have higher ranks.
    const bool condition = *op.input(kCondition).data != std::byte{};
    std::copy_n(op.input(condition ? kIfTrue : kIfFalse).data, output.bytes(), output.data);
    return {};
  }
  const BroadcastLoop loop(output.shape, {condition_shape, op.input(kIfTrue).shape, op.input(kIfFalse).shape});
  const int bits = BitsOf(output.type);
  const auto select_tile = bits == 8    ? SelectTile<uint8_t>
                           : bits == 16 ? SelectTile<uint16_t>
                           : bits == 32 ? SelectTile<uint32_t>
                                        : SelectTile<uint64_t>;
  op.threads().ForRanges(output.count(), 1, [&](int64_t begin, int64_t end) {
    loop.ForEachTile(begin, end, [&](const BroadcastLoop::Tile& tile) { select_tile(op, tile); });
  });
  return {};
}

Status EvaluateSelect(KernelContext& op) {
  Extents along_leading_axes = op.input(kCondition).shape.Copy();
  along_leading_axes.resize(op.output().rank(), 1);
  return SelectElements(op, along_leading_axes);
}

Status EvaluateSelectV2(KernelContext& op) { return SelectElements(op, op.input(kCondition).shape); }

OpDef MakeSelectOp(const char* name, Status (*infer)(ShapeContext&), Status (*evaluate)(KernelContext&)) {
  return {.name = name,
          .types = kRealTypes | kF64 | kIntegers | kBool | kC64,
          .inputs = {Typed("condition", kBool), Data("if_true"), Data("if_false")},
          .outputs = {Data("output")},
          .operand_conversion = OperandConversion::kDataMovement,
          .infer = infer,
          .evaluate = evaluate};
}

}  // namespace

void DefineSelect(OpTable& table) {
  table.Add(MakeSelectOp("SELECT", InferSelect, EvaluateSelect));
  table.Add(MakeSelectOp("SELECT_V2", InferSelectV2, EvaluateSelectV2));
}

}  // namespace tenon::ops
