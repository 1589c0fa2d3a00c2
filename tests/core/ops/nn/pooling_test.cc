#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

const std::initializer_list<Attribute> kPairs = {
    {"stride_h", 1}, {"stride_w", 2}, {"filter_height", 1}, {"filter_width", 2}};

TEST(Pool, Cases) {
  constexpr int64_t kHuge = 2147483647;
  ExpectCases({
      {"leaves padding out", "AVERAGE_POOL_2D", {"f32[1,1,3,1]{1,2,4}"}, kPairs, {"f32[1,1,2,1]{1.5,4}"}},
      {"takes the root mean square", "L2_POOL_2D", {"f32[1,1,3,1]{1,7,-2}"}, kPairs, {"f32[1,1,2,1]{5,2}"}},
      {"propagates NaN", "MAX_POOL_2D", {"f32[1,1,5,1]{nan,1,1,nan,-3}"}, kPairs, {"f32[1,1,3,1]{nan,nan,-3}"}},
      {"takes a huge window",
       "MAX_POOL_2D",
       {"f32[1,1,2,1]{1,2}"},
       {{"stride_h", 1}, {"stride_w", 1}, {"filter_height", kHuge}, {"filter_width", kHuge}},
       {"f32[1,1,2,1]{2,2}"}},
      {"takes an empty image", "MAX_POOL_2D", {"f32[1,0,4,1]{}"}, kPairs, {"f32[1,0,2,1]{}"}},
      {"keeps symbols", "MAX_POOL_2D", {"f32[n,h,5,c]"}, kPairs, {"f32[n,h,3,c]"}},
      {"rejects an empty window",
       "MAX_POOL_2D",
       {"f32[1,2,2,1]"},
       {{"stride_h", 1}, {"stride_w", 1}},
       {"f32"},
       "must be positive"},
  });
}

TEST(MediaPipePools, Cases) {
  // "SAME", with strides and a window of 2 by 2.
  const std::initializer_list<Attribute> squares = {
      {"custom_options", std::string("\1\0\0\0\2\0\0\0\2\0\0\0\2\0\0\0\2\0\0\0\0\0\0\0", 24)}};
  ExpectCases({
      {"returns the argmax taps",
       "MaxPoolingWithArgmax2D",
       {"f32[1,2,4,1]{1,9,3,3,2,4,8,3}"},
       squares,
       {"f32[1,1,2,1]{9,8}", "f32[1,1,2,1]{1.1,2.1}"}},
      {"puts values back",
       "MaxUnpooling2D",
       {"f32[1,1,2,1]{9,8}", "f32[1,1,2,1]{1.1,2.1}"},
       squares,
       {"f32[1,2,4,1]{0,9,0,0,0,0,8,0}"}},
      {"rejects an out-of-range index",
       "MaxUnpooling2D",
       {"f32[1,1,1,1]{9}", "f32[1,1,1,1]{4}"},
       squares,
       {"f32"},
       "outside the pooling window"},
  });
}

}  // namespace
}  // namespace tenon::testing
