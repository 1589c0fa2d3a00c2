// RFFT2D: the Fourier transform of real values over the last two axes, cropped or padded with zeros to fft_length.
#include <algorithm>
#include <atomic>
#include <bit>

#include "core/ops/op.h"
#include "core/ops/signal/fourier.h"

namespace tenon::ops {
namespace {

Status InferRfft2d(ShapeContext& op) {
  TENON_TRY(op.RequireRankAtLeast(0, 2));
  TENON_TRY(op.RequireShape(1, {2}, "for a height and a width"));
  TENON_ASSIGN(const Shape lengths, op.Dims(1));
  for (const Dim& length : lengths) {
    if (length.is_constant() && (length.value() < 1 || !std::has_single_bit(static_cast<uint64_t>(length.value())))) {
      return MakeInvalidInputError("fft_length is {}, but the lengths must be powers of two", ToString(lengths));
    }
  }
  Shape shape = op.shape(0);
  shape[shape.size() - 2] = lengths[0];
  shape.back() = FloorDiv(lengths[1], 2) + 1;
  op.SetOutput(0, shape);
  return {};
}

struct Sizes2d {
  int64_t input_rows;
  int64_t input_columns;
  int height;
  int width;
  int64_t bins;  // Of each row.
};

// Transforms `count` consecutive images.
Status TransformImages(const float* input, int64_t count, const Sizes2d& sizes, std::complex<float>* spectrum) {
  const int64_t rows = std::min<int64_t>(sizes.input_rows, sizes.height);
  const int64_t image_size = sizes.input_rows * sizes.input_columns, spectrum_size = sizes.height * sizes.bins;
  // The frames of a short-time transform are images of one row.
  if (rows == 1 && sizes.height == 1)
    return ComputeRealFfts({input, count, sizes.input_columns, image_size}, sizes.width, spectrum);
  for (int64_t image = 0; image < count; ++image, input += image_size, spectrum += spectrum_size) {
    TENON_TRY(ComputeRealFfts({input, rows, sizes.input_columns, sizes.input_columns}, sizes.width, spectrum));
    std::fill(spectrum + rows * sizes.bins, spectrum + spectrum_size, 0);
    TENON_TRY(ComputeColumnFfts(spectrum, sizes.height, static_cast<int>(sizes.bins)));
  }
  return {};
}

Status EvaluateRfft2d(KernelContext& op) {
  const ExtentsView stored = op.input(0).shape.last(2);
  const std::span<const int32_t> lengths = op.input(1).As<int32_t>();
  const Sizes2d sizes = {stored[0], stored[1], lengths[0], lengths[1], op.output().shape.back()};
  const float* input = op.input(0).As<float>().data();
  const std::span<std::complex<float>> output = op.output().As<std::complex<float>>();
  const int64_t spectrum_size = sizes.height * sizes.bins;
  std::atomic_flag failed;
  op.threads().ForRanges(std::ssize(output) / spectrum_size, 32 * spectrum_size, [&](int64_t begin, int64_t end) {
    if (!TransformImages(input + begin * stored[0] * stored[1], end - begin, sizes, &output[begin * spectrum_size])
             .ok())
      failed.test_and_set();
  });
  if (failed.test())
    return MakeError(ErrorCode::kOutOfMemory, "not enough memory for an FFT of size {}x{}", sizes.height, sizes.width);
  return {};
}

}  // namespace

void DefineRfft2d(OpTable& table) {
  table.Add({.name = "RFFT2D",
             .types = kRealTypes,
             .inputs = {Data("input"), Typed("fft_length", kI32).DecidesShape()},
             .outputs = {Typed("output", kC64)},
             .infer = InferRfft2d,
             .evaluate = EvaluateRfft2d});
}

}  // namespace tenon::ops
