// Comparisons. Quantized inputs are compared after dequantization.
#include <functional>

#include "core/ops/elementwise/binary_op.h"
#include "core/ops/support/scalar_math.h"

namespace tenon::ops {
namespace {

template <class Relation>
struct Compare {
  template <class T>
  Boolean operator()(T a, T b) const {
    return static_cast<Boolean>(Relation()(scalar::Comparable(a), scalar::Comparable(b)));
  }
};

template <class Relation>
OpDef MakeComparisonOp(const char* name) {
  using Types = CommonNumbers::With<Boolean>;
  OpDef def = MakeBinaryOp(name, EvaluateBinary<Compare<Relation>, Types>, Types::kConverted);
  def.outputs = {Typed("output", kBool)};
  return def;
}

}  // namespace

void DefineComparisons(OpTable& table) {
  table.Add(MakeComparisonOp<std::equal_to<>>("EQUAL"));
  table.Add(MakeComparisonOp<std::not_equal_to<>>("NOT_EQUAL"));
  table.Add(MakeComparisonOp<std::greater<>>("GREATER"));
  table.Add(MakeComparisonOp<std::greater_equal<>>("GREATER_EQUAL"));
  table.Add(MakeComparisonOp<std::less<>>("LESS"));
  table.Add(MakeComparisonOp<std::less_equal<>>("LESS_EQUAL"));
}

}  // namespace tenon::ops
