#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(Shapes, Cases) {
  ExpectCases({
      {"takes an empty tensor", "SHAPE", {"f32[2,0]{}"}, {}, {"i64[2]{2,0}"}},
      {"takes a scalar", "SHAPE", {"f32[]{1}"}, {}, {"i32[0]{}"}},
      {"counts axes", "RANK", {"u8[1,1,1]{1}"}, {}, {"i32[]{3}"}},
      {"aligns the ends", "BROADCAST_ARGS", {"i32[3]{2,1,4}", "i32[2]{0,1}"}, {}, {"i32[3]{2,0,4}"}},
      {"names both shapes", "BROADCAST_ARGS", {"i32[1]{2}", "i32[1]{3}"}, {}, {"i32"}, "[2] and [3]"},
  });
}

TEST(Fill, Cases) {
  ExpectCases({
      {"repeats the value", "FILL", {"i64[2]{1,3}", "i16[]{-7}"}, {}, {"i16[1,3]{-7,-7,-7}"}},
      {"makes a scalar", "FILL", {"i32[0]{}", "bool[]{1}"}, {}, {"bool[]{1}"}},
      {"rejects a negative extent", "FILL", {"i32[1]{-1}", "f32[]{0}"}, {}, {"f32"}, "cannot be negative"},
      {"gives the zero point", "ZEROS_LIKE", {"i8(1,3)[2]{5,6}"}, {}, {"i8(1,3)[2]{3,3}"}},
  });
}

TEST(OneHot, Cases) {
  const std::initializer_list<const char*> inputs = {"i64[3]{1,-1,4294967296}", "i32[]{2}", "f32[]{5}", "f32[]{1}"};
  ExpectCases({
      {"skips indices out of range", "ONE_HOT", inputs, {{"axis", -1}}, {"f32[3,2]{1,5,1,1,1,1}"}},
      {"adds a first axis", "ONE_HOT", inputs, {}, {"f32[2,3]{1,1,1,5,1,1}"}},
  });
}

TEST(Range, Cases) {
  const char* op = "RANGE";
  ExpectCases({
      {"excludes the limit", op, {"i32[]{1}", "i32[]{8}", "i32[]{3}"}, {}, {"i32[3]{1,4,7}"}},
      {"counts down", op, {"f32[]{1}", "f32[]{0}", "f32[]{-0.4}"}, {}, {"f32[3]{1,0.6,0.2}"}},
      {"may be empty", op, {"i64[]{2}", "i64[]{2}", "i64[]{-1}"}, {}, {"i64[0]{}"}},
      {"spans the type",
       op,
       {"i32[]{-2000000000}", "i32[]{2147483647}", "i32[]{2000000000}"},
       {},
       {"i32[3]{-2000000000,0,2000000000}"}},
      {"infers its rank", op, {"f32[]{0}", "f32[]", "f32[]{1}"}, {}, {"f32[?]"}},
      {"rejects a step of 0", op, {"i32[]{0}", "i32[]{1}", "i32[]{0}"}, {}, {"i32"}, "delta 0 cannot reach the limit"},
      {"rejects a step of the wrong sign",
       op,
       {"i32[]{1}", "i32[]{0}", "i32[]{2}"},
       {},
       {"i32"},
       "cannot reach the limit: start is 1 and limit is 0"},
      {"rejects a NaN", op, {"f32[]{0}", "f32[]{nan}", "f32[]{1}"}, {}, {"f32"}, "cannot reach the limit"},
      {"rejects too many", op, {"f32[]{0}", "f32[]{1e30}", "f32[]{1}"}, {}, {"f32"}, "too large"},
  });
}

TEST(Random, Cases) {
  const char* bits = "STABLEHLO_RNG_BIT_GENERATOR";
  ExpectCases({
      {"has the requested shape", "RANDOM_UNIFORM", {"i32[2]{0,3}"}, {}, {"f32[0,3]{}"}},
      {"skips impossible classes", "MULTINOMIAL", {"f32[1,3]{-inf,1e30,nan}", "i32[]{3}"}, {}, {"i64[1,3]{1,1,1}"}},
      {"needs a possible class", "MULTINOMIAL", {"f32[1,1]{-inf}", "i32[]{1}"}, {}, {"i32"}, "no finite value"},
      {"checks the state", bits, {"u64[3]"}, {{"algorithm", "THREEFRY"}}, {"u64", "u32"}, "2 words"},
  });
}

}  // namespace
}  // namespace tenon::testing
