#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

void SetBody(Graph& graph, const char* op) {
  Graph body = {.tensors = {{}, {}, {}}, .inputs = {0, 1}, .outputs = {op ? 2 : 1}};
  if (op) body.nodes.push_back({.op = op, .inputs = {0, 1}, .outputs = {2}});
  graph.nodes[0].bodies = {std::make_shared<const Graph>(std::move(body))};
}
void SetAddBody(Graph& graph) { SetBody(graph, "STABLEHLO_ADD"); }
void SetReplaceBody(Graph& graph) { SetBody(graph, nullptr); }
void SetSubtractBody(Graph& graph) { SetBody(graph, "SUB"); }

TEST(ReduceWindow, Cases) {
  const char* op = "STABLEHLO_REDUCE_WINDOW";
  const Attribute pairs = {"window_dimensions", Ints{2}};
  ExpectCases({
      {"pads with the initial value",
       op,
       {"i32[3]{1,2,3}", "i32[]{0}"},
       {pairs, {"padding", Ints{1, 0}}},
       {"i32[3]{1,3,5}"},
       nullptr,
       SetAddBody},
      {"has no window that does not fit", op, {"i32[0]{}", "i32[]{0}"}, {pairs}, {"i32[0]{}"}, nullptr, SetAddBody},
      {"rejects other bodies", op, {"i32[3]", "i32[]"}, {pairs}, {"i32"}, "must be one sum", SetSubtractBody},
      {"reads its window from operands",
       "REDUCE_WINDOW",
       {"f32[5]{1,9,3,2,5}", "f32[]{0}", "i64[1]{2}", "i64[1]{2}", "i64[1]{2}"},
       {{"reduce_function", "MAXIMUM"}},
       {"f32[2]{3,5}"}},
  });
}

TEST(StableHloGather, Cases) {
  const char* op = "STABLEHLO_GATHER";
  const std::initializer_list<Attribute> pairs = {
      {"offset_dims", Ints{1}}, {"start_index_map", Ints{0}}, {"index_vector_dim", 1}, {"slice_sizes", Ints{2}}};
  ExpectCases({
      {"clamps the start indices", op, {"i8[3]{1,2,3}", "i32[2]{7,-1}"}, pairs, {"i8[2,2]{2,3,1,2}"}},
      {"keeps symbols", op, {"f32[m]", "i64[n,1]"}, pairs, {"f32[n,2]"}},
      {"rejects an oversized window", op, {"f32[1]", "i32[1]"}, pairs, {"f32"}, "too small on axis 0"},
      {"checks its axes", op, {"f32[1]", "i32[1]"}, {{"offset_dims", Ints{5}}}, {"f32"}, "offset_dims is [5]"},
  });
}

TEST(StableHloScatter, Cases) {
  const char* op = "STABLEHLO_SCATTER";
  const std::initializer_list<Attribute> windows = {
      {"update_window_dims", Ints{1}}, {"scatter_dims_to_operand_dims", Ints{0}}, {"index_vector_dim", 1}};
  ExpectCases({
      {"adds overlaps",
       op,
       {"i8[3]{1,1,1}", "i32[2]{0,1}", "i8[2,2]{1,2,3,4}"},
       windows,
       {"i8[3]{2,6,5}"},
       nullptr,
       SetAddBody},
      {"drops out-of-bounds updates",
       op,
       {"i8[3]{9,9,9}", "i64[3]{-1,2,9e18}", "i8[3,2]{1,2,3,4,5,6}"},
       windows,
       {"i8[3]{2,9,3}"},
       nullptr,
       SetReplaceBody},
      {"needs a window for each index",
       op,
       {"i8[3]", "i32[2]", "i8[1,2]"},
       windows,
       {"i8"},
       "expected 2 on axis 0",
       SetAddBody},
  });
}

}  // namespace
}  // namespace tenon::testing
