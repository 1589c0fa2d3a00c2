#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(BatchMatmul, Cases) {
  const char* op = "BATCH_MATMUL";
  ExpectCases({
      {"broadcasts", op, {"f32[2,1,1,1]{1,2}", "f32[2,1,1]{3,4}"}, {}, {"f32[2,2,1,1]{3,4,6,8}"}},
      {"transposes", op, {"f32[2,1]{1,10}", "f32[2,2]{1,2,3,4}"}, {{"adj_x", 1}, {"adj_y", 1}}, {"f32[1,2]{21,43}"}},
      {"gives zeros for depth 0", op, {"f32[1,0]{}", "f32[0,2]{}"}, {}, {"f32[1,2]{0,0}"}},
      {"multiplies stored integers", op, {"i8(0.3,0)[1,2]{-128,2}", "i8[2,1]{-128,3}"}, {}, {"i32[1,1]{16390}"}},
      {"rejects a zero point for int32", op, {"i8(0.3,5)[1,2]", "i8[2,1]"}, {}, {"i32"}, "has zero point 5"},
      {"keeps symbols", op, {"f32[b,1,m,8]", "f32[4,8,n]"}, {}, {"f32[b,4,m,n]"}},
      {"rejects other depths", op, {"f32[1,2]", "f32[3,1]"}, {}, {"f32"}, "expected 3 on axis 1"},
      {"gives int32 only of int8", op, {"f32[1,1]", "f32[1,1]"}, {}, {"i32"}, "must be int8"},
  });
}

}  // namespace
}  // namespace tenon::testing
