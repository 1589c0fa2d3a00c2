// RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR give images a new height and width.
#include <algorithm>
#include <cmath>

#include "core/ops/op.h"

namespace tenon::ops {
namespace {

Status InferResize(ShapeContext& op) {
  TENON_TRY(op.RequireRank(0, 4));
  TENON_TRY(op.RequireShape(1, {2}, "a height and a width"));
  TENON_ASSIGN(const Shape size, op.Dims(1));
  const Shape& input = op.shape(0);
  Shape output = {input[0], size[0], size[1], input[3]};
  if ((input[1] == 0 || input[2] == 0) && ProvablyLess(0, ElementCount(output))) {
    return MakeInvalidInputError("{} has no pixels to resize to {}", op.Describe(0), ToString(size));
  }
  op.SetOutput(0, std::move(output));
  return {};
}

// Maps the output's coordinates on one axis to the input's. The arithmetic is float32, as the models were made with,
// because its rounding decides which pixel is nearest.
class CoordinateMapper {
 public:
  struct InterpolationCoordinate {
    int64_t low;
    int64_t high;
    float weight;  // Of `high`.
  };

  CoordinateMapper(const KernelContext& op, int axis)
      : last_(op.input(0).shape[axis] - 1),
        aligns_corners_(op.attributes().Bool("align_corners")),
        centre_(op.attributes().Bool("half_pixel_centers") ? 0.5F : 0.0F) {
    const int64_t outputs = op.output().shape[axis];
    const int64_t ends = aligns_corners_ && outputs > 1 ? 1 : 0;
    scale_ = static_cast<float>(last_ + 1 - ends) / static_cast<float>(outputs - ends);
  }

  int64_t FindNearest(int64_t index) const {
    return Clamp(aligns_corners_ ? std::round(ScaleIndex(index)) : std::floor(ScaleIndex(index)));
  }

  InterpolationCoordinate FindNeighbors(int64_t index) const {
    const float scaled = ScaleIndex(index);
    const float source = scaled - centre_;
    return {Clamp(std::floor(source)), Clamp(std::ceil(source)), source - std::floor(source)};
  }

 private:
  float ScaleIndex(int64_t index) const { return (static_cast<float>(index) + centre_) * scale_; }
  int64_t Clamp(float source) const { return std::clamp<int64_t>(static_cast<int64_t>(source), 0, last_); }

  int64_t last_;
  bool aligns_corners_;
  float centre_;
  float scale_;
};

// Calls `fill(row, image, y)` for each row of each of the output's images.
template <class Fill>
void ForEachOutputRow(KernelContext& op, Fill fill) {
  const ExtentsView shape = op.output().shape;
  op.threads().ForRanges(shape[0] * shape[1], shape[2] * shape[3], [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) fill(row, row / shape[1], row % shape[1]);
  });
}

Status EvaluateResizeNearest(KernelContext& op) {
  const TensorView& input = op.input(0);
  const CoordinateMapper rows(op, 1);
  const CoordinateMapper columns(op, 2);
  const int64_t width = op.output().shape[2];
  const size_t pixel_bytes = BytesOf(input.type, input.shape[3]);
  TENON_ASSIGN(const std::span<int64_t> nearest, op.Scratch<int64_t>(width));
  for (int64_t x = 0; x < width; ++x) nearest[x] = columns.FindNearest(x);
  ForEachOutputRow(op, [&](int64_t row, int64_t image, int64_t y) {
    const std::byte* source =
        input.data + (image * input.shape[1] + rows.FindNearest(y)) * input.shape[2] * pixel_bytes;
    std::byte* target = op.output().data + row * width * pixel_bytes;
    for (const int64_t x : nearest) target = std::copy_n(source + x * pixel_bytes, pixel_bytes, target);
  });
  return {};
}

Status EvaluateResizeBilinear(KernelContext& op) {
  const TensorView& input = op.input(0);
  const CoordinateMapper rows(op, 1);
  const CoordinateMapper columns(op, 2);
  const int64_t width = op.output().shape[2];
  const int64_t channels = input.shape[3];
  TENON_ASSIGN(const std::span<CoordinateMapper::InterpolationCoordinate> coordinates,
               op.Scratch<CoordinateMapper::InterpolationCoordinate>(width));
  for (int64_t x = 0; x < width; ++x) coordinates[x] = columns.FindNeighbors(x);
  const auto lerp = [](float low, float high, float weight) { return low * (1 - weight) + high * weight; };
  ForEachOutputRow(op, [&](int64_t row, int64_t image, int64_t y) {
    const CoordinateMapper::InterpolationCoordinate y_coordinate = rows.FindNeighbors(y);
    const float* top = &input.As<float>()[(image * input.shape[1] + y_coordinate.low) * input.shape[2] * channels];
    const float* bottom = top + (y_coordinate.high - y_coordinate.low) * input.shape[2] * channels;
    float* target = &op.output().As<float>()[row * width * channels];
    for (const CoordinateMapper::InterpolationCoordinate x_coordinate : coordinates) {
      const int64_t left = x_coordinate.low * channels;
      const int64_t right = x_coordinate.high * channels;
      for (int64_t i = 0; i < channels; ++i) {
        *target++ = lerp(lerp(top[left + i], top[right + i], x_coordinate.weight),
                         lerp(bottom[left + i], bottom[right + i], x_coordinate.weight), y_coordinate.weight);
      }
    }
  });
  return {};
}

}  // namespace

void DefineResize(OpTable& table) {
  table.Add({.name = "RESIZE_BILINEAR",
             .types = kRealTypes,
             .inputs = {Data("images"), Sizes("size")},
             .outputs = {Data("output")},
             .infer = InferResize,
             .evaluate = EvaluateResizeBilinear});
  table.Add({.name = "RESIZE_NEAREST_NEIGHBOR",
             .types = kAnyType,
             .inputs = {Data("images"), Sizes("size")},
             .outputs = {Data("output")},
             .operand_conversion = OperandConversion::kDataMovement,
             .infer = InferResize,
             .evaluate = EvaluateResizeNearest});
}

}  // namespace tenon::ops
