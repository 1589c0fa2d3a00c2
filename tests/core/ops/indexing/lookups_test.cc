#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(EmbeddingLookupSparse, Cases) {
  const char* op = "EMBEDDING_LOOKUP_SPARSE";
  const auto inputs = {"i32[2]{0,1}", "i32[2,2]{1,0,1,1}", "i32[2]{2,2}", "f32[2]{3,4}", "f32[2,1]{7,14}"};
  ExpectCases({
      {"sums", op, inputs, {}, {"f32[2,1]{0,77}"}},
      {"averages", op, inputs, {{"combiner", "MEAN"}}, {"f32[2,1]{0,11}"}},
      {"divides by the norm", op, inputs, {{"combiner", "SQRTN"}}, {"f32[2,1]{0,15.4}"}},
      {"checks coordinates",
       op,
       {"i32[1]{0}", "i32[1,2]{2,0}", "i32[2]{2,2}", "f32[1]{1}", "f32[1,1]{1}"},
       {},
       {"f32"},
       "index 2 is outside"},
  });
}

TEST(HashtableLookup, Cases) {
  const char* op = "HASHTABLE_LOOKUP";
  ExpectCases({
      {"reports misses", op, {"i32[3]{9,4,-2}", "i32[2]{-2,9}", "f32[2]{1,2}"}, {}, {"f32[3]{2,0,1}", "u8[3]{1,0,1}"}},
      {"needs sorted keys", op, {"i32[1]{9}", "i32[2]{9,2}", "f32[2]{1,2}"}, {}, {"f32", "u8"}, "ascending order"},
  });
}

TEST(LshProjection, Cases) {
  const char* op = "LSH_PROJECTION";
  ExpectCases({
      {"numbers sparse results",
       op,
       {"f32[2,2]{1,2,3,4}", "i32[1]{5}", "f32[1]{0}"},
       {{"type", "SPARSE"}},
       {"i32[2]{0,4}"}},
      {"gives a bit for each seed", op, {"f32[n,2]", "i32[m]"}, {{"type", "DENSE"}}, {"i32[2*n]"}},
      {"needs a type", op, {"f32[1,2]", "i32[1]"}, {}, {"i32"}, "SPARSE or DENSE"},
  });
}

}  // namespace
}  // namespace tenon::testing
