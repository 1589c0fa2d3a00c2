// Definitions that every lowering uses.
#pragma once

#include <bit>
#include <limits>

#include "kernels/kernel_table.h"
#include "tenon/plugin/activation.hpp"
#include "tenon/plugin/loops.hpp"

namespace tenon::opencl {

using plugin::CeilDiv;
using plugin::CountElements;
using plugin::GetDenseStrides;
using plugin::Graph;
using plugin::Node;
using plugin::Tensor;
using Dims = std::vector<int64_t>;
using DimsView = std::span<const int64_t>;

constexpr int64_t CountVectors(int64_t count) { return CeilDiv(count, kLanes); }

// Rounding the multiplier up is exact for every dividend below 2^31.
inline Divisor MakeDivisor(Index value) {
  const uint32_t shift = 31 + std::bit_width(static_cast<uint32_t>(value - 1));
  return {value, static_cast<uint32_t>(CeilDiv(int64_t{1} << shift, value)), shift};
}

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr Bounds kUnbounded = {-kInfinity, kInfinity};

inline Bounds MakeBounds(plugin::ActivationBounds bounds) { return {bounds.min, bounds.max}; }

// TANH is the one fused activation that is not a clamp. It needs a separate launch, after the node's.
inline bool HasFusedTanh(Node node) { return node.activation() == "TANH"; }
inline Bounds GetKernelBounds(Node node) { return MakeBounds(plugin::GetActivationBounds(node)); }

}  // namespace tenon::opencl
