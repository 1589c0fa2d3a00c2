// Functions of one or two elements.
#pragma once

#include "lowering/launch_list.h"

namespace tenon::opencl {

// A dense tensor, or a temporary that is taken as one.
struct Array {
  Operand operand;
  DimsView dims;
};

void AddUnary(LaunchListBuilder& builder, const UnaryParameters& parameters, Operand input, Operand output);
// The output may be one of the inputs, if it has that one's shape.
void AddBinary(LaunchListBuilder& builder, BinaryFunction function, Array left, Array right, Array output,
               Bounds bounds = kUnbounded);
// In place.
void AddTanh(LaunchListBuilder& builder, Tensor tensor);

void LowerUnary(LaunchListBuilder& builder, Node node, UnaryFunction function);
void LowerClamp(LaunchListBuilder& builder, Node node);
void LowerGelu(LaunchListBuilder& builder, Node node);
void LowerBinary(LaunchListBuilder& builder, Node node, BinaryFunction function);
void LowerAddN(LaunchListBuilder& builder, Node node);

}  // namespace tenon::opencl
