#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(Gather, Cases) {
  const char* op = "GATHER";
  const char* grid = "i8[2,3]{1,2,3,4,5,6}";
  ExpectCases({
      {"picks columns", op, {grid, "i16[2]{2,0}"}, {{"axis", -1}}, {"i8[2,2]{3,1,6,4}"}},
      {"picks within batches", op, {grid, "i64[2]{2,0}"}, {{"axis", 1}, {"batch_dims", 1}}, {"i8[2]{3,4}"}},
      {"picks odd int4 rows", op, {"i4[2,3]{1,2,3,-4,5,6}", "i32[1]{1}"}, {}, {"i4[1,3]{-4,5,6}"}},
      {"follows per-row scales", op, {"i8(1 2,0 0,0)[2,1]{3,4}", "i32[2]{1,0}"}, {}, {"i8(1,0)[2,1]{8,3}"}},
      {"keeps symbols", op, {"f32[50,8]", "i32[n,m]"}, {}, {"f32[n,m,8]"}},
      {"checks indices", op, {grid, "i32[2]{0,2}"}, {}, {"i8"}, "index 2 is outside the range [0, 2)"},
      {"rejects negative indices", op, {grid, "i32[]{-1}"}, {}, {"i8"}, "index -1 is outside"},
      {"finds nothing in an empty table", op, {"i8[0]{}", "i32[]{0}"}, {}, {"i8"}, "range [0, 0)"},
      {"checks batch_dims", op, {grid, "i32[2]{0,0}"}, {{"batch_dims", 1}}, {"i8"}, "batch_dims is 1"},
  });
}

TEST(GatherNd, Cases) {
  const char* op = "GATHER_ND";
  const char* grid = "i8[2,2]{1,2,3,4}";
  ExpectCases({
      {"picks elements", op, {grid, "i32[2,2]{1,0,0,1}"}, {}, {"i8[2]{3,2}"}},
      {"picks all with no coordinates", op, {grid, "i32[1,0]{}"}, {}, {"i8[1,2,2]{1,2,3,4}"}},
      {"keeps symbols", op, {"f32[n,m,6]", "i64[k,1]"}, {}, {"f32[k,m,6]"}},
      {"checks each coordinate", op, {grid, "i32[2]{0,2}"}, {}, {"i8"}, "index 2 is outside the range [0, 2)"},
  });
}

TEST(EmbeddingLookup, Cases) {
  const char* op = "EMBEDDING_LOOKUP";
  ExpectCases({
      {"copies rows", op, {"i32[2]{1,1}", "f32[2,1]{1,2}"}, {}, {"f32[2,1]{2,2}"}},
      {"expands int4 rows", op, {"i32[1]{1}", "i4(1 0.5,0 0,0)[2,3]{1,2,3,-4,5,6}"}, {}, {"f32[1,3]{-2,2.5,3}"}},
      {"reads old uint8 as signed", op, {"i32[1]{0}", "u8(0.5,0)[1,2]{255,2}"}, {}, {"f32[1,2]{-0.5,1}"}},
      {"checks ids", op, {"i32[1]{2}", "f32[2,1]{1,2}"}, {}, {"f32"}, "index 2 is outside"},
  });
}

}  // namespace
}  // namespace tenon::testing
