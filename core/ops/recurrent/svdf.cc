// SVDF stores the recent outputs of each filter, and applies time weights to them. Each unit sums `rank` filters.
#include <algorithm>
#include <numeric>

#include "core/ops/recurrent/fixed_point.h"
#include "core/ops/recurrent/sequence.h"
#include "core/ops/support/activation.h"

namespace tenon::ops {
namespace {

enum : uint8_t { kSvdfInput, kFeatureWeights, kTimeWeights, kSvdfBias, kState };

Result<Dim> CheckSvdf(ShapeContext& op, const Direction& /*direction*/, const Dim& batch) {
  TENON_TRY(RequireConsistentQuantization(op));
  TENON_TRY(op.RequireRank(kTimeWeights, 2));
  const Dim& filters = op.shape(kTimeWeights)[0];
  const Dim& memory = op.shape(kTimeWeights)[1];
  TENON_ASSIGN(const int64_t rank, op.ReadPositiveAttribute("rank"));
  if (ProvablyDifferent(FloorMod(filters, rank), 0) || memory == 0) {
    return MakeInvalidInputError(
        "{}: expected a filter count on axis 0 that is a multiple of option rank ({}), and a memory size of at least 1 "
        "on axis 1",
        op.Describe(kTimeWeights), rank);
  }
  Dim units = FloorDiv(filters, rank);
  TENON_TRY(RequireWeights(op, kFeatureWeights, filters, op.shape(kSvdfInput)[1]));
  TENON_TRY(RequirePerChannel(op, kSvdfBias, units));
  TENON_TRY(RequireState(op, kState, batch, filters * memory));
  return units;
}

Status RunSvdf(KernelContext& op, const Pass& pass) {
  const int64_t filters = op.input(kTimeWeights).shape[0];
  const int64_t memory = op.input(kTimeWeights).shape[1];
  const int64_t rank = op.attributes().Int("rank");
  const FixedPoint state_format = FixedPoint::FromInput(op, kState);
  TENON_ASSIGN(const std::span<float> newest, op.Scratch<float>(pass.batch() * filters));
  FillRows({}, newest);
  pass.AccumulateWeightedRows(pass.Read(kSvdfInput, 0), kFeatureWeights, newest);
  state_format.Round(newest);

  const std::span<float> sums = op.output().As<float>();
  TENON_ASSIGN(const auto bias,
               ReadScaledBias(op, kSvdfBias, state_format.scale * FixedPoint::FromInput(op, kTimeWeights).scale));
  FillRows(bias, sums);
  const std::span<float> state = op.state(kState).As<float>();
  const std::span<const float> time_weights = GetFloats(op, kTimeWeights);
  for (int64_t i = 0; i < std::ssize(newest); ++i) {
    const std::span<float> history = state.subspan(i * memory, memory);
    std::shift_left(history.begin(), history.end(), 1);
    history.back() = newest[i];
    sums[i / rank] += static_cast<float>(
        std::inner_product(history.begin(), history.end(), &time_weights[i % filters * memory], 0.0));
  }
  // The integer form leaves its activation to the output's range.
  if (FixedPoint::FromInput(op, kSvdfInput).bits == 0) Activate(GetActivation(op.attributes()), sums);
  return {};
}

}  // namespace

void DefineSvdf(OpTable& table) {
  table.Add(MakeRecurrentOp(
      "SVDF", Unrolling::kOneStep, {CheckSvdf, RunSvdf},
      {Data("input"), Real("feature_weights"), Real("time_weights"), UnscaledBias("bias"), State("state")}));
}

}  // namespace tenon::ops
