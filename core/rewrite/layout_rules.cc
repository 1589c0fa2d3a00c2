// Rules that avoid data movement.
#include <algorithm>

#include "core/ops/op_def.h"
#include "core/rewrite/permutation_chain.h"
#include "core/rewrite/rules.h"

namespace tenon::rules {
namespace {

bool AreAllEqualTo(ExtentsView values, int64_t value) {
  return std::ranges::count(values, value) == std::ssize(values);
}

std::optional<Node> MakeTransposeNode(GraphRewriter& rewriter, const Node& transpose, TensorId input, TensorId output,
                                      const Extents& order) {
  const std::vector<int32_t> values(order.begin(), order.end());
  Result<SharedBytes> data = SharedBytes::CopyFrom(std::as_bytes(std::span(values)));
  if (!data.ok()) return std::nullopt;
  Node node = CopyWithOperands(transpose, input, output);
  node.inputs[1] = rewriter.AddConstant(DataType::kInt32, Extents{std::ssize(order)}, *std::move(data));
  return node;
}

// Given that its output has the shape of its data input: are the elements the same, in the same order?
bool KeepsElements(const Node& node) {
  const std::string_view op = node.op;
  if (op == "TRANSPOSE") return !GetPermutation(node).empty() && std::ranges::is_sorted(GetPermutation(node));
  if (op == "PAD" || op == "PADV2")
    return !node.resolved.empty() && AreAllEqualTo(GetResolvedAttribute(node, "padding"), 0);
  if (op == "SLICE" || op == "STRIDED_SLICE") {
    return !node.resolved.empty() && AreAllEqualTo(GetResolvedAttribute(node, "begin"), 0) &&
           AreAllEqualTo(GetResolvedAttribute(node, "step"), 1);
  }
  return node.def->operand_conversion == OperandConversion::kView || op == "CAST" || op == "SPLIT" ||
         (op == "CONCATENATION" && node.inputs.size() == 1);
}

}  // namespace

bool DropNoOp(GraphRewriter& rewriter, const Node& root) {
  if (!KeepsElements(root)) return false;
  // A node checks a shape operand that is not constant. Only a reshape's is wholly accounted for by the equal shapes.
  for (size_t i = 0; i < root.inputs.size() && root.op != "RESHAPE"; ++i) {
    const bool decides = root.inputs[i] != kNoTensor && GetInputOperand(root, i).decides_shape;
    if (decides && !rewriter.tensor(root.inputs[i]).is_constant()) return false;
  }
  return rewriter.ReplaceRootUses(root.inputs[root.op == "SPLIT" ? 1 : 0]);
}

bool MergeTransposes(GraphRewriter& rewriter, const Node& root) {
  const Node* first = root.op == "TRANSPOSE" ? rewriter.FindProducer(root.inputs[0], {"TRANSPOSE"}) : nullptr;
  if (!first || GetPermutation(*first).empty() || GetPermutation(root).empty()) return false;
  // A change of quantization in between rounds.
  if (rewriter.tensor(root.inputs[0]).quantization || rewriter.tensor(first->inputs[0]).quantization) return false;
  Extents order;
  for (const int64_t axis : GetPermutation(root)) order.push_back(GetPermutation(*first)[axis]);
  const std::optional<Node> merged = MakeTransposeNode(rewriter, root, first->inputs[0], root.outputs[0], order);
  return merged && rewriter.Apply({{*merged}, {first}});
}

// Replaces a chain of reshapes and transposes by one reshape, or else by one transpose between reshapes.
bool CollapsePermutations(GraphRewriter& rewriter, const Node& root) {
  if (root.op != "TRANSPOSE" && !IsReshape(rewriter.graph(), root)) return false;
  const PermutationChain chain =
      TracePermutations(rewriter.graph(), root.outputs[0], [&](TensorId id) { return rewriter.FindProducer(id); });
  NodeBuilder builder = rewriter.MakeBuilder();
  if (IsIdentity(chain.map)) {
    if (chain.length < 2 && chain.transpose_count == 0) return false;
    if (rewriter.ReplaceRootUses(chain.source)) return true;
    if (root.op == "RESHAPE") return rewriter.Commit({{CopyWithOperands(root, chain.source, root.outputs[0])}});
    return chain.transpose_count > 0 && rewriter.Replace(builder, chain.source);
  }
  constexpr size_t kMaxTransposeRank = 5;
  const std::optional<Extents> order = FindStorageOrder(chain.map);
  if (root.op != "TRANSPOSE" || chain.transpose_count < 2 || !order || order->size() > kMaxTransposeRank) return false;
  Shape stored;
  for (const int64_t digit : *order) stored.push_back(chain.map[digit].extent);
  return rewriter.Replace(builder,
                          builder.AddTranspose(builder.AddReshape(chain.source, stored), InvertPermutation(*order)));
}

// A SHAPE counts as a consumer, which would keep its operand out of any fusion. The graph's inputs often have the same
// sizes.
bool ReadShapeFromInputs(GraphRewriter& rewriter, const Node& root) {
  if (root.op != "SHAPE" || rewriter.tensor(root.outputs[0]).type != DataType::kInt32 ||
      !rewriter.FindProducer(root.inputs[0])) {
    return false;
  }
  NodeBuilder builder = rewriter.MakeBuilder();
  return rewriter.Replace(builder, builder.AddSizes(builder.shape(root.inputs[0])));
}

// A transposition that moves the last axis is slow, and BATCH_MATMUL can read a transposed operand through adj_y.
bool FuseTransposeIntoMatMul(GraphRewriter& rewriter, const Node& root) {
  const Node* transpose =
      root.op == "BATCH_MATMUL" ? rewriter.FindSingleUseProducer(root.inputs[1], {"TRANSPOSE"}) : nullptr;
  if (!transpose || root.attributes.Bool("adj_y") || rewriter.tensor(root.inputs[1]).type != DataType::kFloat32)
    return false;
  Extents order = GetPermutation(*transpose).Copy();
  if (order.size() < 2 || order[order.size() - 2] != std::ssize(order) - 1) return false;
  std::swap(order[order.size() - 2], order.back());

  Node matmul = root;
  matmul.attributes.Set("adj_y", 1);
  matmul.inputs[1] = transpose->inputs[0];
  if (std::ranges::is_sorted(order)) return rewriter.Apply({{matmul}, {transpose}});
  matmul.inputs[1] = rewriter.AddTensorLike(root.inputs[1]);
  const std::optional<Node> cheaper =
      MakeTransposeNode(rewriter, *transpose, transpose->inputs[0], matmul.inputs[1], order);
  return cheaper && rewriter.Apply({{*cheaper, matmul}});
}

}  // namespace tenon::rules
