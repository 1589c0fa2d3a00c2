#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(ScatterNd, Cases) {
  const char* op = "SCATTER_ND";
  ExpectCases({
      {"adds repeats", op, {"i32[2,1]{1,1}", "f32[2,2]{1,2,3,4}", "i32[2]{2,2}"}, {}, {"f32[2,2]{0,0,4,6}"}},
      {"wraps integers", op, {"i32[2,1]{0,0}", "i32[2]{2147483647,1}", "i32[1]{1}"}, {}, {"i32[1]{-2147483648}"}},
      {"may have no updates", op, {"i32[0,1]{}", "f32[0]{}", "i32[1]{2}"}, {}, {"f32[2]{0,0}"}},
      {"infers the shape from the updates", op, {"i32[n,1]", "f32[n,4]", "i32[2]"}, {}, {"f32[?,4]"}},
      {"checks indices", op, {"i32[1,1]{2}", "f32[1]{1}", "i32[1]{2}"}, {}, {"f32"}, "index 2 is outside"},
  });
}

TEST(SparseToDense, Cases) {
  const char* op = "SPARSE_TO_DENSE";
  ExpectCases({
      {"scatters values", op, {"i32[2,2]{0,1,1,0}", "i32[2]{2,2}", "i8[2]{1,2}", "i8[]{9}"}, {}, {"i8[2,2]{9,1,2,9}"}},
      {"repeats a scalar", op, {"i64[2]{0,2}", "i64[1]{3}", "f32[]{1}", "f32[]{0}"}, {}, {"f32[3]{1,0,1}"}},
      {"checks indices", op, {"i32[]{3}", "i32[1]{3}", "f32[]{1}", "f32[]{0}"}, {}, {"f32"}, "index 3 is outside"},
  });
}

}  // namespace
}  // namespace tenon::testing
