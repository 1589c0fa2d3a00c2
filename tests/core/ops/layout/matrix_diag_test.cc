#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(MatrixDiag, Cases) {
  ExpectCases({
      {"makes matrices", "MATRIX_DIAG", {"i8[1,2]{1,2}"}, {}, {"i8[1,2,2]{1,0,0,2}"}},
      {"sets a wide matrix's", "MATRIX_SET_DIAG", {"i8[2,3]{1,2,3,4,5,6}", "i8[2]{8,9}"}, {}, {"i8[2,3]{8,2,3,4,9,6}"}},
      {"needs the whole diagonal", "MATRIX_SET_DIAG", {"f32[2,3]", "f32[3]"}, {}, {"f32"}, "expected 2 on axis 0"},
  });
}

}  // namespace
}  // namespace tenon::testing
