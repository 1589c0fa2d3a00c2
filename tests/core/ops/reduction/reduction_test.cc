#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(Reduce, Cases) {
  const char* cube = "i32[2,2,2]{1,2,3,4,5,6,7,8}";
  const Attribute keep = {"keep_dims", 1};
  ExpectCases({
      {"takes axes apart", "SUM", {cube, "i32[2]{2,0}"}, {}, {"i32[2]{14,22}"}},
      {"takes an axis twice", "SUM", {cube, "i32[2]{1,-2}"}, {keep}, {"i32[2,1,2]{4,6,12,14}"}},
      {"takes no axes", "REDUCE_MAX", {cube, "i32[0]{}"}, {}, {cube}},
      {"takes a scalar", "SUM", {"f32[]{3}", "i32[]{0}"}, {}, {"f32[]{3}"}},
      {"wraps", "REDUCE_PROD", {"i32[2]{65536,65536}", "i32[]{0}"}, {}, {"i32[]{0}"}},
      {"does not overflow", "MEAN", {"i32[2]{-2147483647,-2147483646}", "i32[]{0}"}, {}, {"i32[]{-2147483646}"}},
      {"rescales", "MEAN", {"u8(0.5,10)[2]{12,20}", "i32[]{0}"}, {}, {"u8(0.25,0)[]{12}"}},
      {"propagates NaN", "REDUCE_MIN", {"f32[2,2]{nan,1,inf,inf}", "i32[]{1}"}, {}, {"f32[2]{nan,inf}"}},
      {"takes any byte", "REDUCE_ALL", {"bool[2,2]{2,1,1,0}", "i32[]{1}"}, {}, {"bool[2]{1,0}"}},
      {"gives 1 for an empty input", "REDUCE_PROD", {"f32[2,0]{}", "i32[]{1}"}, {}, {"f32[2]{1,1}"}},
      {"gives NaN for an empty input", "MEAN", {"f32[0]{}", "i32[]{0}"}, {}, {"f32[]{nan}"}},
      {"gives the lowest for an empty input", "REDUCE_MAX", {"f32[0]{}", "i32[]{0}"}, {}, {"f32[]{-3.4028234e38}"}},
      {"keeps symbols", "MEAN", {"f32[n,h,w,c]", "i32[2]{1,2}"}, {}, {"f32[n,c]"}},
      {"infers the rank for one unknown axis", "SUM", {"f32[2,3]", "i32[]"}, {}, {"f32[?]"}},
      {"postpones for axes that may repeat", "SUM", {"f32[2,3]", "i32[2]"}, {}, {"f32[*]"}},
      {"checks axes", "SUM", {cube, "i32[]{3}"}, {}, {"i32"}, "axis 3 does not exist"},
  });
}

TEST(ArgExtreme, Cases) {
  const char* x = "f32[2,3]{1,5,5,7,5,0}";
  ExpectCases({
      {"gives the first of a row", "ARG_MAX", {x, "i32[]{-1}"}, {}, {"i64[2]{1,0}"}},
      {"gives the first of a column", "ARG_MIN", {x, "i64[1]{0}"}, {}, {"i32[3]{0,0,1}"}},
      {"takes any byte", "ARG_MAX", {"bool[3]{0,1,2}", "i32[]{0}"}, {}, {"i32[]{1}"}},
      {"takes no rows", "ARG_MAX", {"f32[0,3]{}", "i32[]{1}"}, {}, {"i32[0]{}"}},
      {"rejects an empty axis", "ARG_MAX", {"f32[3,0]{}", "i32[]{1}"}, {}, {"i32"}, "no index to return"},
  });
}

TEST(Cumsum, Cases) {
  const char* op = "CUMSUM";
  const char* x = "i32[2,3]{1,2,3,4,5,6}";
  ExpectCases({
      {"runs along rows", op, {x, "i32[]{1}"}, {}, {"i32[2,3]{1,3,6,4,9,15}"}},
      {"runs up columns", op, {x, "i32[]{0}"}, {{"reverse", 1}}, {"i32[2,3]{5,7,9,4,5,6}"}},
      {"leaves out the last", op, {x, "i32[]{-1}"}, {{"exclusive", 1}, {"reverse", 1}}, {"i32[2,3]{5,3,0,11,6,0}"}},
      {"loses no small term", op, {"f32[3]{1e8,1,-1e8}", "i32[]{0}"}, {}, {"f32[3]{1e8,1e8,1}"}},
  });
}

TEST(Segments, Cases) {
  const char* x = "i32[3,2]{1,2,3,4,5,6}";
  ExpectCases({
      {"leaves a gap 0", "SEGMENT_SUM", {x, "i32[3]{0,0,2}"}, {}, {"i32[3,2]{4,6,0,0,5,6}"}},
      {"takes no rows", "SEGMENT_SUM", {"f32[0,2]{}", "i32[0]{}"}, {}, {"f32[0,2]{}"}},
      {"infers the other axes", "SEGMENT_SUM", {"f32[n,2]", "i32[n]"}, {}, {"f32[?,2]"}},
      {"needs order", "SEGMENT_SUM", {x, "i32[3]{0,1,0}"}, {}, {"i32"}, "must ascend"},
      {"drops negative ids", "UNSORTED_SEGMENT_PROD", {x, "i32[3]{1,-1,1}", "i32[]{2}"}, {}, {"i32[2,2]{1,1,5,12}"}},
      {"takes ids of any rank", "UNSORTED_SEGMENT_MAX", {x, "i32[3,2]{0,1,1,0,0,0}", "i32[1]{2}"}, {}, {"i32[2]{6,3}"}},
      {"checks ids", "UNSORTED_SEGMENT_SUM", {x, "i32[3]{0,2,1}", "i32[]{2}"}, {}, {"i32"}, "only 2 segments"},
      {"counts ids", "UNSORTED_SEGMENT_MIN", {x, "i32[2]{0,0}", "i32[]{2}"}, {}, {"i32"}, "expected 3 on axis 0"},
  });
}

}  // namespace
}  // namespace tenon::testing
