// Fused activation functions that clamp.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <string_view>

#include "tenon/plugin/types.hpp"

namespace tenon::plugin {

struct ActivationBounds {
  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();

  // Preserves NaN.
  float Clamp(float value) const { return std::min(std::max(value, min), max); }
  bool operator==(const ActivationBounds&) const = default;
};

// `name` is a fused activation function, or the operator of the same name. Returns nullopt if it is not a clamp.
inline std::optional<ActivationBounds> FindActivationBounds(std::string_view name) {
  if (name == "NONE") return ActivationBounds();
  if (name == "RELU") return ActivationBounds{0, std::numeric_limits<float>::infinity()};
  if (name == "RELU6") return ActivationBounds{0, 6};
  if (name == "RELU_N1_TO_1") return ActivationBounds{-1, 1};
  if (name == "RELU_0_TO_1") return ActivationBounds{0, 1};
  return std::nullopt;
}

// In real values. Unbounded if the node's fused activation is not a clamp.
inline ActivationBounds GetActivationBounds(Node node) {
  return FindActivationBounds(node.activation()).value_or(ActivationBounds());
}

// In the output's stored values: if it is quantized per tensor, to at most 16 bits, the bounds are quantized and
// limited to the range of its type.
inline ActivationBounds GetStoredActivationBounds(Node node) {
  const Tensor output = node.output();
  const ActivationBounds real = GetActivationBounds(node);
  const TenonType type = output.type();
  const bool is_signed = type == TENON_INT8 || type == TENON_INT16 || type == TENON_INT4 || type == TENON_INT2;
  const bool is_unsigned = type == TENON_UINT8 || type == TENON_UINT16 || type == TENON_UINT4;
  if (!output.is_quantized() || !(is_signed || is_unsigned)) return real;
  const auto level_count = static_cast<float>(1 << GetTypeTraits(type).bits);
  const float type_min = is_signed ? -level_count / 2 : 0;
  const auto quantize = [&](float value) {
    return std::clamp(std::round(value / output.scales()[0]) + static_cast<float>(output.zero_points()[0]), type_min,
                      type_min + level_count - 1);
  };
  return {quantize(real.min), quantize(real.max)};
}

}  // namespace tenon::plugin
