// Random numbers. For the same seeds, the streams are TensorFlow Lite's.
#include <Random123/philox.h>
#include <Random123/threefry.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>
#include <random>
#include <utility>

#include "core/ops/op.h"

namespace tenon::ops {
namespace {

uint32_t GetLowWord(uint64_t bits) { return static_cast<uint32_t>(bits); }
uint32_t GetHighWord(uint64_t bits) { return static_cast<uint32_t>(bits >> 32); }
int64_t CountBlocks(int64_t count, int64_t per_block) { return (count + per_block - 1) / per_block; }

// A counter-based generator: random access to blocks of four random words.
struct PhiloxStream {
  uint64_t key;
  uint64_t nonce;
  uint64_t start;

  philox4x32_ctr_t operator[](uint64_t block) const {
    const uint64_t position = start + block;
    return r123::Philox4x32()({{GetLowWord(position), GetHighWord(position), GetLowWord(nonce), GetHighWord(nonce)}},
                              {{GetLowWord(key), GetHighWord(key)}});
  }
};

// Returns the node's stream at its current position, and advances that position by `blocks` for the next run.
PhiloxStream ReserveBlocks(KernelContext& op, uint64_t blocks) {
  const int64_t seed = op.attributes().Int("seed");
  const int64_t seed2 = op.attributes().Int("seed2");
  if (seed == 0 && seed2 == 0 && op.counter() == 0) {
    std::random_device entropy;
    op.counter() = std::uniform_int_distribution<uint64_t>()(entropy);
  }
  // TensorFlow Lite keeps only 32 bits of each seed.
  const auto narrowed = [](int64_t value) { return static_cast<uint64_t>(int64_t{static_cast<int32_t>(value)}); };
  return {narrowed(seed), narrowed(seed2), std::exchange(op.counter(), op.counter() + blocks)};
}

// In [0, 1): the bits become the fraction of a number in [1, 2).
float ToUniformFloat(uint32_t bits) {
  return std::bit_cast<float>(std::bit_cast<uint32_t>(1.0F) | (bits & 0x7FFFFF)) - 1;
}
double ToUniformDouble(uint32_t high, uint32_t low) {
  return std::bit_cast<double>(std::bit_cast<uint64_t>(1.0) | uint64_t{high & 0xFFFFF} << 32 | low) - 1;
}

std::array<float, 4> SampleUniform(const philox4x32_ctr_t& bits) {
  return {ToUniformFloat(bits[0]), ToUniformFloat(bits[1]), ToUniformFloat(bits[2]), ToUniformFloat(bits[3])};
}

// The Box-Muller transform.
std::array<float, 4> SampleNormal(const philox4x32_ctr_t& bits) {
  std::array<float, 4> values = SampleUniform(bits);
  for (const int i : {0, 2}) {
    const float radius = std::sqrt(-2 * std::log(std::max(values[i], 1e-7F)));
    const auto angle = static_cast<float>(2 * std::numbers::pi * values[i + 1]);
    values[i] = radius * std::sin(angle);
    values[i + 1] = radius * std::cos(angle);
  }
  return values;
}

Status InferRandom(ShapeContext& op) {
  TENON_TRY(op.RequireRank(0, 1));
  TENON_ASSIGN(const Shape shape, op.Dims(0));
  op.SetOutput(0, shape);
  return {};
}

template <std::array<float, 4> (*kDistribution)(const philox4x32_ctr_t&)>
Status EvaluateRandom(KernelContext& op) {
  const std::span<float> output = op.output().As<float>();
  const int64_t blocks = CountBlocks(std::ssize(output), 4);
  const PhiloxStream stream = ReserveBlocks(op, blocks);
  op.threads().ForRanges(blocks, 64, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      const std::array<float, 4> values = kDistribution(stream[block]);
      for (size_t i = 0; i < 4 && 4 * block + i < output.size(); ++i) output[4 * block + i] = values[i];
    }
  });
  return {};
}

Status InferMultinomial(ShapeContext& op) {
  TENON_TRY(op.RequireRank(0, 2));
  TENON_TRY(op.RequireScalar(1));
  if (op.shape(0)[1] == 0)
    return MakeInvalidInputError("{} has no classes to sample; expected at least 1 on axis 1", op.Describe(0));
  TENON_ASSIGN(const Shape samples, op.Dims(1));
  op.SetOutput(0, {op.shape(0)[0], samples[0]});
  return {};
}

// Running totals of the unnormalised probabilities. A non-finite logit has probability 0.
void AccumulateWeights(std::span<const float> logits, std::span<double> totals) {
  float largest = std::numeric_limits<float>::lowest();
  for (const float logit : logits) largest = std::isfinite(logit) ? std::max(largest, logit) : largest;
  double total = 0;
  for (size_t i = 0; i < logits.size(); ++i) {
    totals[i] = total += std::isfinite(logits[i]) ? std::exp(double{logits[i]} - largest) : 0;
  }
}

template <class Index>
Status SampleClasses(KernelContext& op) {
  const int64_t rows = op.output().shape[0];
  const int64_t samples = op.output().shape[1];
  const int64_t classes = op.input(0).shape[1];
  constexpr uint64_t kBlocksReservedForFourSamples = 2048;  // Far more than are used, but TensorFlow skips as many.
  const PhiloxStream stream = ReserveBlocks(op, kBlocksReservedForFourSamples * rows * CountBlocks(samples, 4));
  const std::span<Index> output = op.output().As<Index>();
  TENON_ASSIGN(const std::span totals, op.Scratch<double>(classes));
  for (int64_t row = 0; row < rows; ++row) {
    AccumulateWeights(op.input(0).As<float>().subspan(row * classes, classes), totals);
    if (totals.back() == 0)
      return MakeInvalidInputError("row {} of the logits has no finite value, so no class can be sampled", row);
    for (int64_t i = row * samples; i < (row + 1) * samples; ++i) {
      const philox4x32_ctr_t bits = stream[i / 2];
      const double drawn = ToUniformDouble(bits[i % 2 * 2], bits[i % 2 * 2 + 1]) * totals.back();
      output[i] = static_cast<Index>(std::ranges::upper_bound(totals, drawn) - totals.begin());
    }
  }
  return {};
}

Status EvaluateMultinomial(KernelContext& op) {
  return op.output().type == DataType::kInt32 ? SampleClasses<int32_t>(op) : SampleClasses<int64_t>(op);
}

bool UsesThreefry(const Attributes& attributes) { return attributes.Text("algorithm") == "THREEFRY"; }

// The state is a key, a position, and for Philox perhaps a nonce. The output's shape is the stored one.
Status InferRandomBits(ShapeContext& op) {
  TENON_TRY(op.RequireRank(0, 1));
  const Dim& words = op.shape(0)[0];
  if (ProvablyLess(words, 2) || ProvablyLess(UsesThreefry(op.attributes()) ? 2 : 3, words)) {
    return MakeInvalidInputError("{} must hold 2 words of state (2 or 3 for Philox)", op.Describe(0));
  }
  op.SetOutput(0, op.shape(0));
  op.SetOutput(1, ToShape(op.output_tensor(1).stored_shape));
  return {};
}

// Returns the number of blocks consumed.
template <class Generate>
uint64_t FillWithBlocks(const MutableTensorView& output, const Generate& generate) {
  const size_t total = output.bytes();
  uint64_t block = 0;
  for (size_t filled = 0; filled < total; filled += sizeof(generate(0))) {
    const auto bits = generate(block++);
    std::memcpy(output.data + filled, &bits, std::min(sizeof(bits), total - filled));
  }
  return block;
}

Status EvaluateRandomBits(KernelContext& op) {
  const std::span<const uint64_t> state = op.input(0).As<uint64_t>();
  const uint64_t key = state[0];
  const uint64_t start = state[1];
  const PhiloxStream philox = {.key = key, .nonce = state.size() == 3 ? state[2] : key, .start = start};
  const auto threefry = [&](uint64_t block) {
    return r123::Threefry2x32()({{GetLowWord(start + block), GetHighWord(start + block)}},
                                {{GetLowWord(key), GetHighWord(key)}});
  };
  const std::span<uint64_t> next_state = op.output(0).As<uint64_t>();
  std::ranges::copy(state, next_state.begin());
  next_state[1] += UsesThreefry(op.attributes())
                       ? FillWithBlocks(op.output(1), threefry)
                       : FillWithBlocks(op.output(1), [&](uint64_t block) { return philox[block]; });
  return {};
}

}  // namespace

void DefineRandom(OpTable& table) {
  for (const auto& [name, evaluate] : {std::pair{"RANDOM_UNIFORM", &EvaluateRandom<SampleUniform>},
                                       {"RANDOM_STANDARD_NORMAL", &EvaluateRandom<SampleNormal>}}) {
    table.Add({.name = name,
               .types = kF32,
               .inputs = {Sizes("shape")},
               .outputs = {Data("output")},
               .effects = Effects::kRandom,
               .infer = InferRandom,
               .evaluate = evaluate});
  }
  table.Add({.name = "MULTINOMIAL",
             .types = kRealTypes,
             .inputs = {Data("logits"), Sizes("num_samples")},
             .outputs = {Typed("classes", kI32 | kI64)},
             .effects = Effects::kRandom,
             .infer = InferMultinomial,
             .evaluate = EvaluateMultinomial});
  table.Add({.name = "STABLEHLO_RNG_BIT_GENERATOR",
             .types = kI32 | kI64 | kU32 | kU64,
             .inputs = {Typed("state", kU64)},
             .outputs = {Typed("next_state", kU64), Data("bits")},
             .infer = InferRandomBits,
             .evaluate = EvaluateRandomBits});
}

}  // namespace tenon::ops
