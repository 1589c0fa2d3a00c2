// The activation function that many operators have fused into them.
#pragma once

#include <span>

#include "core/base/errors.h"
#include "core/graph/attributes.h"
#include "core/graph/tensor_view.h"

namespace tenon {

enum class Activation : uint8_t { kNone, kRelu, kReluN1To1, kRelu6, kTanh, kSignBit };

// Reads "fused_activation_function". The loader admits no other names than these.
Activation GetActivation(const Attributes& attributes);

// In place. A NaN stays a NaN.
void Activate(Activation activation, std::span<float> values);
// For a kernel's output, of any type that has an order.
Status Activate(const Attributes& attributes, const MutableTensorView& tensor);

}  // namespace tenon
