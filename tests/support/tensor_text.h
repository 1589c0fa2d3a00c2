// Tensors written as text, so that a test's table can be read at a glance.
//
//   "f32[2,2]{1,2,3,4}"     a type, a shape and the stored values
//   "i8(0.5,-1)[2]{3,5}"    with a scale and a zero point
//   "i8(0.5 2,0 0,0)[2]{}"  per channel: scales, zero points, then the axis
//   "f32[n,4]"              no values; the shape may have symbols
//   "c64[1]{1,-2}"          complex values are pairs
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/graph/graph.h"
#include "core/graph/tensor_view.h"

namespace tenon::testing {

// With values, the tensor is a constant. Throws on text that it cannot read.
Tensor ParseTensor(std::string_view text);
// The type and quantization of such text, ignoring the rest.
Tensor ParseType(std::string_view text);

TensorView MakeView(const Tensor& constant);
// The stored values, without quantization applied.
std::vector<double> ReadValues(const TensorView& tensor);
// Fails the test unless the shape and the values are those of `expected`: integers exactly, floats to 1e-5 relative.
void ExpectTensor(const TensorView& actual, std::string_view expected);

}  // namespace tenon::testing
