// Models that several of these tests use.
#pragma once

#include <string>

#include "tests/support/test_graph.h"

namespace tenon::testing {

inline std::string FormatImageShape(int height, int width) {
  return "f32[1," + std::to_string(height) + "," + std::to_string(width) + ",3]";
}

inline TensorId AddConvolution(TestGraph& g, TensorId x, const char* filter, const char* op = "CONV_2D") {
  return g.Op(op, {x, g.RandomConstant(filter), kNoTensor},
              {{"padding", "SAME"}, {"stride_h", 1}, {"stride_w", 1}, {"fused_activation_function", "RELU6"}});
}

// Gives five scores for each pixel of an Image.
inline Model MakeSegmenterModel() {
  TestGraph g;
  const TensorId stem = AddConvolution(g, g.Input("f32[1,h,w,3]"), "f32[8,3,3,3]");
  const TensorId mixed = g.Op("ADD", {stem, AddConvolution(g, stem, "f32[1,3,3,8]", "DEPTHWISE_CONV_2D")});
  const TensorId rows = g.Op("RESHAPE", {AddConvolution(g, mixed, "f32[5,1,1,8]"), g.Constant("i32[2]{-1,5}")});
  return g.Build({g.Op("SOFTMAX", {rows}, {{"beta", 1.0}})});
}

// 2x + 1, for a vector.
inline Model MakeDoublerModel() {
  TestGraph g;
  const TensorId x = g.Input("f32[n]");
  return g.Build({g.Op("ADD", {g.Op("ADD", {x, x}), g.Constant("f32[]{1}")})});
}

inline void ExpectMatchesReference(Session& session, const Model& model, const std::string& input,
                                   double tolerance = 1e-5) {
  SCOPED_TRACE(input);
  Session reference = Open(model);
  ValueOrThrow(RunWithInputs(reference, {input}));
  ValueOrThrow(RunWithInputs(session, {input}));
  ExpectSameOutputs(session, reference, tolerance);
}

// As in "opencl xnnpack opencl".
inline std::string FormatAccelerators(const Session& session) {
  std::string text;
  for (const auto& partition : session.Plan().partitions) text += (text.empty() ? "" : " ") + partition.accelerator;
  return text;
}

}  // namespace tenon::testing
