#include "core/ops/support/window.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>

namespace tenon {
namespace {

constexpr std::array<std::string_view, 3> kStrideNames = {"stride_d", "stride_h", "stride_w"};
constexpr std::array<std::string_view, 3> kDilationNames = {"dilation_d_factor", "dilation_h_factor",
                                                            "dilation_w_factor"};

WindowOptions ReadBuiltinOptions(const Attributes& attributes, WindowKind kind) {
  WindowOptions options = {.pads = attributes.Text("padding", "SAME") == "SAME",
                           .activation = GetActivation(attributes)};
  const std::span<const int64_t> margins = attributes.Ints("explicit_padding");  // Only a rewrite sets it.
  options.margins.assign(margins.begin(), margins.end());
  for (int axis = kind == WindowKind::kConvolution3d ? 0 : 1; axis < 3; ++axis) {
    options.strides.push_back(attributes.Int(kStrideNames[axis]));
    options.dilations.push_back(attributes.Int(kDilationNames[axis], 1));
  }
  if (kind == WindowKind::kPool) options.size = {attributes.Int("filter_height"), attributes.Int("filter_width")};
  return options;
}

Result<WindowOptions> ReadMediaPipeOptions(std::string_view bytes, WindowKind kind) {
  struct {
    int32_t padding, stride_w, stride_h;              // Convolutions and pools.
    int32_t filter_width, filter_height, activation;  // Pools only.
  } stored = {};
  const size_t required_bytes = kind == WindowKind::kPool ? sizeof stored : 3 * sizeof(int32_t);
  if (bytes.size() < required_bytes)
    return MakeInvalidModelError("custom_options has {} bytes; expected at least {}", bytes.size(), required_bytes);
  std::memcpy(&stored, bytes.data(), required_bytes);
  constexpr int32_t kSame = 1;
  constexpr int32_t kValid = 2;
  if (stored.padding != kSame && stored.padding != kValid) {
    return MakeInvalidModelError("option padding is {}, but must be 1 (SAME) or 2 (VALID)", stored.padding);
  }
  if (stored.activation < 0 || stored.activation > std::to_underlying(Activation::kSignBit)) {
    return MakeInvalidModelError("the fused activation is {}, but must be from 0 to {}", stored.activation,
                                 std::to_underlying(Activation::kSignBit));
  }
  WindowOptions options = {.pads = stored.padding == kSame,
                           .strides = {stored.stride_h, stored.stride_w},
                           .dilations = {1, 1},
                           .activation = static_cast<Activation>(stored.activation)};
  if (kind == WindowKind::kPool) options.size = {stored.filter_height, stored.filter_width};
  return options;
}

Status RequirePositive(const char* option_name, const Extents& values) {
  if (std::ranges::all_of(values, [](int64_t value) { return value >= 1 && value <= kMaxExtent; })) return {};
  return MakeInvalidModelError("the {} are {}, but must be positive", option_name, ToString(ExtentsView(values)));
}

// One spatial axis, with symbols.
struct SymbolicWindowAxis {
  SymbolicWindowAxis(const WindowOptions& options, size_t axis, const Dim& size, const Dim& pixels)
      : stride(options.strides[axis]), effective_kernel_size((size - 1) * options.dilations[axis] + 1) {
    if (!options.margins.empty()) {
      before = options.margins[2 * axis];
      padding = before + options.margins[2 * axis + 1];
    }
    positions = options.pads ? CeilDiv(pixels, stride) : FloorDiv(pixels + padding - effective_kernel_size, stride) + 1;
    if (!options.pads) return;
    padding = Max(GetCoveredExtent(positions) - pixels, 0);
    before = FloorDiv(padding, 2);
  }

  // From the start of the first window to the end of the last.
  Dim GetCoveredExtent(const Dim& windows) const { return (windows - 1) * stride + effective_kernel_size; }

  Dim stride;
  Dim effective_kernel_size;
  Dim positions;
  Dim padding;
  Dim before;
};

}  // namespace

Result<WindowOptions> ReadWindowOptions(const Attributes& attributes, WindowKind kind) {
  const bool is_custom = kind != WindowKind::kConvolution3d && attributes.Has("custom_options");
  TENON_ASSIGN(WindowOptions options, is_custom ? ReadMediaPipeOptions(attributes.Text("custom_options"), kind)
                                                : ReadBuiltinOptions(attributes, kind));
  TENON_TRY(RequirePositive("strides", options.strides));
  TENON_TRY(RequirePositive("dilations", options.dilations));
  TENON_TRY(RequirePositive("window extents", options.size));
  return options;
}

Shape InferWindowShape(ShapeContext& op, const WindowOptions& options, const Shape& size, const Shape& input) {
  Shape output = input;
  Shape padding;
  for (size_t axis = 0; axis < size.size(); ++axis) {
    const SymbolicWindowAxis window_axis(options, axis, size[axis], input[axis + 1]);
    output[axis + 1] = window_axis.positions;
    padding.push_back(window_axis.before);
    padding.push_back(window_axis.padding - window_axis.before);
  }
  op.Resolve("padding", padding);
  return output;
}

void ResolveTransposedPadding(ShapeContext& op, const WindowOptions& options, const Shape& size, const Shape& input,
                              const Shape& output) {
  Shape cropped;
  for (size_t axis = 0; axis < size.size(); ++axis) {
    const SymbolicWindowAxis window_axis(options, axis, size[axis], output[axis + 1]);
    cropped.push_back(window_axis.before);
    cropped.push_back(window_axis.GetCoveredExtent(input[axis + 1]) - output[axis + 1] - window_axis.before);
  }
  op.Resolve("padding", cropped);
}

Window::Window(const KernelContext& op, const WindowOptions& options, ExtentsView size, ExtentsView pixels,
               ExtentsView positions)
    : position_count_(ElementCount(positions.first(positions.size() - 1))) {
  const ExtentsView padding = op.resolved("padding");
  const std::span<Axis> axes = std::span(axes_).last(size.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i] = {pixels[i + 1], positions[i + 1], size[i], options.strides[i], options.dilations[i], padding[2 * i]};
  }
}

bool Window::is_pointwise() const {
  return std::ranges::all_of(axes_, [](const Axis& axis) {
    return axis.size == 1 && axis.stride == 1 && axis.padding == 0 && axis.pixels == axis.positions;
  });
}

}  // namespace tenon
