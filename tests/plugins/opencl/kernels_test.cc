// Each kernel against the reference, at sizes that leave partial vectors and tiles. Every input and output is a cl_mem
// of its own and of its exact size, so that Oclgrind sees any access past its end.
#include <algorithm>
#include <cmath>

#include "tests/plugins/opencl/app.h"

namespace tenon::testing {
namespace {

// An operand with values is a constant, as is one after "const", which gets random ones. "" is left out.
struct KernelCase {
  const char* name;
  const char* op;
  std::initializer_list<std::string_view> operands;
  std::initializer_list<Attribute> attributes;
  int outputs = 1;
};

// The model, and the inputs to run it on. After "input", an operand is one even though it has values.
std::pair<Model, std::vector<std::string>> BuildCaseModel(const KernelCase& row) {
  TestGraph g;
  std::vector<TensorId> operands;
  std::vector<std::string> inputs;
  for (const std::string_view text : row.operands) {
    const std::string_view tensor = text.substr(text.starts_with("const ") || text.starts_with("input ") ? 6 : 0);
    if (text.empty()) {
      operands.push_back(kNoTensor);
    } else if (text.starts_with("const ")) {
      operands.push_back(g.RandomConstant(tensor));
    } else if (text.starts_with("input ") || !text.ends_with('}')) {
      operands.push_back(g.Input(tensor.substr(0, tensor.find('{'))));
      inputs.emplace_back(tensor);
    } else {
      operands.push_back(g.Constant(text));
    }
  }
  return {g.Build(row.outputs == 1 ? g.Ops(row.op, operands, row.attributes, {"f32"})
                                   : g.Ops(row.op, operands, row.attributes, {"f32", "f32"})),
          inputs};
}

void ExpectClose(std::span<const float> actual, std::span<const float> expected, double tolerance) {
  float scale = 0;
  for (const float value : expected) scale = std::isfinite(value) ? std::max(scale, std::abs(value)) : scale;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]))) continue;
    ASSERT_NEAR(actual[i], expected[i], tolerance * scale) << "element " << i;
  }
}

void ExpectKernel(const KernelCase& row, Precision precision = Precision::kDefault) {
  SCOPED_TRACE(std::string(row.op) + ": " + row.name);
  static const App& app = *new App;
  const auto [model, inputs] = BuildCaseModel(row);
  Session reference = Open(model);
  ValueOrThrow(RunWithInputs(reference, inputs));

  Options options = app.options();
  options.precision = precision;
  static auto& programs = *new std::vector<CompiledModel>;  // While one lives, its kernels stay built.
  Session session = ValueOrThrow(programs.emplace_back(ValueOrThrow(model.Compile(options))).CreateSession());
  for (int i = 0; i < std::ssize(inputs); ++i)
    ValueOrThrow(session.BindInput(i, app.Upload(ValueOrThrow(reference.Input(i)).bytes)));
  std::vector<Buffer> outputs(row.outputs);
  for (int i = 0; i < row.outputs; ++i) {
    outputs[i] = app.Upload(std::vector<float>(ValueOrThrow(reference.Output(i)).As<float>().size(), 12345));
    ValueOrThrow(session.BindOutput(i, outputs[i]));
  }
  ValueOrThrow(session.Run());
  for (int i = 0; i < row.outputs; ++i) {
    ExpectClose(app.Download(outputs[i]), ValueOrThrow(reference.Output(i)).As<float>(),
                precision == Precision::kReduced ? 1e-2 : 1e-5);
  }
}

void ExpectKernels(std::initializer_list<KernelCase> rows) {
  for (const KernelCase& row : rows) ExpectKernel(row);
}

const Attribute kSame = {"padding", "SAME"}, kValid = {"padding", "VALID"};
const Attribute kStrideH1 = {"stride_h", 1}, kStrideW1 = {"stride_w", 1};
const Attribute kStrideH2 = {"stride_h", 2}, kStrideW2 = {"stride_w", 2}, kStrideW3 = {"stride_w", 3};
const Attribute kRelu = {"fused_activation_function", "RELU"};

// clang-format off
TEST(Kernels, Convolutions) {
  ExpectKernels({
      {"padded", "CONV_2D", {"f32[2,5,7,3]", "const f32[19,3,3,3]", "const f32[19]"}, {kSame, kStrideH1, kStrideW1, kRelu}},
      {"strided", "CONV_2D", {"f32[1,8,9,5]", "const f32[4,3,2,5]", ""}, {kValid, kStrideH2, kStrideW3}},
      {"dilated", "CONV_2D", {"f32[1,6,7,2]", "const f32[3,3,3,2]", ""},
       {kSame, kStrideH1, kStrideW1, {"dilation_h_factor", 2}, {"dilation_w_factor", 3}}},
      {"pointwise", "CONV_2D", {"f32[1,9,11,6]", "const f32[35,1,1,6]", "const f32[35]"}, {kSame, kStrideH1, kStrideW1}},
      {"tall and thin", "CONV_2D", {"f32[2,19,2,3]", "const f32[5,3,2,3]", ""}, {kSame, kStrideH2, kStrideW1}},
      {"pointwise, strided", "CONV_2D", {"f32[2,5,5,3]", "const f32[4,1,1,3]", ""}, {kSame, kStrideH2, kStrideW2}},
      {"grouped", "CONV_2D", {"f32[1,4,4,6]", "const f32[9,2,2,2]", "const f32[9]"}, {kSame, kStrideH1, kStrideW1}},
      {"filter computed in the run", "CONV_2D", {"f32[1,3,4,2]", "f32[5,2,2,2]", "f32[5]"}, {kSame, kStrideH1, kStrideW1}},
      {"int8 filter", "CONV_2D", {"f32[1,3,4,2]", "const i8(0.01,0)[5,2,2,2]", ""}, {kSame, kStrideH1, kStrideW1}},
      {"rounded images", "CONV_2D", {"f32[2,3,4,2]", "const i8(0.01 0.02,0 0,0)[2,2,2,2]", ""}, {kSame, kStrideH1, kStrideW1}},
      {"empty batch", "CONV_2D", {"f32[0,3,4,2]", "const f32[5,2,2,2]", ""}, {kSame, kStrideH1, kStrideW1}},
      {"padded", "DEPTHWISE_CONV_2D", {"f32[2,4,15,19]", "const f32[1,3,3,19]", "const f32[19]"},
       {kSame, kStrideH1, kStrideW1, kRelu}},
      {"multiplied", "DEPTHWISE_CONV_2D", {"f32[1,6,7,3]", "const f32[1,2,3,18]", ""}, {kSame, kStrideH2, kStrideW2}},
      {"overlapping", "TRANSPOSE_CONV", {"i32[4]{1,6,8,5}", "const f32[5,3,3,2]", "f32[1,3,4,2]", "const f32[5]"},
       {kSame, kStrideH2, kStrideW2}},
      {"with gaps", "TRANSPOSE_CONV", {"i32[4]{2,4,8,3}", "const f32[3,2,2,4]", "f32[2,2,3,4]", ""},
       {kValid, kStrideH2, kStrideW3}},
  });
}

TEST(Kernels, Gemms) {
  ExpectKernels({
      {"one row", "FULLY_CONNECTED", {"f32[1,37]", "const f32[70,37]", "const f32[70]"}, {kRelu}},
      {"rounded rows", "FULLY_CONNECTED", {"input f32[3,3]{0,0,0,0.3,0.71,1,-5,0.13,2}", "const i8(0.01,0)[4,3]", ""},
       {{"asymmetric_quantize_inputs", 1}}},
      {"several bands", "FULLY_CONNECTED", {"f32[131,5]", "const f32[3,5]", ""}},
      {"broadcast", "BATCH_MATMUL", {"f32[2,1,9,5]", "f32[3,5,17]"}},
      {"both transposed", "BATCH_MATMUL", {"f32[2,6,9]", "f32[2,10,6]"}, {{"adj_x", 1}, {"adj_y", 1}}},
      {"constant batches", "BATCH_MATMUL", {"f32[2,3,4]", "const f32[2,4,5]"}},
      {"empty sum", "BATCH_MATMUL", {"f32[3,0]", "f32[0,5]"}},
  });
}

TEST(Kernels, Images) {
  const Attribute height = {"filter_height", 3}, width = {"filter_width", 2};
  ExpectKernels({
      {"padded", "AVERAGE_POOL_2D", {"f32[2,5,5,19]"}, {kSame, kStrideH2, kStrideW2, height, width}},
      {"activated", "MAX_POOL_2D", {"f32[1,5,4,3]"}, {kSame, kStrideH1, kStrideW2, height, width, kRelu}},
      {"unpadded", "L2_POOL_2D", {"f32[1,5,4,3]"}, {kValid, kStrideH1, kStrideW1, height, width}},
      {"centred", "RESIZE_BILINEAR", {"f32[2,3,4,19]", "i32[2]{5,3}"}, {{"half_pixel_centers", 1}}},
      {"corners aligned", "RESIZE_BILINEAR", {"f32[1,3,4,2]", "i32[2]{7,1}"}, {{"align_corners", 1}}},
      {"default", "RESIZE_NEAREST_NEIGHBOR", {"f32[1,3,4,17]", "i32[2]{7,6}"}},
      {"corners aligned", "RESIZE_NEAREST_NEIGHBOR", {"f32[1,3,4,2]", "i32[2]{5,7}"}, {{"align_corners", 1}}},
  });
}

TEST(Kernels, Reductions) {
  ExpectKernels({
      {"a row, in two passes", "SUM", {"f32[2,4500]", "i32[1]{1}"}},
      {"columns, in two passes", "MEAN", {"f32[2,9,9,19]", "i32[2]{1,2}"}},
      {"axes apart", "REDUCE_MAX", {"f32[3,4,5]", "i32[2]{0,2}"}},
      {"keeps a NaN", "REDUCE_MIN", {"input f32[2,3]{1,nan,3,4,5,6}", "i32[1]{1}"}},
      {"empty axis", "REDUCE_PROD", {"f32[3,0]", "i32[1]{1}"}},
      {"long rows", "SOFTMAX", {"f32[5,301]"}, {{"beta", 0.5}}},
      {"masked", "SOFTMAX", {"input f32[2,3]{-inf,90,91,-200,-300,-201}"}, {{"beta", 1.0}}},
      {"short rows", "LOG_SOFTMAX", {"f32[7,3]"}},
      {"short rows", "L2_NORMALIZATION", {"f32[7,3]"}},
      {"scaled", "RMS_NORM", {"f32[3,141]", "const f32[141]"}, {{"epsilon", 0.01}}},
      {"images", "INSTANCE_NORM", {"f32[2,3,4,5]", "const f32[5]", "const f32[5]"}, {{"epsilon", 0.01}}},
  });
}

TEST(Kernels, Layout) {
  ExpectKernels({
      {"of an input", "RESHAPE", {"f32[2,6]", "i32[2]{4,3}"}},
      {"a box", "SLICE", {"f32[3,4,21]", "i32[3]{1,1,2}", "i32[3]{2,2,19}"}},
      {"backwards", "STRIDED_SLICE", {"f32[4,21]", "i32[2]{3,20}", "i32[2]{0,1}", "i32[2]{-2,-1}"}},
      {"two axes", "REVERSE_V2", {"f32[3,4,5]", "i32[2]{0,2}"}},
      {"the last axis moves", "TRANSPOSE", {"f32[2,19,17]", "i32[3]{0,2,1}"}},
      {"the last axis stays", "TRANSPOSE", {"f32[2,3,5]", "i32[3]{1,0,2}"}},
      {"with an empty segment", "CONCATENATION", {"f32[2,3]", "f32[2,0]", "const f32[2,17]"}, {{"axis", 1}}},
      {"last", "PACK", {"f32[2,3]", "f32[2,3]"}, {{"axis", 2}, {"values_count", 2}}},
      {"halves", "SPLIT", {"i32[]{1}", "f32[3,6]"}, {{"num_splits", 2}}, 2},
      {"middle", "UNPACK", {"f32[3,2,5]"}, {{"axis", 1}, {"num", 2}}, 2},
      {"both axes", "TILE", {"f32[2,3]", "i32[2]{2,3}"}},
      {"to a higher rank", "BROADCAST_TO", {"f32[3,1]", "i32[3]{2,3,9}"}},
      {"an input's value", "FILL", {"i32[2]{3,7}", "f32[]"}},
      {"zeros", "PAD", {"f32[2,3]", "i32[2,2]{1,0,2,9}"}},
      {"a value", "PADV2", {"f32[2,3]", "i32[2,2]{1,1,0,2}", "f32[]{7}"}},
      {"reflected", "MIRROR_PAD", {"f32[3,4]", "i32[2,2]{2,1,1,3}"}, {{"mode", "REFLECT"}}},
      {"symmetric", "MIRROR_PAD", {"f32[3,4]", "i32[2,2]{3,0,1,4}"}, {{"mode", "SYMMETRIC"}}},
      {"by 2", "DEPTH_TO_SPACE", {"f32[2,2,3,12]"}, {{"block_size", 2}}},
      {"by 3", "SPACE_TO_DEPTH", {"f32[1,3,6,2]"}, {{"block_size", 3}}},
      {"int64", "GATHER", {"f32[2,4,19]", "input i64[3]{3,0,3}"}, {{"axis", 1}}},
      {"batched", "GATHER", {"f32[2,4]", "i32[2,2]{3,0,1,2}"}, {{"axis", 1}, {"batch_dims", 1}}},
      {"rows", "EMBEDDING_LOOKUP", {"input i32[2]{4,1}", "const f32[5,9]"}},
  });
}
// clang-format on

TEST(Kernels, Elementwise) {
  for (const char* op : {"ABS",        "CEIL",  "COS",      "ELU", "EXP",  "FLOOR",  "GELU",        "HARD_SWISH",
                         "LEAKY_RELU", "LOG",   "LOGISTIC", "NEG", "RELU", "RELU6",  "RELU_0_TO_1", "RELU_N1_TO_1",
                         "ROUND",      "RSQRT", "SIGN",     "SIN", "SQRT", "SQUARE", "TANH"}) {
    ExpectKernel({"small values", op, {"f32[3,13]"}, {{"alpha", 0.25}}});
    ExpectKernel({"larger values", op, {"input f32[8]{-9,-4,-2.5,0,1.5,2.5,4,9}"}, {{"alpha", 0.25}}});
    ExpectKernel({"extremes", op, {"input f32[4]{nan,inf,-200,200}"}, {{"alpha", 0.25}}});
  }
  ExpectKernel({"by tanh", "GELU", {"f32[21]"}, {{"approximate", 1}}});
  ExpectKernel({"from int32", "CAST", {"i32[21]"}});
  for (const char* op : {"ADD", "SUB", "MUL", "DIV", "POW", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"}) {
    ExpectKernel({"both broadcast", op, {"f32[2,1,19]", "f32[3,1]"}});
  }
  ExpectKernel({"a scalar, activated", "ADD", {"f32[37]", "f32[]{0.5}"}, {kRelu}});
  ExpectKernel({"ending in tanh", "MUL", {"f32[11]", "f32[11]"}, {{"fused_activation_function", "TANH"}}});
  ExpectKernel({"three terms", "ADD_N", {"f32[11]", "const f32[11]", "f32[11]"}});
  ExpectKernel({"by channel", "PRELU", {"f32[2,3,5]", "const f32[5]"}});
}

// This differs from the default only on a device that has cl_khr_fp16.
TEST(Precision, ReducedIsWithinFp16Tolerance) {
  ExpectKernel({"padded", "CONV_2D", {"f32[1,5,7,70]", "const f32[19,3,3,70]", ""}, {kSame, kStrideH1, kStrideW1}},
               Precision::kReduced);
  ExpectKernel({"packed in the run", "BATCH_MATMUL", {"f32[2,9,75]", "f32[2,75,17]"}}, Precision::kReduced);
}

}  // namespace
}  // namespace tenon::testing
