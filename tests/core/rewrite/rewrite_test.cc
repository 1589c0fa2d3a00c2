#include <gtest/gtest.h>

#include "core/session/prepared_graph.h"
#include "tests/support/node_by_node.h"
#include "tests/support/test_graph.h"

namespace tenon::testing {
namespace {

TensorId AddConvolution(TestGraph& g, TensorId x, const char* padding, const char* filter = "f32[2,3,3,2]",
                        int stride = 1) {
  return g.Op("CONV_2D", {x, g.RandomConstant(filter), g.RandomConstant("f32[2]")},
              {{"padding", padding}, {"stride_h", stride}, {"stride_w", stride}});
}
TensorId AddRowMean(TestGraph& g, TensorId x) {
  return g.Op("MEAN", {x, g.Constant("i32[1]{-1}")}, {{"keep_dims", 1}});
}
TensorId AddInverseRoot(TestGraph& g, TensorId x) {
  return g.Op("RSQRT", {g.Op("ADD", {AddRowMean(g, x), g.Constant("f32[]{0.01}")})});
}
TensorId AddTranspose(TestGraph& g, TensorId x, const char* order) { return g.Op("TRANSPOSE", {x, g.Constant(order)}); }
TensorId AddDense(TestGraph& g, TensorId x) {
  const TensorId rows = g.Op("RESHAPE", {x, g.Constant("i32[2]{-1,4}")});
  const TensorId dense = g.Op("FULLY_CONNECTED", {rows, g.RandomConstant("f32[3,4]"), kNoTensor});
  return g.Op("RESHAPE", {dense, g.Constant("i32[3]{-1,2,3}")});
}
TensorId AddDilatedConvolution(TestGraph& g, TensorId x, const char* pads, const char* crops) {
  const TensorId block = g.Constant("i32[2]{2,2}");
  const TensorId batched = g.Op("SPACE_TO_BATCH_ND", {x, block, g.Constant(pads)});
  return g.Op("BATCH_TO_SPACE_ND", {AddConvolution(g, batched, "VALID"), block, g.Constant(crops)});
}

TensorId AddDecomposedPrelu(TestGraph& g, TensorId x, TensorId negative_branch) {
  const TensorId negative_term = g.Op("MUL", {g.RandomConstant("f32[3]"), negative_branch});
  return g.Op("ADD", {g.Op("RELU", {x}), negative_term});
}

// x[:i], a new row, and x[i+skipped:], for an i that depends on data.
TensorId AddListUpdate(TestGraph& g, TensorId x, int skipped) {
  const TensorId zero = g.Constant("i32[]{0}");
  const TensorId index = g.Op("ARG_MAX", {g.Op("ARG_MAX", {x, zero}, {}, "i32"), zero}, {}, "i32");
  const TensorId next = g.Op("ADD", {index, g.Constant(skipped == 1 ? "i32[]{1}" : "i32[]{0}")});
  const TensorId head = g.Op("SLICE", {x, g.Constant("i32[2]{0,0}"), g.Op("PACK", {index, g.Constant("i32[]{-1}")})});
  const TensorId tail = g.Op("SLICE", {x, g.Op("PACK", {next, zero}), g.Constant("i32[2]{-1,-1}")});
  return g.Op("CONCATENATION", {head, g.RandomConstant("f32[1,2]"), tail});
}

struct RewriteCase {
  const char* name;
  const char* declared;
  const char* input;
  TensorId (*build)(TestGraph& g, TensorId x);
  const char* expected;  // The operators that are left, or the composites that they are in.
};

const RewriteCase kCases[] = {
    {"fuses a dense layer, its bias and its activation", "f32[n,2,4]", "f32[3,2,4]",
     [](TestGraph& g, TensorId x) { return g.Op("RELU", {g.Op("ADD", {g.RandomConstant("f32[3]"), AddDense(g, x)})}); },
     "FULLY_CONNECTED"},
    {"keeps an addend that is not per channel", "f32[n,2,4]", "f32[3,2,4]",
     [](TestGraph& g, TensorId x) { return g.Op("ADD", {AddDense(g, x), g.RandomConstant("f32[2,1]")}); },
     "FULLY_CONNECTED ADD"},
    {"keeps a layer that has another consumer", "f32[n,2,4]", "f32[3,2,4]",
     [](TestGraph& g, TensorId x) {
       const TensorId y = AddDense(g, x);
       return g.Op("SUB", {g.Op("RELU", {y}), y});
     },
     "FULLY_CONNECTED RELU SUB"},
    {"adds no bias after an activation", "f32[1,h,w,2]", "f32[1,4,5,2]",
     [](TestGraph& g, TensorId x) {
       return g.Op("ADD", {g.Op("RELU6", {AddConvolution(g, x, "SAME")}), g.RandomConstant("f32[2]")});
     },
     "CONV_2D ADD"},
    {"fuses the branches of a PRELU", "f32[n,3]", "f32[5,3]",
     [](TestGraph& g, TensorId x) { return AddDecomposedPrelu(g, x, g.Op("RELU", {g.Op("NEG", {x})})); }, "PRELU"},
    {"fuses a PRELU that is negated twice", "f32[n,3]", "f32[5,3]",
     [](TestGraph& g, TensorId x) { return AddDecomposedPrelu(g, x, g.Op("NEG", {g.Op("RELU", {g.Op("NEG", {x})})})); },
     "PRELU"},
    {"keeps PRELU branches of different tensors", "f32[n,3]", "f32[5,3]",
     [](TestGraph& g, TensorId x) { return AddDecomposedPrelu(g, x, g.Op("RELU", {g.Op("NEG", {g.Op("SIN", {x})})})); },
     "SIN NEG RELU MUL RELU ADD"},
    {"folds constants and removes dead nodes", "f32[n]", "f32[3]",
     [](TestGraph& g, TensorId x) {
       g.Op("EXP", {x});
       return g.Op("MUL", {x, g.Op("DEQUANTIZE", {g.Constant("f16[]{1.5}")}, {}, "f32")});
     },
     "MUL"},
    {"cancels transpositions", "f32[a,b,c]", "f32[2,3,4]",
     [](TestGraph& g, TensorId x) {
       return g.Op("NEG", {AddTranspose(g, AddTranspose(g, x, "i32[3]{1,2,0}"), "i32[3]{2,0,1}")});
     },
     "NEG"},
    {"keeps a reversal of the same shape", "f32[4]", "f32[4]",
     [](TestGraph& g, TensorId x) {
       const TensorId zero = g.Constant("i32[1]{0}");
       return g.Op("NEG", {g.Op("STRIDED_SLICE", {x, zero, zero, g.Constant("i32[1]{-1}")},
                                {{"begin_mask", 1}, {"end_mask", 1}})});
     },
     "STRIDED_SLICE NEG"},
    {"fuses padding into a convolution", "f32[1,h,w,2]", "f32[1,4,5,2]",
     [](TestGraph& g, TensorId x) {
       return AddConvolution(g, g.Op("PAD", {x, g.Constant("i32[4,2]{0,0,1,1,1,1,0,0}")}), "VALID");
     },
     "CONV_2D"},
    {"fuses padding that differs from SAME", "f32[1,h,w,2]", "f32[1,6,6,2]",
     [](TestGraph& g, TensorId x) {
       return AddConvolution(g, g.Op("PAD", {x, g.Constant("i32[4,2]{0,0,1,1,1,1,0,0}")}), "VALID", "f32[2,3,3,2]", 2);
     },
     "CONV_2D"},
    {"fuses one-sided padding", "f32[1,h,w,2]", "f32[1,5,4,2]",
     [](TestGraph& g, TensorId x) {
       return AddConvolution(g, g.Op("PAD", {x, g.Constant("i32[4,2]{0,0,2,0,0,1,0,0}")}), "VALID");
     },
     "CONV_2D"},
    {"keeps padding that holds whole windows", "f32[1,h,w,2]", "f32[1,5,4,2]",
     [](TestGraph& g, TensorId x) {
       return AddConvolution(g, g.Op("PAD", {x, g.Constant("i32[4,2]{0,0,3,0,0,0,0,0}")}), "VALID");
     },
     "PAD CONV_2D"},
    {"sets an item of a list", "f32[n,2]", "f32[4,2]", [](TestGraph& g, TensorId x) { return AddListUpdate(g, x, 1); },
     "ARG_MAX ARG_MAX tenon.set_item"},
    {"keeps a concatenation that lengthens the list", "f32[n,2]", "f32[4,2]",
     [](TestGraph& g, TensorId x) { return AddListUpdate(g, x, 0); },
     "ARG_MAX ARG_MAX ADD PACK SLICE PACK SLICE CONCATENATION"},
    {"dilates a convolution", "f32[n,7,6,2]", "f32[2,7,6,2]",
     [](TestGraph& g, TensorId x) { return AddDilatedConvolution(g, x, "i32[2,2]{2,3,2,2}", "i32[2,2]{0,1,0,0}"); },
     "CONV_2D"},
    {"does not dilate one that is off centre", "f32[n,6,6,2]", "f32[2,6,6,2]",
     [](TestGraph& g, TensorId x) { return AddDilatedConvolution(g, x, "i32[2,2]{1,3,2,2}", "i32[2,2]{0,0,0,0}"); },
     "SPACE_TO_BATCH_ND CONV_2D BATCH_TO_SPACE_ND"},
    {"marks a layer norm", "f32[n,8]", "f32[3,8]",
     [](TestGraph& g, TensorId x) {
       const TensorId mean = AddRowMean(g, x);
       const TensorId y =
           g.Op("MUL", {g.Op("SUB", {x, mean}), AddInverseRoot(g, g.Op("SQUARED_DIFFERENCE", {x, mean}))});
       return g.Op("ADD", {g.Op("MUL", {y, g.RandomConstant("f32[8]")}), g.RandomConstant("f32[8]")});
     },
     "tenon.layer_norm"},
    {"marks a layer norm as Keras writes it", "f32[n,8]", "f32[3,8]",
     [](TestGraph& g, TensorId x) {
       const TensorId mean = AddRowMean(g, x);
       const TensorId factor =
           g.Op("MUL", {AddInverseRoot(g, g.Op("SQUARED_DIFFERENCE", {x, mean})), g.RandomConstant("f32[8]")});
       return g.Op("ADD",
                   {g.Op("MUL", {x, factor}), g.Op("SUB", {g.RandomConstant("f32[8]"), g.Op("MUL", {mean, factor})})});
     },
     "tenon.layer_norm"},
    {"marks an RMS norm", "f32[n,8]", "f32[3,8]",
     [](TestGraph& g, TensorId x) { return g.Op("MUL", {AddInverseRoot(g, g.Op("SQUARE", {x})), x}); },
     "tenon.rms_norm"},
    {"marks no norm whose parts are needed elsewhere", "f32[n,8]", "f32[3,8]",
     [](TestGraph& g, TensorId x) {
       const TensorId factor = AddInverseRoot(g, g.Op("SQUARE", {x}));
       return g.Op("SUB", {g.Op("MUL", {x, factor}), factor});
     },
     "SQUARE MEAN ADD RSQRT MUL SUB"},
    {"marks attention", "f32[2,n,4]", "f32[2,5,4]",
     [](TestGraph& g, TensorId x) {
       const TensorId scores = g.Op("BATCH_MATMUL", {x, AddTranspose(g, x, "i32[3]{0,2,1}")});
       return g.Op("BATCH_MATMUL",
                   {g.Op("SOFTMAX", {g.Op("DIV", {scores, g.Constant("f32[]{2}")})}, {{"beta", 1.0}}), x});
     },
     "tenon.attention"},
};

std::string ListRemainingOperators(const Model& model) {
  const PreparedGraph prepared = ValueOrThrow(PreparedGraph::Create(model.file(), {}, {}));
  std::string text;
  for (const Node& node : prepared.graph->nodes) {
    const std::string& name = node.composite < 0 ? node.op : prepared.graph->composites[node.composite].name;
    if (node.composite < 0 || !text.ends_with(name)) text += (text.empty() ? "" : " ") + name;
  }
  return text;
}

TEST(Rewrite, SimplifiesAndPreservesResults) {
  for (const RewriteCase& row : kCases) {
    SCOPED_TRACE(row.name);
    TestGraph g;
    const Model model = g.Build({row.build(g, g.Input(row.declared))});
    EXPECT_EQ(ListRemainingOperators(model), row.expected);
    for (const char* accelerator : {"reference", "xnnpack"}) {
      Session session = Open(model, MakeTestOptions({accelerator}));
      ValueOrThrow(RunWithInputs(session, {row.input}));
      Session expected = ValueOrThrow(RunNodeByNode(model, session));
      ExpectSameOutputs(session, expected);
    }
  }
}

TEST(Rewrite, RecordsSourceNodes) {
  TestGraph g;
  const Model model = g.Build({g.Op("RELU", {AddConvolution(g, g.Input("f32[1,4,4,2]"), "SAME")})});
  EXPECT_EQ(Open(model).Plan().partitions[0].nodes[0].sources, (std::vector{0, 1}));
}

}  // namespace
}  // namespace tenon::testing
