// Rules that let a convolution do its own padding and dilation.
#include <algorithm>

#include "core/rewrite/rules.h"
#include "core/shape/bounds.h"

namespace tenon::rules {
namespace {

bool IsUnpaddedConvolution(const Node& node) {
  return (node.op == "CONV_2D" || node.op == "DEPTHWISE_CONV_2D") && node.attributes.Text("padding") == "VALID";
}

// The nodes that a rule skips must not have been changing the quantization.
bool KeepsQuantization(const GraphRewriter& rewriter, const Node& node) {
  const auto& before = rewriter.tensor(node.inputs[0]).quantization;
  const auto& after = rewriter.tensor(node.outputs[0]).quantization;
  return before == after || (before && after && *before == *after);
}

// Converters express a 1-D convolution as EXPAND_DIMS, a 2-D convolution of height 1, and SQUEEZE.
struct Conv1dPattern {
  const Node* expand = nullptr;
  const Node* convolution = nullptr;
  const Node* squeeze = nullptr;
  TensorId input = kNoTensor;
};

std::optional<Conv1dPattern> FindConvolution(const GraphRewriter& rewriter, TensorId output) {
  Conv1dPattern found = {.squeeze = rewriter.FindSingleUseProducer(output, {"SQUEEZE"})};
  found.convolution = rewriter.FindSingleUseProducer(found.squeeze ? found.squeeze->inputs[0] : output,
                                                     {"CONV_2D", "DEPTHWISE_CONV_2D"});
  if (!found.convolution || !IsUnpaddedConvolution(*found.convolution)) return std::nullopt;
  const Attributes& options = found.convolution->attributes;
  for (const char* name : {"stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor"}) {
    if (options.Int(name, 1) != 1) return std::nullopt;
  }
  found.input = found.convolution->inputs[0];
  if (!found.squeeze) return found;

  const auto drops_height = [&](TensorId rank4, TensorId rank3) {
    Shape shape = rewriter.shape(rank4);
    if (shape[1] != 1) return false;
    shape.erase(shape.begin() + 1);
    return shape == rewriter.shape(rank3);
  };
  found.expand = rewriter.FindSingleUseProducer(found.input, {"EXPAND_DIMS"});
  if (!found.expand || !drops_height(found.input, found.expand->inputs[0]) ||
      !drops_height(found.convolution->outputs[0], output) || !KeepsQuantization(rewriter, *found.expand)) {
    return std::nullopt;
  }
  found.input = found.expand->inputs[0];
  return found;
}

Patch MakeDilatedPatch(GraphRewriter& rewriter, const Conv1dPattern& found, const Node& space_to_batch,
                       const Node& batch_to_space, const char* padding) {
  const ExtentsView block = GetResolvedAttribute(space_to_batch, "block");
  Node dilated = CopyWithOperands(*found.convolution, space_to_batch.inputs[0], batch_to_space.outputs[0]);
  dilated.attributes.Set("padding", padding);
  dilated.attributes.Set("dilation_h_factor", found.expand ? 1 : block.front());
  dilated.attributes.Set("dilation_w_factor", block.back());
  if (!found.expand) return {{dilated}, {&space_to_batch}};
  dilated.inputs[0] = rewriter.AddTensorLike(found.convolution->inputs[0]);
  dilated.outputs[0] = rewriter.AddTensorLike(found.convolution->outputs[0]);
  return {{CopyWithOperands(*found.expand, space_to_batch.inputs[0], dilated.inputs[0]), dilated,
           CopyWithOperands(*found.squeeze, dilated.outputs[0], batch_to_space.outputs[0])},
          {&space_to_batch}};
}

}  // namespace

bool FusePadding(GraphRewriter& rewriter, const Node& root) {
  const Node* pad = IsUnpaddedConvolution(root) ? rewriter.FindProducer(root.inputs[0], {"PAD"}) : nullptr;
  if (!pad || !KeepsQuantization(rewriter, *pad)) return false;
  const ExtentsView pad_amounts = GetResolvedAttribute(*pad, "padding");
  if (pad_amounts.size() != 8 || std::ranges::min(pad_amounts) < 0 ||
      pad_amounts[0] + pad_amounts[1] + pad_amounts[6] + pad_amounts[7] != 0)
    return false;
  const std::vector<int64_t> margins(pad_amounts.begin() + 2, pad_amounts.end() - 2);

  // Prefer SAME, which every device supports. Padding past the last window is never read, so it may exceed SAME's.
  Patch patch = {{CopyWithOperands(root, pad->inputs[0], root.outputs[0])}, {pad}};
  Node& convolution = patch.nodes[0];
  convolution.attributes.Set("padding", "SAME");
  const ExtentsView same = rewriter.Check(patch) ? GetResolvedAttribute(convolution, "padding") : ExtentsView();
  if (!same.empty() && same[0] == margins[0] && same[2] == margins[2]) return rewriter.Commit(std::move(patch));

  // Kernels require each window to overlap the input.
  const Shape& filter = rewriter.shape(root.inputs[1]);
  for (size_t i = 0; i < margins.size(); ++i) {
    if (!ProvablyLess(margins[i], filter[1 + i / 2])) return false;
  }
  convolution.attributes.Set("padding", "EXPLICIT");
  convolution.attributes.Set("explicit_padding", margins);
  return rewriter.Apply(std::move(patch));
}

// SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND are how converters write a dilated one of unknown size.
bool DilateConvolution(GraphRewriter& rewriter, const Node& root) {
  if (root.op != "BATCH_TO_SPACE_ND") return false;
  const std::optional<Conv1dPattern> found = FindConvolution(rewriter, root.inputs[0]);
  const Node* space_to_batch = found ? rewriter.FindSingleUseProducer(found->input, {"SPACE_TO_BATCH_ND"}) : nullptr;
  if (!space_to_batch || !KeepsQuantization(rewriter, *space_to_batch) || !KeepsQuantization(rewriter, root))
    return false;
  const ExtentsView block = GetResolvedAttribute(*space_to_batch, "block");
  if (block.size() != (found->expand ? 1 : 2) || std::ranges::contains(block, kUnknown) ||
      !std::ranges::equal(block, GetResolvedAttribute(root, "block"))) {
    return false;
  }
  const ExtentsView padded = GetResolvedAttribute(*space_to_batch, "margins");
  const ExtentsView cropped = GetResolvedAttribute(root, "margins");
  for (const char* padding : {"VALID", "SAME"}) {
    Patch patch = MakeDilatedPatch(rewriter, *found, *space_to_batch, root, padding);
    // With the same size of output, the two agree if their first windows do.
    bool agrees = rewriter.Check(patch);
    for (size_t axis = 0; agrees && axis < block.size(); ++axis) {
      const int64_t before =
          GetResolvedAttribute(patch.nodes[found->expand ? 1 : 0], "padding").last(2 * block.size())[2 * axis];
      agrees = before != kUnknown && padded[2 * axis] == before && cropped[2 * axis] == 0;
    }
    if (agrees) return rewriter.Commit(std::move(patch));
  }
  return false;
}

}  // namespace tenon::rules
