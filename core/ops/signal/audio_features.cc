// The custom operators that speech models begin with: AudioSpectrogram, and Mfcc, which takes its output.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "core/ops/op.h"
#include "core/ops/signal/fourier.h"
#include "core/ops/support/gemm.h"

namespace tenon::ops {
namespace {

int64_t GetFftLength(int64_t window) { return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(window))); }

// From [samples, channels] to [channels, frames, bins].
Status InferSpectrogram(ShapeContext& op) {
  TENON_TRY(op.RequireRank(0, 2));
  TENON_ASSIGN(const int64_t window, op.ReadPositiveAttribute("window_size"));
  TENON_ASSIGN(const int64_t stride, op.ReadPositiveAttribute("stride"));
  constexpr int64_t kMaxWindowSize = 1 << 30;
  if (window < 2 || window > kMaxWindowSize) {
    return MakeInvalidModelError("option window_size is {}, but must be from 2 to {}", window, kMaxWindowSize);
  }
  // Unlike a convolution, it is defined to give no frames for too few samples.
  const Dim frames = Max(FloorDiv(op.shape(0)[0] - window, stride) + 1, 0);
  op.SetOutput(0, {op.shape(0)[1], frames, GetFftLength(window) / 2 + 1});
  return {};
}

Status EvaluateSpectrogram(KernelContext& op) {
  const int64_t window = op.attributes().Int("window_size");
  const int64_t stride = op.attributes().Int("stride");
  const bool squares = op.attributes().Bool("magnitude_squared");
  const ExtentsView shape = op.output().shape;
  const int64_t batch_size = std::min(kFftBatchSize, shape[1]);
  TENON_ASSIGN(const std::span<float> hann, op.Scratch<float>(window));
  TENON_ASSIGN(const std::span<float> frames, op.Scratch<float>(batch_size * window));
  TENON_ASSIGN(const std::span<std::complex<float>> bins, op.Scratch<std::complex<float>>(batch_size * shape[2]));
  const double step = 2 * std::numbers::pi / static_cast<double>(window);
  for (int i = 0; i < window; ++i) hann[i] = static_cast<float>((1 - std::cos(i * step)) / 2);

  float* output = op.output().As<float>().data();
  for (int64_t channel = 0; channel < shape[0]; ++channel) {
    for (int64_t first = 0; first < shape[1]; first += batch_size) {
      const int64_t frame_count = std::min(batch_size, shape[1] - first);
      for (int64_t frame = 0; frame < frame_count; ++frame) {
        const float* samples = &op.input(0).As<float>()[(first + frame) * stride * shape[0] + channel];
        for (int64_t i = 0; i < window; ++i) frames[frame * window + i] = samples[i * shape[0]] * hann[i];
      }
      TENON_TRY(ComputeRealFfts({frames.data(), frame_count, window, window}, static_cast<int>(GetFftLength(window)),
                                bins.data()));
      for (const std::complex<float> bin : bins.first(frame_count * shape[2]))
        *output++ = squares ? std::norm(bin) : std::abs(bin);
    }
  }
  return {};
}

// In whole hertz, however the file stores them.
struct Band {
  explicit Band(const Attributes& attributes)
      : low(std::trunc(attributes.Float("lower_frequency_limit"))),
        high(std::trunc(attributes.Float("upper_frequency_limit"))) {}

  double low;
  double high;
};

Status InferMfcc(ShapeContext& op) {
  TENON_TRY(op.RequireRank(0, 3));
  TENON_TRY(op.RequireScalar(1));
  if (ProvablyLess(op.shape(0)[2], 2))
    return MakeInvalidInputError("{} must have two frequency bins or more", op.Describe(0));
  TENON_ASSIGN(const int64_t filters, op.ReadPositiveAttribute("filterbank_channel_count"));
  TENON_ASSIGN(const int64_t coefficients, op.ReadPositiveAttribute("dct_coefficient_count"));
  if (coefficients > filters)
    return MakeInvalidModelError("dct_coefficient_count is {}, but must not exceed filterbank_channel_count ({})",
                                 coefficients, filters);
  const Band band(op.attributes());
  if (band.low < 0 || !std::isless(band.low, band.high)) {
    return MakeInvalidModelError(
        "lower_frequency_limit is {} and upper_frequency_limit is {}; expected 0 <= lower < upper", band.low,
        band.high);
  }
  op.SetOutput(0, {op.shape(0)[0], op.shape(0)[1], coefficients});
  return {};
}

double HertzToMel(double hertz) { return 1127 * std::log1p(hertz / 700); }

// The filters are overlapping triangles, evenly spaced in mels, and filter i peaks at position i + 1. This gives each
// bin's position, or -1 for a bin outside the band.
Result<std::span<double>> ComputeBinPositions(const KernelContext& op, int64_t filters) {
  const Band band(op.attributes());
  const int32_t rate = op.input(1).As<int32_t>()[0];
  const int64_t bins = op.input(0).shape[2];
  const double bin_hertz = rate / 2.0 / static_cast<double>(bins - 1);
  if (rate <= 0 || band.high / bin_hertz >= static_cast<double>(bins)) {
    return MakeInvalidInputError("sample_rate is {}, but must be at least twice upper_frequency_limit ({})", rate,
                                 band.high);
  }
  TENON_ASSIGN(const std::span<double> positions, op.Scratch<double>(bins));
  std::ranges::fill(positions, -1);
  const double spacing = (HertzToMel(band.high) - HertzToMel(band.low)) / static_cast<double>(filters + 1);
  for (auto bin = std::llround(band.low / bin_hertz) + 1; bin <= static_cast<int64_t>(band.high / bin_hertz); ++bin)
    positions[bin] = (HertzToMel(static_cast<double>(bin) * bin_hertz) - HertzToMel(band.low)) / spacing;
  return positions;
}

void ComputeLogMelEnergies(const float* powers, std::span<const double> positions, std::span<float> energies) {
  std::ranges::fill(energies, 0.0F);
  for (size_t bin = 0; bin < positions.size(); ++bin) {
    if (positions[bin] < 0) continue;
    const size_t rising = std::min(static_cast<size_t>(positions[bin]), energies.size());
    const auto weight = static_cast<float>(positions[bin] - static_cast<double>(rising));
    const float magnitude = std::sqrt(powers[bin]);
    if (rising > 0) energies[rising - 1] += (1 - weight) * magnitude;
    if (rising < energies.size()) energies[rising] += weight * magnitude;
  }
  constexpr float kFloor = 1e-12F;
  for (float& energy : energies) energy = std::log(std::max(energy, kFloor));
}

Status EvaluateMfcc(KernelContext& op) {
  const int64_t filters = op.attributes().Int("filterbank_channel_count");
  const int64_t coefficients = op.output().shape[2];
  const std::span<float> output = op.output().As<float>();
  TENON_ASSIGN(const std::span<const double> positions, ComputeBinPositions(op, filters));
  TENON_ASSIGN(const std::span<float> energies, op.Scratch<float>(filters));
  TENON_ASSIGN(const std::span<float> cosines, op.Scratch<float>(filters * coefficients));
  const auto size = static_cast<double>(filters);
  for (int filter = 0; filter < filters; ++filter) {
    for (int i = 0; i < coefficients; ++i) {
      const double angle = std::numbers::pi / size * i * (filter + 0.5);
      cosines[i * filters + filter] = static_cast<float>(std::sqrt(2 / size) * std::cos(angle));
    }
  }
  FillRows({}, output);
  for (int64_t frame = 0; frame < std::ssize(output) / coefficients; ++frame) {
    ComputeLogMelEnergies(&op.input(0).As<float>()[frame * positions.size()], positions, energies);
    AccumulateGemm(op.threads(), {energies.data(), 1, filters},
                   Matrix{cosines.data(), coefficients, filters}.Transposed(), &output[frame * coefficients],
                   coefficients);
  }
  return {};
}

}  // namespace

void DefineAudioFeatures(OpTable& table) {
  table.Add({.name = "AudioSpectrogram",
             .types = kRealTypes,
             .inputs = {Data("samples")},
             .outputs = {Data("spectrogram")},
             .infer = InferSpectrogram,
             .evaluate = EvaluateSpectrogram});
  table.Add({.name = "Mfcc",
             .types = kRealTypes,
             .inputs = {Data("spectrogram"), Typed("sample_rate", kI32)},
             .outputs = {Data("coefficients")},
             .infer = InferMfcc,
             .evaluate = EvaluateMfcc});
}

}  // namespace tenon::ops
