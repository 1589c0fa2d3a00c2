// Tensor and node helpers for steps and lowerings.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <string>

#include "tenon/plugin.hpp"
#include "tenon/plugin/activation.hpp"
#include "tenon/plugin/loops.hpp"
#include "tenon/plugin/types.hpp"
#include "tenon/plugin/window.hpp"

namespace tenon::xnnpack {

using plugin::ActivationBounds, plugin::GetActivationBounds, plugin::GetStoredActivationBounds;
using plugin::CeilDiv, plugin::CountElements, plugin::GetBroadcastStride, plugin::HaveSameShape, plugin::RoundUp;
using plugin::Failure, plugin::Graph, plugin::Node, plugin::Tensor;
using plugin::GetElementBytes, plugin::GetTensorBytes;
using plugin::GetLayerInput, plugin::GetWindow, plugin::Window, plugin::WindowAxis;

inline bool IsFloat(Tensor tensor) { return tensor.type() == TENON_FLOAT32; }

inline bool AreAllKnown(std::span<const int64_t> resolved) { return !std::ranges::contains(resolved, TENON_UNKNOWN); }

// Makes the host run the partition elsewhere, at this shape only.
[[noreturn]] inline void DeclineShape(Node node, const std::string& reason) {
  throw Failure(TENON_UNSUPPORTED, std::string(node.op()) + ": " + reason);
}

// For RELU and its variants. Any other operator is unbounded.
inline ActivationBounds GetClampBounds(Node node) {
  return plugin::FindActivationBounds(node.op()).value_or(ActivationBounds());
}

inline bool IsUnstrided(const Window& window) { return window.height.stride == 1 && window.width.stride == 1; }

// The number of consecutive taps that read adjacent pixels.
inline int64_t CountAdjacentTaps(const WindowAxis& axis) { return axis.dilation == 1 ? axis.filter_size : 1; }

}  // namespace tenon::xnnpack
