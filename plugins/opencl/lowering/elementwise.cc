#include "lowering/elementwise.h"

#include "lowering/loops.h"

namespace tenon::opencl {
namespace {

Array GetArray(LaunchListBuilder& builder, Tensor tensor) { return {builder.GetOperand(tensor), tensor.dims()}; }

void AddUnaryForNode(LaunchListBuilder& builder, Node node, UnaryFunction function, Bounds bounds) {
  const float parameter = function == kLeakyRelu ? node.Float("alpha") : 0;
  AddUnary(builder, {function, node.output().count(), parameter, bounds}, builder.GetOperand(node.input(0)),
           builder.GetOperand(node.output()));
}

}  // namespace

void AddUnary(LaunchListBuilder& builder, const UnaryParameters& parameters, Operand input, Operand output) {
  builder.Add(kUnary, CountVectors(parameters.count), parameters, {input, output});
}

void AddBinary(LaunchListBuilder& builder, BinaryFunction function, Array left, Array right, Array output,
               Bounds bounds) {
  const auto [nest, items] = VectorizeLoops(Loops::Broadcast(output.dims, left.dims, right.dims, output.dims));
  builder.Add(kBinary, items, BinaryParameters{function, nest, bounds}, {left.operand, right.operand, output.operand});
}

void AddTanh(LaunchListBuilder& builder, Tensor tensor) {
  AddUnary(builder, {kTanh, tensor.count(), 0, kUnbounded}, builder.GetOperand(tensor), builder.GetOperand(tensor));
}

void LowerUnary(LaunchListBuilder& builder, Node node, UnaryFunction function) {
  AddUnaryForNode(builder, node, function, kUnbounded);
}

void LowerClamp(LaunchListBuilder& builder, Node node) {
  AddUnaryForNode(builder, node, kIdentity, MakeBounds(plugin::FindActivationBounds(node.op()).value()));
}

void LowerGelu(LaunchListBuilder& builder, Node node) {
  LowerUnary(builder, node, node.Int("approximate") ? kGeluByTanh : kGelu);
}

void LowerBinary(LaunchListBuilder& builder, Node node, BinaryFunction function) {
  AddBinary(builder, function, GetArray(builder, node.input(0)), GetArray(builder, node.input(1)),
            GetArray(builder, node.output()), GetKernelBounds(node));
}

void LowerAddN(LaunchListBuilder& builder, Node node) {
  if (node.inputs().size() == 1) return builder.AliasTensor(node.output(), node.input(0));
  const Array sum = GetArray(builder, node.output());
  for (size_t i = 1; i < node.inputs().size(); ++i) {
    AddBinary(builder, kAdd, i == 1 ? GetArray(builder, node.input(0)) : sum, GetArray(builder, node.input(i)), sum);
  }
}

}  // namespace tenon::opencl
