// The operators, computed in float. They share no code with the reference kernels.
#pragma once

#include <optional>
#include <vector>

#include "tenon/plugin.hpp"

namespace fault_injection {

using Dims = std::vector<int64_t>;

struct Value {
  Dims dims;
  std::vector<float> floats;
};

int64_t CountElements(const Dims& dims);

std::optional<std::string> GetUnsupportedReason(tenon::plugin::Node node);
// Returns the resolved attribute that the node's kernel uses.
Dims GetResolvedAttribute(tenon::plugin::Node sized);
// `values` has one entry for each tensor. The output's dimensions are set already.
void Evaluate(tenon::plugin::Node node, const Dims& resolved, const TenonThreads& threads, std::vector<Value>& values);

// Convert between float and the tensor's storage type.
float Load(tenon::plugin::Tensor tensor, const std::byte* element);
void Store(tenon::plugin::Tensor tensor, float real, std::byte* element);

}  // namespace fault_injection
