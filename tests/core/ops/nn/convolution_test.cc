#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

const std::initializer_list<Attribute> kSame = {{"padding", "SAME"}, {"stride_d", 1}, {"stride_h", 1}, {"stride_w", 1}};
const std::initializer_list<Attribute> kValid = {
    {"padding", "VALID"}, {"stride_d", 1}, {"stride_h", 1}, {"stride_w", 1}};
const std::initializer_list<Attribute> kHalving = {{"stride_h", 2}, {"stride_w", 2}};
constexpr int64_t kHuge = 2147483647;

TEST(Conv2d, Cases) {
  const char* op = "CONV_2D";
  const char* row = "f32[1,1,3,1]{1,2,3}";
  const char* pair = "f32[1,1,2,1]{1,10}";
  ExpectCases({
      {"pads after", op, {row, pair, "f32[1]{100}"}, kSame, {"f32[1,1,3,1]{121,132,103}"}},
      {"need not pad", op, {row, pair}, kValid, {"f32[1,1,2,1]{21,32}"}},
      {"keeps groups apart", op, {"f32[1,1,1,2]{1,2}", "f32[2,1,1,1]{3,4}"}, kSame, {"f32[1,1,1,2]{3,8}"}},
      {"propagates NaN", op, {"f32[1,1,3,1]{nan,2,3}", pair}, kValid, {"f32[1,1,2,1]{nan,32}"}},
      {"gives the bias with no channels",
       op,
       {"f32[1,1,1,0]{}", "f32[1,1,1,0]{}", "f32[1]{7}"},
       kSame,
       {"f32[1,1,1,1]{7}"}},
      {"takes huge strides and dilations",
       op,
       {row, "f32[1,1,3,1]{1,10,100}"},
       {{"stride_h", kHuge}, {"stride_w", kHuge}, {"dilation_w_factor", kHuge}},
       {"f32[1,1,1,1]{20}"}},
      {"scales an integer bias",
       op,
       {"i8(0.5,0)[1,1,1,1]{2}", "i8(1 2,0 0,0)[2,1,1,1]{1,1}", "i32[2]{4,4}"},
       kSame,
       {"i8(1,0)[1,1,1,2]{3,6}"}},
      {"keeps symbols", op, {"f32[n,h,w,3]", "f32[8,1,3,3]"}, kValid, {"f32[n,h,w-2,8]"}},
      {"is empty if the window just misses", op, {"f32[1,2,3,1]", "f32[1,3,3,1]"}, kValid, {"f32[1,0,1,1]"}},
      {"rejects a smaller input", op, {"f32[1,1,3,1]", "f32[1,3,3,1]"}, kValid, {"f32"}, "too small"},
      {"rejects other channels", op, {"f32[1,4,4,4]", "f32[8,3,3,3]"}, kSame, {"f32"}, "expected 3 channels"},
      {"rejects uneven groups", op, {"f32[1,4,4,9]", "f32[8,3,3,3]"}, kSame, {"f32"}, "equal groups"},
      {"rejects a short bias", op, {row, "f32[2,1,1,1]", "f32[1]"}, kSame, {"f32"}, "expected 2 values"},
      {"rejects a zero stride", op, {row, pair}, {{"stride_h", 1}}, {"f32"}, "strides are [1,0]"},
      {"rejects an empty window", op, {row, "f32[1,0,1,1]"}, kSame, {"f32"}, "empty window"},
  });
}

TEST(DepthwiseConv2d, Cases) {
  const char* op = "DEPTHWISE_CONV_2D";
  ExpectCases({
      {"multiplies channels", op, {"f32[1,1,1,2]{1,10}", "f32[1,1,1,4]{1,2,3,4}"}, kSame, {"f32[1,1,1,4]{1,2,30,40}"}},
      {"takes an empty batch", op, {"f32[0,2,2,1]{}", "f32[1,1,1,1]{1}"}, kSame, {"f32[0,2,2,1]{}"}},
      {"rejects other channels", op, {"f32[1,1,1,3]", "f32[1,1,1,4]"}, kSame, {"f32"}, "divide the filter's 4"},
      {"rejects no channels", op, {"f32[1,1,1,0]", "f32[1,1,1,4]"}, kSame, {"f32"}, "divide the filter's 4"},
  });
}

TEST(Conv3d, Cases) {
  ExpectCases({
      {"slides in depth",
       "CONV_3D",
       {"f32[1,3,1,1,1]{1,2,3}", "f32[2,1,1,1,2]{1,0,10,1}"},
       kValid,
       {"f32[1,2,1,1,2]{21,2,32,3}"}},
      {"rejects other channels",
       "CONV_3D",
       {"f32[1,1,1,1,4]", "f32[1,1,1,2,2]"},
       kSame,
       {"f32"},
       "expected 2 on axis 4"},
  });
}

TEST(TransposeConv, Cases) {
  const char* op = "TRANSPOSE_CONV";
  const char* filter = "f32[1,1,3,1]{1,2,3}";
  const char* input = "f32[1,1,2,1]{1,10}";
  ExpectCases({
      {"sums overlaps, and crops", op, {"i32[4]{1,1,4,1}", filter, input}, kHalving, {"f32[1,1,4,1]{1,2,13,20}"}},
      {"extends with the bias",
       op,
       {"i32[4]{1,1,6,1}", filter, input, "f32[1]{100}"},
       {{"padding", "VALID"}, {"stride_h", 1}, {"stride_w", 2}},
       {"f32[1,1,6,1]{101,102,113,120,130,100}"}},
      {"takes the input's batch", op, {"i32[4]{2,1,4,1}", filter, input}, kHalving, {"f32[1,1,4,1]{1,2,13,20}"}},
      {"rejects another size", op, {"i32[4]{1,1,2,1}", filter, input}, kHalving, {"f32"}, "expected 1 on axis 2"},
      {"rejects other channels", op, {"i32[4]{1,1,4,2}", filter, input}, kHalving, {"f32"}, "filter's 1 channels"},
      {"rejects a negative size", op, {"i32[4]{1,1,-4,1}", filter, input}, kHalving, {"f32"}, "cannot be negative"},
  });
}

TEST(Convolution2DTransposeBias, Cases) {
  const char* op = "Convolution2DTransposeBias";
  const std::initializer_list<Attribute> doubling = {{"custom_options", std::string("\1\0\0\0\2\0\0\0\1\0\0\0", 12)}};
  ExpectCases({
      {"doubles the width",
       op,
       {"f32[1,1,2,1]{1,10}", "f32[1,1,2,1]{1,2}", "f32[1]{1}"},
       doubling,
       {"f32[1,1,4,1]{2,3,11,21}"}},
      {"keeps symbols", op, {"f32[1,h,w,4]", "f32[2,2,2,4]", "f32[2]"}, doubling, {"f32[1,h,2*w,2]"}},
      {"rejects short options",
       op,
       {"f32[1,1,1,1]", "f32[1,1,1,1]"},
       {{"custom_options", "\1"}},
       {"f32"},
       "expected at least 12"},
  });
}

}  // namespace
}  // namespace tenon::testing
