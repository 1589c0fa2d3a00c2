#include "core/ops/support/activation.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/ops/support/dispatch.h"
#include "core/ops/support/vector_math.h"

namespace tenon {
namespace {

template <class T>
void ActivateAll(Activation activation, std::span<T> values) {
  const auto clamp = [&](T low, T high) {
    for (T& value : values) value = std::clamp(value, low, high);
  };
  using Limits = std::numeric_limits<T>;
  switch (activation) {
    case Activation::kNone: return;
    case Activation::kRelu: return clamp(0, Limits::has_infinity ? Limits::infinity() : Limits::max());
    case Activation::kReluN1To1: return clamp(Limits::is_signed ? static_cast<T>(-1) : 0, 1);
    case Activation::kRelu6: return clamp(0, 6);
    case Activation::kTanh:
      if constexpr (std::is_same_v<T, float>) return vector_math::Tanh(values, values);
      for (T& value : values) value = static_cast<T>(std::tanh(value));
      return;
    case Activation::kSignBit:
      for (T& value : values) value = std::signbit(value) ? 1 : 0;
      return;
  }
}

}  // namespace

Activation GetActivation(const Attributes& attributes) {
  constexpr std::array<std::string_view, 6> kNames = {"NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT"};
  const auto* name = std::ranges::find(kNames, attributes.Text("fused_activation_function"));
  return name == kNames.end() ? Activation::kNone : static_cast<Activation>(name - kNames.begin());
}

void Activate(Activation activation, std::span<float> values) { ActivateAll(activation, values); }

Status Activate(const Attributes& attributes, const MutableTensorView& tensor) {
  const Activation activation = GetActivation(attributes);
  if (activation == Activation::kNone) return {};
  return Dispatch<float, double, int8_t, int16_t, int32_t, int64_t, uint8_t, uint32_t>(tensor.type, [&]<class T>() {
    ActivateAll(activation, tensor.As<T>());
    return Status();
  });
}

}  // namespace tenon
