// GATHER picks slices along one axis, GATHER_ND by coordinates on the leading axes, and EMBEDDING_LOOKUP picks rows.
#include <algorithm>

#include "core/ops/indexing/indices.h"
#include "core/ops/layout/common.h"
#include "core/ops/quantization.h"

namespace tenon::ops {
namespace {

// Tables can be most of a model, so GATHER reads them unconverted. It must therefore propagate values itself.
void TrackGather(ShapeContext& op) {
  const Shape* values = op.tracked(0);
  if (!values || !op.tracked(1) || op.rank(0) != 1) return;
  Shape gathered;
  for (const Dim& index : *op.tracked(1)) {
    if (!index.is_constant() || index.value() < 0 || index.value() >= std::ssize(*values)) return;
    gathered.push_back((*values)[index.value()]);
  }
  op.SetTracked(0, std::move(gathered));
}

int64_t GetBatchAxisCount(const Attributes& attributes, int indices_rank) {
  const int64_t batch_axes = attributes.Int("batch_dims");
  return batch_axes < 0 ? batch_axes + indices_rank : batch_axes;
}

// A lookup may dequantize its table, or unpack it into bytes.
Status CheckLookupTypes(const Tensor& table, const Tensor& output) {
  constexpr TypeSet kPacked = kPackedIntegers | kPackedQuantized;
  const bool dequantizes = (kF32 | kHalves).Contains(output) && (kRealTypes | kIntegers | kPacked).Contains(table);
  const bool unpacks = kPacked.Contains(table) && output.type == DataType::kInt8;
  if (output.type == table.type || dequantizes || unpacks) return {};
  return MakeInvalidModelError("the output is {}; expected {}, the table's type", NameOf(output.type),
                               NameOf(table.type));
}

Status InferGather(ShapeContext& op) {
  TENON_TRY(CheckLookupTypes(op.input_tensor(0), op.output_tensor(0)));
  TENON_ASSIGN(const int axis, op.Axis(op.attributes().Int("axis"), op.rank(0)));
  const int64_t batch_axes = GetBatchAxisCount(op.attributes(), op.rank(1));
  if (batch_axes < 0 || batch_axes > std::min(axis, op.rank(1))) {
    return MakeInvalidModelError(
        "option batch_dims is {}, but must not exceed the gather axis ({}) or the rank of the indices ({})",
        op.attributes().Int("batch_dims"), axis, op.rank(1));
  }
  const Shape& table = op.shape(0);
  Shape shape(table.begin(), table.begin() + axis);
  for (int i = 0; i < batch_axes; ++i) {
    TENON_ASSIGN(shape[i], op.RequireDim(1, i, table[i], "to match the batch axis of input 0"));
  }
  shape.insert(shape.end(), op.shape(1).begin() + batch_axes, op.shape(1).end());
  shape.insert(shape.end(), table.begin() + axis + 1, table.end());
  op.Resolve("axis", {axis});
  op.SetOutput(0, std::move(shape));
  TrackGather(op);
  return {};
}

// Whether stored values can be copied without requantization. Converters drop scales from tensors that are only moved.
bool PreservesStoredValues(const TensorView& table, const TensorView& output, int64_t axis) {
  if (table.type != output.type && output.type != DataType::kInt8) return false;
  if (!table.quantization || !output.quantization || BitsOf(table.type) > 16) return true;
  const Quantization& from = *table.quantization;
  const Quantization& to = *output.quantization;
  if (!from.per_tensor() && (from.block_size > 0 || from.axis == axis)) return false;
  return from.scales == to.scales && from.zero_points == to.zero_points;
}

// The input as [batches, tables, rows, row_length], and the indices as [batches, indices_per_batch].
struct Lookup {
  int64_t batches;
  int64_t tables;
  int64_t rows;
  int64_t row_length;
  std::span<const int64_t> indices;

  int64_t indices_per_batch() const { return std::ssize(indices) / batches; }
};

// Converts only the gathered rows.
Status ConvertRows(KernelContext& op, const TensorView& table, const MutableTensorView& output, const Lookup& lookup) {
  const bool is_float = output.type == DataType::kFloat32;
  TENON_ASSIGN(const std::span<float> scratch, op.Scratch<float>(is_float ? 0 : output.count()));
  const std::span<float> dequantized_values = is_float ? output.As<float>() : scratch;
  const int64_t indices_per_batch = lookup.indices_per_batch();
  op.threads().ForRanges(
      std::ssize(dequantized_values) / lookup.row_length, lookup.row_length, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          const int64_t row =
              i / indices_per_batch * lookup.rows +
              lookup.indices[i / indices_per_batch / lookup.tables * indices_per_batch + i % indices_per_batch];
          ToFloat(table, row * lookup.row_length, dequantized_values.subspan(i * lookup.row_length, lookup.row_length));
        }
      });
  if (!is_float) FromFloat(dequantized_values, output, 0);
  return {};
}

Status GatherAlong(KernelContext& op, TensorView table, int indices_input, int64_t axis, int64_t batch_axes) {
  const ExtentsView shape = table.shape;
  TENON_ASSIGN(const std::span<const int64_t> indices, ReadIndices(op, indices_input, shape[axis]));
  const Lookup lookup = {ElementCount(shape.first(batch_axes)),
                         ElementCount(shape.subspan(batch_axes, axis - batch_axes)), shape[axis],
                         ElementCount(shape.subspan(axis + 1)), indices};
  MutableTensorView output = op.output();
  const bool preserves_values = PreservesStoredValues(table, output, axis);
  if (preserves_values) table.quantization = output.quantization = nullptr;
  const bool copies_bytes =
      preserves_values && table.type == output.type && lookup.row_length * BitsOf(table.type) % 8 == 0;
  if (!copies_bytes) return ConvertRows(op, table, output, lookup);

  const size_t row_bytes = BytesOf(table.type, lookup.row_length);
  const int64_t indices_per_batch = lookup.indices_per_batch();
  for (int64_t batch = 0; batch < lookup.batches; ++batch) {
    const RowCopy copy = {table.data + batch * lookup.tables * lookup.rows * row_bytes,
                          output.data + batch * lookup.tables * indices_per_batch * row_bytes, row_bytes, lookup.tables,
                          lookup.rows};
    CopyRows(op.threads(), copy, indices.subspan(batch * indices_per_batch, indices_per_batch));
  }
  return {};
}

Status EvaluateGather(KernelContext& op) {
  return GatherAlong(op, op.input(0), 1, op.resolved("axis")[0],
                     GetBatchAxisCount(op.attributes(), op.input(1).rank()));
}

Status InferEmbeddingLookup(ShapeContext& op) {
  TENON_TRY(op.RequireRank(0, 1));
  TENON_TRY(op.RequireRankAtLeast(1, 2));
  TENON_TRY(CheckLookupTypes(op.input_tensor(1), op.output_tensor(0)));
  Shape shape = op.shape(1);
  shape[0] = op.shape(0)[0];
  op.SetOutput(0, std::move(shape));
  return {};
}

Status EvaluateEmbeddingLookup(KernelContext& op) {
  TensorView table = op.input(1);
  // Before the format had int8, converters stored symmetric weights under the name uint8.
  const bool is_symmetric =
      table.quantization && table.quantization->zero_points[0] == 0 && table.quantization->block_size == 0;
  if (table.type == DataType::kUInt8 && op.output().type != table.type && is_symmetric) table.type = DataType::kInt8;
  return GatherAlong(op, table, 0, 0, 0);
}

Status InferGatherNd(ShapeContext& op) {
  TENON_TRY(op.RequireRankAtLeast(1, 1));
  const Dim& depth = op.shape(1).back();
  if (!depth.is_constant()) return op.Postpone();
  TENON_TRY(op.RequireRankAtLeast(0, static_cast<int>(depth.value())));
  Shape shape(op.shape(1).begin(), op.shape(1).end() - 1);
  shape.insert(shape.end(), op.shape(0).begin() + depth.value(), op.shape(0).end());
  op.SetOutput(0, std::move(shape));
  return {};
}

Status EvaluateGatherNd(KernelContext& op) {
  const TensorView& table = op.input(0);
  const int64_t depth = op.input(1).shape.back();
  const int64_t row_length = ElementCount(table.shape.subspan(depth));
  TENON_ASSIGN(const auto rows, ReadPositions(op, 1, op.output().count() / row_length, table.shape.first(depth)));
  CopyRows(op.threads(), {table.data, op.output().data, BytesOf(table.type, row_length)}, rows);
  return {};
}

}  // namespace

void DefineGather(OpTable& table) {
  table.Add({.name = "GATHER",
             .types = kMovable,
             .inputs = {Data("table"), Indices("indices")},
             .outputs = {Typed("output", kMovable)},
             .operand_conversion = OperandConversion::kNone,
             .infer = InferGather,
             .evaluate = EvaluateGather});
  table.Add({.name = "EMBEDDING_LOOKUP",
             .types = kMovable,
             .inputs = {Indices("ids"), Typed("table", kMovable)},
             .outputs = {Data("output")},
             .operand_conversion = OperandConversion::kNone,
             .infer = InferEmbeddingLookup,
             .evaluate = EvaluateEmbeddingLookup});
  table.Add(MakeDataMovementOp("GATHER_ND", {Data("table"), Indices("indices")}, InferGatherNd, EvaluateGatherNd));
}

}  // namespace tenon::ops
