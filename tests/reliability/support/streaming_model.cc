#include "tests/reliability/support/streaming_model.h"

#include <fmt/core.h>

namespace tenon::testing {
namespace {

TensorId Convolve(TestGraph& g, TensorId x, const char* filter, const char* padding) {
  return g.Op("CONV_2D", {x, g.RandomConstant(filter), g.RandomConstant("f32[8]")},
              {{"padding", padding}, {"stride_h", 1}, {"stride_w", 1}});
}

TensorId AddTanhLoop(TestGraph& g, TensorId rows) {
  TestGraph condition;
  const TensorId should_continue =
      condition.Op("LESS", {condition.Input("i32[]"), condition.Constant("i32[]{2}")}, {}, "b");
  condition.Input("f32[n,8]");
  TestGraph body;
  const TensorId iteration = body.Op("ADD", {body.Input("i32[]"), body.Constant("i32[]{1}")});
  const TensorId activated = body.Op("TANH", {body.Input("f32[n,8]")});
  return g.Ops("WHILE", {g.Constant("i32[]{0}"), rows}, {}, {"i32", "f32"},
               {condition.Finish({should_continue}), body.Finish({iteration, activated})})[1];
}

}  // namespace

Model BuildStreamingModel() {
  TestGraph g;
  const TensorId image = g.Input("f32[b,h,w,3]");
  const TensorId features = Convolve(g, Convolve(g, image, "f32[8,3,3,3]", "VALID"), "f32[8,3,3,8]", "SAME");
  const TensorId rows = g.Op("RESHAPE", {features, g.Constant("i32[2]{-1,8}")});
  const TensorId scores = g.Op("SOFTMAX", {AddTanhLoop(g, rows)}, {{"beta", 1.0}});

  const TensorId handle = g.Op("VAR_HANDLE", {}, {{"shared_name", "last"}}, "handle");
  g.Ops("ASSIGN_VARIABLE", {handle, scores}, {}, {});
  const TensorId stored = g.Op("READ_VARIABLE", {handle}, {}, "f32[n,8]");

  const TensorId bright = g.Op("WHERE", {g.Op("GREATER", {image, g.Constant("f32[]{0.5}")}, {}, "b")}, {}, "i64");
  const TensorId picked = g.Op("LOGISTIC", {g.Op("GATHER_ND", {image, bright})});
  return g.Build({stored, picked, g.Op("SHAPE", {features}, {}, "i32")});
}

std::string FormatImageType(int64_t batch, int64_t height, int64_t width) {
  return fmt::format("f32[{},{},{},3]", batch, height, width);
}

}  // namespace tenon::testing
