#include "tools/conform/graphs/chains.h"

#include <fmt/core.h>

namespace tenon::conform {
namespace {

#define SAME " padding=SAME stride_h=1 stride_w=1"
#define VALID " padding=VALID stride_h=1 stride_w=1"

constexpr std::string_view kFloatAnd8Bit = "float32 int8 uint8";

// Each {} is an earlier tensor of shape [n,h,w,6], which is the result's shape too.
struct NodeTemplate {
  std::string_view name;
  std::string_view statement;
};

// clang-format off
constexpr NodeTemplate kNodeTemplates[] = {
    {"conv",      "CONV_2D {} w[6,3,3,6] b[6]" SAME},
    {"pointwise", "CONV_2D {} w[6,1,1,6] b[6] fused_activation_function=RELU6" VALID},
    {"depthwise", "DEPTHWISE_CONV_2D {} w[1,3,3,6] b[6] depth_multiplier=1 fused_activation_function=RELU" SAME},
    {"dense",     "FULLY_CONNECTED {} w[6,6] b[6] keep_num_dims=1"},
    {"max-pool",  "MAX_POOL_2D {} filter_height=3 filter_width=2" SAME},
    {"mean-pool", "AVERAGE_POOL_2D {} filter_height=2 filter_width=3" SAME},
    {"add",       "ADD {} {}"},
    {"sub",       "SUB {} {} fused_activation_function=RELU"},
    {"mul",       "MUL {} {} fused_activation_function=RELU6"},
    {"maximum",   "MAXIMUM {} c[6]~-3..1"},
    {"shift",     "ADD {} c[6]"},
    {"scale",     "MUL {} c[6]~-1..1.5"},
    {"negate",    "SUB c[] {}"},
    {"prelu",     "PRELU {} c[6]~0.1..0.6"},
    {"relu",      "RELU {}"},
    {"relu6",     "RELU6 {}"},
    {"swish",     "HARD_SWISH {}"},
    {"logistic",  "LOGISTIC {}"},
    {"tanh",      "TANH {}"},
    {"softmax",   "SOFTMAX {} beta=1.0"},
    {"view",      "RESHAPE {} (n,h,w,6)"},
};

// A trailing "!" makes an intermediate result a graph output, so that fusion cannot eliminate it.
constexpr Row kPatterns[] = {
    {"padded-conv",    "PAD x[n,h,w,4] {spatial:(0,0/1,1/2,0/0,0)|batch:(1,0/1,1/1,1/0,0)} {inner:|kept:!}; CONV_2D %0 w[5,3,3,4] b[5] padding={VALID|SAME} stride_h=2 stride_w=1", kWeighted},
    {"padded-depthwise", "PAD x[n,h,w,4] (0,0/0,2/1,1/0,0); DEPTHWISE_CONV_2D %0 w[1,3,3,4] b[4] depth_multiplier=1 padding=VALID stride_h=2 stride_w=2", kWeighted},
    {"padded-pool",    "PAD x[n,h,w,4]~-8..1 (0,0/1,1/1,1/0,0); {max:MAX_POOL_2D|mean:AVERAGE_POOL_2D} %0 filter_height=3 filter_width=3" VALID, kFloatAnd8Bit},
    {"value-padded",   "PADV2 x[n,h,w,4] (0,0/1,1/1,1/0,0) c[]~2..3; CONV_2D %0 w[5,3,3,4] b[5]" VALID, kFloatAnd8Bit},
    {"residual",       "CONV_2D x[n,h,w,8] w[8,3,3,8] b[8] fused_activation_function={NONE|RELU}" SAME " {inner:|kept:!}; ADD {left:%0 @0|right:@0 %0} fused_activation_function=RELU6", kWeighted},
    {"broadcast-sum",  "CONV_2D x[N,H,w,3] w[8,1,1,3] b[8]" SAME "; ADD %0 x[n,h,W,8]", kWeighted},
    {"bottleneck",     "CONV_2D x[n,h,w,4] w[18,1,1,4] b[18] fused_activation_function=RELU6" SAME "; DEPTHWISE_CONV_2D %0 w[1,3,3,18] b[18] depth_multiplier=1 fused_activation_function=RELU6" SAME "; CONV_2D %1 w[4,1,1,18] b[4]" SAME "; ADD %2 @0", kWeighted},
    {"two-convs",      "CONV_2D x[n,h,w,3] w[8,3,3,3] b[8] padding=SAME stride_h=2 stride_w=2 fused_activation_function=RELU {inner:|kept:!}; CONV_2D %0 w[5,3,3,8] b[5]" SAME, kWeighted},
    {"shared-weights", "CONV_2D x[n,h,w,4] w[4,3,3,4] b[4]" SAME "; CONV_2D %0 @1 c[4] padding=SAME stride_h=2 stride_w=1", kFloat32Only},
    {"shared-weights", "FULLY_CONNECTED x[h,12] w[12,12] b[12]; FULLY_CONNECTED %0 @1 {no-bias:-|other-bias:b[12]}", "float32 dynamic-per-channel"},
    {"two-heads",      "RELU x[n,h,w,4]; CONV_2D %0 w[3,1,1,4] b[3]" SAME "; CONV_2D %0 w[7,3,3,4] b[7]" SAME, kWeighted},
    {"unconnected",    "FULLY_CONNECTED x[h,9] w[5,9] b[5]; FULLY_CONNECTED x[w,4] w[11,4] b[11]", kWeighted},
    {"perceptron",     "FULLY_CONNECTED x[h,9] w[33,9] b[33] fused_activation_function=RELU {inner:|kept:!}; FULLY_CONNECTED %0 w[5,33] b[5]", kWeighted},
    {"classifier",     "MEAN x[n,h,w,9] (1,2); FULLY_CONNECTED %0 w[7,9] b[7]; SOFTMAX %1 beta=1.0", kWeighted},
    {"excitation",     "MEAN x[n,h,w,8] (1,2) keep_dims=1; CONV_2D %0 w[8,1,1,8] b[8]" SAME "; LOGISTIC %1; MUL @0 %2", kFloatAnd8Bit},
    {"gate",           "LOGISTIC x[n,h,w] {inner:|kept:!}; MUL %0 {self:@0|other:x[n,h,w]}", kFloatAnd8Bit},
    {"joined",         "RELU x[n,h,w,3] {inner:|kept:!}; MAX_POOL_2D %0 filter_height=2 filter_width=2" SAME "; CONCATENATION %0 %1 %0 axis={0|1|3}", kFloatAnd8Bit},
    {"halves",         "SPLIT {last:-1 x[n,h,2*w]|first:0 x[2*n,h,w]} num_splits=2 ->same,same; TANH %0; MUL %2 %1", kFloatAnd8Bit},
    {"sliced",         "SLICE x[n,h+1,w,5] (0,1,0,1) (-1,-1,-1,3); ABS %0; TRANSPOSE %1 (0,3,1,2)", kFloatAnd8Bit},
    {"views",          "RESHAPE x[n,h,w,4] (-1,4) {inner:|kept:!}; ABS %0 !; RESHAPE %1 (-1,2); RESHAPE %1 (-1)", kFloatAnd8Bit},
    {"only-views",     "RESHAPE x[n,h,w,4] (-1,4) {inner:|kept:!}; RESHAPE %0 (-1)", kFloatAnd8Bit},
    {"transposes",     "TRANSPOSE x[n,h,w,3] (0,3,1,2); TRANSPOSE %0 {inverse:(0,2,3,1)|again:(0,3,1,2)}", kFloatAnd8Bit},
    {"transposed-product", "TRANSPOSE x[n,w,8]~-1..1 (0,2,1) {inner:|kept:!}; BATCH_MATMUL x[n,h,8] %0", kFloat32Only},
    {"upsampled",      "RESIZE_NEAREST_NEIGHBOR x[n,h,w,4] (2*h,2*w); CONV_2D %0 w[8,3,3,4] b[8]" SAME "; DEPTH_TO_SPACE %1 block_size=2", kWeighted},
    {"requantized",    "QUANTIZE x[n,h,w,4] ->{int8|uint8}; DEQUANTIZE %0 ->float32; ABS %1", kFloat32Only},
    {"long-lived",     "ABS x[n,h,w]; NEG %0; TANH %1; ADD %2 %1; SUB %3 %0; MUL %4 %2; ADD %5 @0", kFloat32Only},
};

#define UPDATE "DYNAMIC_UPDATE_SLICE "
#define START(rank) " x[" #rank "]:int32~-1..9"
constexpr Row kUpdates[] = {
    {"slice",      UPDATE "x[n,h+3,w+1] {rows:x[n,2,w+1]|column:x[n,h+3,1]|block:x[1,2,w]|whole:x[n,h+3,w+1]|constant:c[1,2,1]}" START(3), "float32 float16 int8 int32"},
    {"scattered",  UPDATE "x[n+1,h+3,w+1,5] x[n,2,w,3] x[4]:{int32|int64}~-1..9", kFloat32Only},
    {"fixed",      UPDATE "x[n,h+3,w] x[n,2,w] (0,1,0)", kFloat32Only},
    {"twice",      UPDATE "x[n,h+3,w] x[n,3,w]" START(3) " {inner:|kept:!}; " UPDATE "%0 x[n,2,w]" START(3), kFloat32Only},
    {"reshaped",   "RESHAPE x[h+3,w,4] (h+3,4*w); " UPDATE "%0 x[2,3]" START(2) " {inner:|kept:!}; RESHAPE %1 (-1)", kFloat32Only},
    {"two-caches", UPDATE "x[h+3,w] x[1,w]" START(2) " !; " UPDATE "x[h+3,w] x[2,w] @2 !; ADD %0 %1", kFloat32Only},
    {"read-first", "RELU x[h+3,w] !; " UPDATE "@0 x[2,w]" START(2), kFloat32Only},
    {"read-later", UPDATE "x[h+3,w] x[2,w]" START(2) " !; {input:RELU @0|difference:SUB %0 @0|view:RESHAPE @0 (-1)}", kFloat32Only},
    {"forked",     UPDATE "x[h+3,w] x[2,w]" START(2) " !; " UPDATE "@0 x[1,w]" START(2), kFloat32Only},
    {"activated",  UPDATE "x[h+3,w] x[2,w]" START(2) "; RELU %0", kFloat32Only},
    {"computed",   "RELU x[h+3,w]; " UPDATE "%0 x[2,w]" START(2), kFloat32Only},
    {"append",     "CONCATENATION {first:x[h,w] x[2,w] axis=0|second:x[1,h,w] x[1,2,w] x[1,n,w] axis=1|batched:x[n,h,w] x[n,2,w] axis=1|self:x[h,w] @0 axis=0}", "float32 int8"},
    {"grown",      "CONCATENATION x[h,w] x[2,w] axis=0; {append:CONCATENATION %0 x[n,w] axis=0|slice:" UPDATE "%0 x[2,w]" START(2) "}", kFloat32Only},
};

#define NORMALIZED(epsilon) "MEAN x[n,h,19]~-2..9 (-1) keep_dims=1; SUB @0 %0; SQUARE %1; MEAN %2 (-1) keep_dims=1; ADD %3 c[]~" epsilon ".." epsilon "; RSQRT %4; MUL %1 %5"
#define RMS(epsilon) "SQUARE x[n,h,35]; MEAN %0 (-1) keep_dims=1; ADD %1 c[]~" epsilon ".." epsilon "; RSQRT %2; MUL @0 %3"
#define SCALED " adj_y=1; MUL %0 c[]~0.3..0.3; "
#define AXES(query, key, value) " query_axes=(" query ") key_axes=(" key ") value_axes=(" value ") output_axes=(" query ")"
#define TOKEN_MAJOR AXES("0,2,1,3", "0,2,1,3", "0,2,1,3")
#define ROTATED(cos, sin) "; MUL %0 " cos "; MUL %1 " sin "; SUB %2 %3; MUL %1 @1; MUL %0 @2; ADD %5 %6; "
#define HALVES "SLICE x[n,h,3,22] (0,0,0,0) (-1,-1,-1,11); SLICE @0 (0,0,0,11) (-1,-1,-1,11)"

constexpr Row kComposites[] = {
    {"full",     NORMALIZED("0.5") "; MUL %6 c[19]~0.5..2; ADD %7 c[19]; tenon.layer_norm @0 @2 @3 epsilon=0.5 {alone:|followed:; RELU %8}", kFloat32Only},
    {"usual",    NORMALIZED("0.00001") "; MUL %6 c[19]~0.5..2; ADD %7 c[19]; tenon.layer_norm @0 @2 @3 epsilon=0.00001", kFloat32Only},
    {"no-bias",  NORMALIZED("0.5") "; MUL %6 c[19]~0.5..2; tenon.layer_norm @0 @2 - epsilon=0.5", kFloat32Only},
    {"no-scale", NORMALIZED("0.5") "; ADD %6 c[19]; tenon.layer_norm @0 - @2 epsilon=0.5", kFloat32Only},
    {"bare",     NORMALIZED("0.5") "; tenon.layer_norm @0 - - epsilon=0.5", kFloat32Only},
    {"full",     RMS("0.5") "; MUL %4 c[35]~0.5..2; tenon.rms_norm @0 @2 epsilon=0.5 {alone:|followed:; ADD %5 @0}", kFloat32Only},
    {"bare",     RMS("0.00001") "; tenon.rms_norm @0 - epsilon=0.00001", kFloat32Only},
    {"unmasked", "BATCH_MATMUL {heads:x[n,2,h,8]~-2..2 x[n,2,w,8]~-2..2|shared:x[n,2,h,8]~-2..2 x[N,1,w,8]~-2..2|deep:x[n,2,h,67]~-1..1 x[n,2,w,67]~-1..1}" SCALED "SOFTMAX %1 beta=1.0; BATCH_MATMUL %2 x[n,2,w,5]; tenon.attention @0 @1 @3 - scale=0.3", kFloat32Only},
    {"matrices", "BATCH_MATMUL x[2*h,8]~-2..2 x[5*w,8]~-2..2" SCALED "SOFTMAX %1 beta=1.0; BATCH_MATMUL %2 x[5*w,19]; tenon.attention @0 @1 @3 - scale=0.3", kFloat32Only},
    {"masked",   "BATCH_MATMUL x[n,2,h,8]~-2..2 x[n,2,w,8]~-2..2" SCALED "ADD %1 {full:x[n,2,h,w]|matrix:x[h,w]|keys:x[n,1,1,w]|resized:x[N,1,H,W]}~-9..0; SOFTMAX %2 beta=1.0; BATCH_MATMUL %3 x[n,2,w,8]; tenon.attention @0 @1 @4 @3 scale=0.3", kFloat32Only},
    {"prefill",  "TRANSPOSE x[1,3*h,6,8]~-2..2 (0,2,1,3); RESHAPE %0 (1,2,-1,8); TRANSPOSE x[1,37,2,8]~-2..2 (0,2,1,3); BATCH_MATMUL %1 %2 adj_y=1; RESHAPE %3 (1,6,-1,37); MUL %4 c[]~0.3..0.3; ADD %5 {rows:x[1,1,3*h,37]|heads:x[1,6,1,37]}~-9..0; SOFTMAX %6 beta=1.0; RESHAPE %7 (1,2,-1,37); TRANSPOSE x[1,37,2,5] (0,2,1,3); BATCH_MATMUL %8 %9; RESHAPE %10 (1,6,-1,5); TRANSPOSE %11 (0,2,1,3); tenon.grouped_attention @0 @1 @4 @3 scale=0.3" TOKEN_MAJOR, kFloat32Only},
    {"decode",   "RESHAPE x[2,6,1,8]~-2..2 (2,2,3,8); BATCH_MATMUL %0 x[2,2,5*w,8]~-2..2 adj_y=1; RESHAPE %1 (2,6,1,-1); MUL %2 c[]~0.3..0.3; ADD %3 x[2,1,1,5*w]~-9..0; SOFTMAX %4 beta=1.0; RESHAPE %5 (2,2,3,-1); BATCH_MATMUL %6 x[2,2,19,5*w] adj_y=1; RESHAPE %7 (2,6,1,19); tenon.grouped_attention @0 @1 @4 @3 scale=0.3" AXES("0,1,2,3", "0,1,2,3", "0,1,3,2"), kFloat32Only},
    {"capped",   "BATCH_MATMUL x[n,3,h,8]~-2..2 x[n,1,8,w]~-2..2; MUL %0 c[]~0.25..0.25; TANH %1; MUL %2 c[]~2..2; SOFTMAX %3 beta=1.0; BATCH_MATMUL %4 x[n,1,w,5]; tenon.grouped_attention @0 @1 @4 - scale=0.5 logit_cap=2.0" AXES("0,1,2,3", "0,1,3,2", "0,1,2,3"), kFloat32Only},
    {"boolean",  "BATCH_MATMUL x[n,2,h,8]~-2..2 x[n,2,w,8]~-2..2" SCALED "SELECT_V2 x[n,1,h,w]:bool %1 c[]~-2..-2; SOFTMAX %2 beta=1.0; BATCH_MATMUL %3 x[n,2,w,5]; tenon.grouped_attention @0 @1 @5 @3 scale=0.3 masked_score=-2.0" AXES("0,1,2,3", "0,1,2,3", "0,1,2,3"), kFloat32Only},
    {"operator", "odml.scaled_dot_product_attention x[n,h,4,8]~-2..2 x[n,w,2,8]~-2..2 x[n,w,2,8] x[n,1,h,w]~-9..0 scale=0.3; tenon.grouped_attention @0 @1 @2 @3 scale=0.3" TOKEN_MAJOR, kFloat32Only},
    {"halves",   HALVES ROTATED("{tokens:x[h,1,11]|batch:x[n,h,1,11]|constant:c[11]}", "$1") "CONCATENATION %4 %7 axis=3; tenon.rotary_embedding @0 @1 @2", kFloat32Only},
    {"full",     HALVES "; SLICE x[h,1,22] (0,0,0) (-1,-1,11); SLICE @1 (0,0,11) (-1,-1,11); SLICE x[h,1,22] (0,0,0) (-1,-1,11); SLICE @2 (0,0,11) (-1,-1,11); MUL %0 %2; MUL %1 %4; SUB %6 %7; MUL %1 %3; MUL %0 %5; ADD %9 %10; CONCATENATION %8 %11 axis=3; tenon.rotary_embedding @0 @1 @2", kFloat32Only},
    {"interleaved", "STRIDED_SLICE x[h,3,22] (0,0,0) (0,0,0) (1,1,2) end_mask=7; STRIDED_SLICE @0 (0,0,1) (0,0,0) (1,1,2) end_mask=7" ROTATED("x[h,1,11]", "x[h,1,11]") "PACK %4 %7 axis=3 values_count=2; RESHAPE %8 (-1,3,22); tenon.rotary_embedding @0 @1 @2 interleaved=1", kFloat32Only},
    {"silu",     "LOGISTIC x[n,h,19]~-6..6; MUL @0 %0; {alone:tenon.gated_activation @0 -|gated:MUL %1 x[n,h,19]; tenon.gated_activation @0 @1} activation=SILU", kFloat32Only},
    {"gelu",     "GELU x[n,h,19]~-6..6; MUL %0 x[n,h,19]; tenon.gated_activation @0 @1 activation=GELU", kFloat32Only},
    {"gelu-tanh", "GELU x[n,h,19]~-6..6 approximate=1; MUL %0 x[n,h,19]; tenon.gated_activation @0 @1 activation=GELU_TANH", kFloat32Only},
    {"relu",     "RELU x[n,h,19]; MUL %0 x[n,h,19]; tenon.gated_activation @0 @1 activation=RELU", kFloat32Only},
    {"unknown",  "ABS x[n,h,w]; ADD %0 c[]; example.unknown @0 epsilon=0.5", kFloat32Only},
};
// clang-format on

std::string FormatStatement(const NodeTemplate& node_template, std::string_view first, std::string_view second) {
  return fmt::format(fmt::runtime(node_template.statement), first, second);
}

constexpr std::string_view kInput = "x[n,h,w,6]";

// A pattern is named after its row, not its first operator.
std::vector<Case> MakePatternCases(std::span<const Row> rows) {
  std::vector<Case> cases = ExpandRows(rows);
  for (Case& each : cases) {
    const size_t dot = each.variant.find('.');
    each.op = each.variant.substr(0, dot);
    each.variant = dot == std::string::npos ? "plain" : each.variant.substr(dot + 1);
  }
  return cases;
}

std::vector<Case> MakePairCases() {
  std::vector<Case> cases;
  for (const NodeTemplate& first : kNodeTemplates) {
    for (const NodeTemplate& second : kNodeTemplates) {
      const std::string op(first.name);
      const std::string name(second.name);
      const std::string head = FormatStatement(first, kInput, kInput);
      const std::string tail = FormatStatement(second, "%0", first.name == "negate" ? "@1" : "@0");
      for (const Encoding* encoding : {&GetEncoding("float32"), &GetEncoding("int8")}) {
        cases.push_back({op, name, fmt::format("{}; {}", head, tail), encoding});
      }
      cases.push_back({op, name + ".kept", fmt::format("{} !; {}", head, tail), &GetEncoding("float32")});
    }
  }
  return cases;
}

std::vector<Case> MakeManyNodeCases() {
  std::vector<Case> cases;
  for (const NodeTemplate& node_template : kNodeTemplates) {
    std::string wide = FormatStatement(node_template, kInput, kInput);
    std::string deep = wide;
    for (int i = 0; i < 69; ++i) wide += "; " + FormatStatement(node_template, kInput, kInput);
    for (int i = 0; i < 269; ++i) deep += "; " + FormatStatement(node_template, fmt::format("%{}", i), "@0");
    cases.push_back({std::string(node_template.name), "wide", wide, &GetEncoding("float32")});
    // For other operators, the accumulated tolerance would accept any result.
    const bool has_bounded_error =
        std::ranges::contains(Split("add shift relu tanh mean-pool", ' '), node_template.name);
    if (has_bounded_error) cases.push_back({std::string(node_template.name), "deep", deep, &GetEncoding("float32")});
  }
  return cases;
}

}  // namespace

std::span<const Case> GetManyNodeCases() {
  static const std::vector<Case> kCases = MakeManyNodeCases();
  return kCases;
}

std::span<const Case> GetPatternCases() {
  static const std::vector<Case> kCases = MakePatternCases(kPatterns);
  return kCases;
}

std::span<const Case> GetCompositeCases() {
  static const std::vector<Case> kCases = ExpandRows(kComposites);
  return kCases;
}

std::span<const Case> GetUpdateCases() {
  static const std::vector<Case> kCases = MakePatternCases(kUpdates);
  return kCases;
}

std::span<const Case> GetPairCases() {
  static const std::vector<Case> kCases = MakePairCases();
  return kCases;
}

std::string MakeRandomNetwork(const Encoding& encoding, Random& random,
                              const std::function<bool(const std::string&)>& is_accepted) {
  constexpr size_t kMaxAttempts = 4 * std::size(kNodeTemplates);
  // The tolerance grows with depth, and much faster for quantized data.
  const size_t length = encoding.data.quantized ? 3 + random.NextBelow(2) : 4 + random.NextBelow(5);
  std::string graph_text;
  size_t count = 0;
  const auto select_operand = [&] {
    if (count == 0) return std::string(kInput);
    const size_t index = random.NextBool() ? count - 1 : random.NextBelow(count + 1);
    return index == count ? "@0" : fmt::format("%{}", index);
  };
  for (size_t attempt = 0; attempt < kMaxAttempts && count < length; ++attempt) {
    const NodeTemplate& node_template = kNodeTemplates[random.NextBelow(std::size(kNodeTemplates))];
    const std::string first = select_operand();
    const std::string second = select_operand();
    if (count == 0 && node_template.name == "negate") continue;  // Its first operand, @0, would be a constant.
    const std::string extended_text =
        fmt::format("{}{}{}{}", graph_text, count == 0 ? "" : "; ", FormatStatement(node_template, first, second),
                    random.NextBelow(4) == 0 ? " !" : "");
    if (!is_accepted(extended_text)) continue;
    graph_text = extended_text;
    ++count;
  }
  return graph_text;
}

}  // namespace tenon::conform
