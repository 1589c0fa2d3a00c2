// Definitions for the operators that Tenon does not provide.
#pragma once

#include "core/ops/op_def.h"
#include "tenon/custom_operator.h"

namespace tenon {

// The placeholder for an undefined operator. It has no kernel, and its outputs keep their stored shapes.
const OpDef& MakeOpaqueOp();

// `infer` is called only with concrete input shapes. With symbolic ones, the outputs have their stored ranks.
OpDef MakeCustomOp(std::string name, std::function<Result<CustomOperator::Shapes>(ShapeContext&)> infer);
OpDef MakeCustomOp(const CustomOperator& custom);

// The remedy to report for a node that has no kernel.
std::string DescribeHowToProvide(const Node& node);

}  // namespace tenon
