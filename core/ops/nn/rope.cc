// Circle's ROPE, the rotary position embedding, rotates pairs of values on the last axis by the angles in its
// tables. Mode GPT_NEOX pairs the first half of the axis with the second; GPT_J pairs neighbours.
#include "core/base/text.h"
#include "core/ops/op.h"
#include "core/ops/support/broadcast.h"

namespace tenon::ops {
namespace {

enum : uint8_t { kRopeInput, kSines, kCosines };

Status InferRope(ShapeContext& op) {
  const std::string_view mode = op.attributes().Text("mode", "GPT_NEOX");
  if (mode != "GPT_NEOX" && mode != "GPT_J")
    return MakeUnsupportedError("option mode is {}, but must be GPT_NEOX or GPT_J", QuoteText(mode));
  for (const int input : {kRopeInput, kSines, kCosines}) {
    TENON_TRY(op.RequireRankAtLeast(input, 1));
    TENON_TRY(op.RequireDim(input, op.rank(input) - 1, op.shape(kRopeInput).back(), "as in input 0"));
  }
  if (ProvablyDifferent(FloorMod(op.shape(kRopeInput).back(), 2), 0)) {
    return MakeInvalidInputError("{} must have an even last axis, to be split into pairs", op.Describe(kRopeInput));
  }
  TENON_ASSIGN(const Shape output, BroadcastInputs(op));
  op.SetOutput(0, output);
  return {};
}

Status EvaluateRope(KernelContext& op) {
  const std::span<float> output = op.output().As<float>();
  const BroadcastLoop loop(op.output().shape,
                           {op.input(kRopeInput).shape, op.input(kSines).shape, op.input(kCosines).shape});
  const int64_t size = op.output().shape.back();
  const bool pairs_neighbours = op.attributes().Text("mode") == "GPT_J";
  for (int64_t row = 0; row < std::ssize(output); row += size) {
    const BroadcastLoop::PerInput offsets = loop.GetOffsets(row);
    const float* values = &op.input(kRopeInput).As<float>()[offsets[kRopeInput]];
    const float* sines = &op.input(kSines).As<float>()[offsets[kSines]];
    const float* cosines = &op.input(kCosines).As<float>()[offsets[kCosines]];
    for (int64_t pair = 0; pair < size / 2; ++pair) {
      const int64_t x = pairs_neighbours ? 2 * pair : pair;
      const int64_t y = pairs_neighbours ? x + 1 : x + size / 2;
      output[row + x] = values[x] * cosines[x] - values[y] * sines[x];
      output[row + y] = values[y] * cosines[y] + values[x] * sines[y];
    }
  }
  return {};
}

}  // namespace

void DefineRope(OpTable& table) {
  table.Add({.name = "ROPE",
             .types = kRealTypes,
             .inputs = {Data("input"), Real("sines"), Real("cosines")},
             .outputs = {Data("output")},
             .infer = InferRope,
             .evaluate = EvaluateRope});
}

}  // namespace tenon::ops
