// The model that an export writes, before it is serialized. This directory is called only from plugins, so like their
// SDK it reports a failure by throwing plugin::Failure.
#pragma once

#include <fmt/core.h>

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "core/graph/attributes.h"
#include "tenon/plugin/failure.hpp"
#include "tenon/plugin/types.hpp"

namespace tenon::exporter {

using Dims = std::vector<int64_t>;  // Negative if unknown, as in the ABI.
using TensorIndex = int32_t;
inline constexpr TensorIndex kOmitted = -1;

struct Tensor {
  bool is_quantized() const { return !scales.empty(); }
  // Whether it holds real numbers in another type than float32.
  bool is_encoded() const { return type == TENON_FLOAT16 || type == TENON_BFLOAT16 || is_quantized(); }
  int rank() const { return static_cast<int>(dims.size()); }

  TenonType type = TENON_FLOAT32;
  Dims dims;
  std::span<const float> scales;
  std::span<const int32_t> zero_points;
  int quantized_axis = 0;
  int block_size = 0;
  bool is_constant = false;
  std::span<const std::byte> data;
  TensorIndex decoded_from = kOmitted;  // The constant whose real values this one has, instead of `data`.
  int32_t graph_tensor = -1;            // Its index in the TenonGraph, unless a lowering created it.
};

struct Operator {
  TensorIndex input(size_t position) const { return position < inputs.size() ? inputs[position] : kOmitted; }

  std::string_view op;
  std::vector<TensorIndex> inputs;
  std::vector<TensorIndex> outputs;
  Attributes attributes;
  int version = 1;
  uint32_t graph_node = 0;
};

struct Model {
  std::deque<Tensor> tensors;  // Those that no operator uses are not written.
  std::vector<Operator> operators;
  std::vector<TensorIndex> inputs;
  std::vector<TensorIndex> outputs;
  int64_t placeholder_extent = 1;
};

template <class... Args>
[[noreturn]] void ThrowUnsupported(fmt::format_string<Args...> format, Args&&... arguments) {
  throw plugin::Failure(TENON_UNSUPPORTED, fmt::vformat(format, fmt::make_format_args(arguments...)));
}

}  // namespace tenon::exporter
