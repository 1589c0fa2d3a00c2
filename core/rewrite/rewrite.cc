#include "core/rewrite/rewrite.h"

#include <algorithm>
#include <array>

#include "core/ops/control/control.h"
#include "core/rewrite/convolution_add.h"
#include "core/rewrite/dead_nodes.h"
#include "core/rewrite/duplicate_nodes.h"
#include "core/rewrite/fusion/composites.h"
#include "core/rewrite/rules.h"
#include "core/rewrite/transpose_regions.h"

namespace tenon {
namespace {

void Simplify(Graph& graph) {
  using namespace rules;
  constexpr std::array kRules = {DropNoOp,
                                 ReadShapeFromInputs,
                                 KeepDenseDims,
                                 MergeTransposes,
                                 FuseTransposeIntoAttention,
                                 CollapsePermutations,
                                 FuseTransposeIntoMatMul,
                                 FuseBias,
                                 FuseChannelScale,
                                 AlignDenseWithAddend,
                                 FuseActivation,
                                 FusePrelu,
                                 FusePadding,
                                 DilateConvolution};
  MergeDuplicateNodes(graph);
  GraphRewriter::ApplyRules(graph, kRules);
  RemoveDeadNodes(graph);
}

void Fuse(Graph& graph, std::initializer_list<GraphRewriter::Rule> rules) {
  GraphRewriter::ApplyFusionRules(graph, rules);
  RemoveDeadNodes(graph);
}

}  // namespace

void Rewrite(Graph& graph) {
  using namespace rules;
  RemoveDeadNodes(graph);
  const SourceOperators source_operators = ListSourceOperators(graph);
  Simplify(graph);
  Fuse(graph, {FuseNorm, FuseRotaryEmbedding, FuseGelu, FuseSoftmax});
  if (std::ranges::contains(graph.nodes, "TRANSPOSE", &Node::op)) {
    Simplify(graph);
    if (MoveTransposes(graph)) {
      RemoveDeadNodes(graph);
      Simplify(graph);
    }
  }
  // A norm may be over the last axis only now that the transposes around it are gone.
  Fuse(graph, {FuseAttention, FuseGatedActivation, FuseNorm});
  Simplify(graph);
  ExpandFusedNodes(graph, source_operators);
  MergeDuplicateNodes(graph);
  RemoveDeadNodes(graph);
  MarkConvolutionAddComposites(graph);

  for (Node& node : graph.nodes) TransformBodies(node, Rewrite);
}

}  // namespace tenon
