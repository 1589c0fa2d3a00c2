#include "lowering/matrix.h"

#include "highway/steps/batch_matmul.h"
#include "lowering/elementwise.h"
#include "lowering/layers.h"
#include "xnn/layer_tiling.h"

namespace tenon::xnnpack {
namespace {

// Whether the node multiplies its first operand's rows by one constant matrix, which can be packed.
bool HasPackableFilter(Node node) {
  const Filter filter = GetLayerFilter(node);
  if (!filter.values.is_constant() || (filter.bias && !filter.bias.is_constant())) return false;
  if (node.op() == "FULLY_CONNECTED") return true;
  return node.Int("adj_x") == 0 && filter.values.count() == filter.values.dim(-1) * filter.values.dim(-2) &&
         !CheckFilterSupport(filter, node.input(0), node.output());
}

int64_t GetMatmulDepth(Node node) { return node.input(1).dim(GetLayerFilter(node).use == Filter::kMatrix ? -1 : -2); }

// Of each call to XNNPACK.
int64_t GetRowCount(Node sized) {
  const LayerTiling tiling(sized);
  return tiling.is_tiled() ? tiling.tile_width : sized.input(0).count() / GetMatmulDepth(sized);
}

Dims GetMatrixDims(Node node, size_t /*operand*/) { return {GetRowCount(node), GetMatmulDepth(node)}; }

// XNNPACK's blockwise kernel for AVX-512 takes 14 rows at a time, and is wrong if it has fewer than 4. One row alone
// goes to another kernel.
int64_t GetPaddingRowCount(Node node) {
  if (!node.input(0).is_sized() || GetLayerFilter(node).GetArithmetic(node.input(0)) != Arithmetic::kDynamicBlockwise)
    return 0;
  const int64_t rows = GetRowCount(node), last = rows % 14;
  return rows > 1 && last > 0 && last < 4 ? 4 - last : 0;
}

std::vector<int64_t> GetMatmulStaticParameters(Node node) {
  return {GetPaddingRowCount(node) > 0 ? GetRowCount(node) : 0};
}

void DefinePacked(Subgraph& subgraph, Node node) {
  const Filter filter = GetLayerFilter(node);
  const Dims none = {0, 0}, added = {GetPaddingRowCount(node), 0};
  ValueId rows = subgraph.DefineInput(0, 2);
  if (added != none) {
    const ValueId padded = subgraph.DefineTemporary(2);
    CheckXnnStatus(xnn_define_static_constant_pad(subgraph.get(), none.data(), added.data(), 0, rows, padded, 0),
                   "add rows");
    rows = padded;
  }
  const auto [input, values, bias] = DefineFilterOperands(subgraph, filter, node.input(0), rows);
  const auto [min, max] = GetActivationBounds(node);
  const ValueId result = added != none ? subgraph.DefineTemporary(2) : subgraph.DefineOutput();
  CheckXnnStatus(xnn_define_fully_connected(subgraph.get(), min, max, input, values, bias, result,
                                            filter.use == Filter::kMatrix ? 0 : XNN_FLAG_TRANSPOSE_WEIGHTS),
                 "define a fully connected operator");
  if (added == none) return;
  const Dims output_dims = {GetRowCount(node), filter.channels()};
  CheckXnnStatus(
      xnn_define_static_slice(subgraph.get(), 2, none.data(), output_dims.data(), result, subgraph.DefineOutput(), 0),
      "drop rows");
}

void LowerUnpacked(Builder& builder, Node node) {
  const Tensor left = node.input(0), right = node.input(1), bias = node.input(2);
  const BatchMatmulPlan plan = {.kernels = builder.kernels(),
                                .node = builder.GetNodeIndex(node),
                                .left = left.id(),
                                .right = right.id(),
                                .bias = bias.id(),
                                .output = node.output().id(),
                                .left_format = GetElementFormat(left),
                                .right_format = GetElementFormat(right),
                                .output_format = GetElementFormat(node.output()),
                                .is_left_transposed = node.Int("adj_x") != 0,
                                .is_right_transposed = GetLayerFilter(node).use == Filter::kMatrix,
                                .bounds = GetActivationBounds(node)};
  Operation operation = {.inputs = {plan.left, plan.right},
                         .outputs = {plan.output},
                         .instantiate = MakeStepFactory<BatchMatmulStep>(plan)};
  if (bias) operation.inputs.push_back(plan.bias);
  builder.Add(std::move(operation));
}

}  // namespace

UnsupportedReason CheckFullyConnectedSupport(Node node) {
  if (node.Text("weights_format", "DEFAULT") != "DEFAULT")
    return "weights_format is " + std::string(node.Text("weights_format")) + "; expected DEFAULT";
  if (HasPackableFilter(node) || !IsFloat(node.output())) {
    return CheckFilterSupport(GetLayerFilter(node), node.input(0), node.output());
  }
  for (size_t operand = 0; operand < 3; ++operand) {
    if (!node.input(operand)) continue;
    if (UnsupportedReason reason = CheckTypeSupport(node.input(operand), kFloat)) return reason;
  }
  const Tensor bias = node.input(2);
  if (!bias || (bias.rank() == 1 && bias.dim(0) == node.input(1).dim(0))) return CheckHighwaySupport();
  return "the bias may be broadcast; expected one value for each channel";
}

UnsupportedReason CheckBatchMatmulSupport(Node node) {
  if (HasPackableFilter(node)) return {};
  if (UnsupportedReason reason = CheckAllInputTypes(node)) return reason;
  return CheckHighwaySupport();
}

void LowerMatmul(Builder& builder, Node node) {
  if (!HasPackableFilter(node) && IsOuterProduct(node)) return LowerOuterProduct(builder, node);
  if (!HasPackableFilter(node)) return LowerUnpacked(builder, node);
  if (LowerToHighwayKernels(builder, node)) return;
  builder.AddXnnLayer(node, {.define = DefinePacked,
                             .get_input_dims = GetMatrixDims,
                             .get_static_parameters = GetMatmulStaticParameters,
                             .get_cost = GetMatmulDepth});
}

}  // namespace tenon::xnnpack
