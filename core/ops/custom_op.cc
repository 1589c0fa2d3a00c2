#include "core/ops/custom_op.h"

#include <algorithm>

#include "core/ops/op.h"

namespace tenon {
namespace {

OpDef MakeVariadicOpDef(std::string name) {
  constexpr TypeSet kEveryType = kAnyType | kResource | kPackedIntegers | kPackedQuantized |
                                 TypeSet::Unquantized(DataType::kString) | TypeSet::Unquantized(DataType::kVariant);
  const Operand any = Typed("operand", kEveryType).Repeated().Optional();
  // kRandom, because an unknown operator may be nondeterministic.
  return {std::move(name), kAnyType, {any}, {any}, OperandConversion::kNone, Effects::kRandom};
}

bool HasConstantInputShapes(const ShapeContext& op) {
  for (int i = 0; i < op.input_count(); ++i) {
    if (!IsConstant(op.shape(i))) return false;
  }
  return true;
}

Error MakeMissingShapeRuleError(std::string_view cause) {
  return MakeUnsupportedError(
      "{}, and the operator has no shape rule. Provide one through a plugin's tenon.operators/1 extension, or register "
      "a custom operator of that name.",
      cause);
}

Status InferStoredShapes(ShapeContext& op) {
  const bool has_constant_shapes = HasConstantInputShapes(op);
  bool matches_stored_shapes = true;
  for (int i = 0; i < op.input_count(); ++i) {
    matches_stored_shapes &= !op.has_input(i) || op.shape(i) == ToShape(op.input_tensor(i).stored_shape);
  }
  if (has_constant_shapes && !matches_stored_shapes)
    return MakeMissingShapeRuleError("the input shapes differ from the shapes stored in the model");
  for (int i = 0; i < op.output_count(); ++i) {
    const Tensor& output = op.output_tensor(i);
    if (!output.has_stored_rank) {
      const bool is_resizing = op.Unknown().is_undefined();
      return is_resizing ? MakeMissingShapeRuleError(fmt::format("the model does not store the rank of output {}", i))
                         : op.Postpone();
    }
    Shape shape = ToShape(output.stored_shape);
    for (size_t axis = 0; axis < output.stored_signature.size(); ++axis) {
      if (output.stored_signature[axis] < 0) shape[axis] = op.Unknown();
      if (shape[axis].is_undefined())
        return MakeMissingShapeRuleError(
            fmt::format("the model does not store the extent of output {} on axis {}", i, axis));
    }
    op.SetOutput(i, shape);
  }
  return {};
}

CustomOperator::Input MakeCustomInput(const TensorView& view) {
  return {view.type, view.shape, {view.data, view.data ? view.bytes() : 0}, view.quantization};
}

}  // namespace

const OpDef& MakeOpaqueOp() {
  static const OpDef kOpaque = [] {
    OpDef def = MakeVariadicOpDef("");
    def.infer = InferStoredShapes;
    return def;
  }();
  return kOpaque;
}

OpDef MakeCustomOp(std::string name, std::function<Result<CustomOperator::Shapes>(ShapeContext&)> infer) {
  OpDef def = MakeVariadicOpDef(std::move(name));
  def.infer = [infer = std::move(infer)](ShapeContext& op) -> Status {
    if (!HasConstantInputShapes(op)) {
      for (int i = 0; i < op.output_count(); ++i) {
        const auto rank = static_cast<int>(op.output_tensor(i).stored_shape.size());
        if (rank == 0) return op.Postpone();  // Files store an unknown rank just as they do a scalar.
        op.SetOutput(i, op.UnknownShape(rank));
      }
      return {};
    }
    TENON_ASSIGN(const CustomOperator::Shapes shapes, infer(op));
    if (std::ssize(shapes) != op.output_count()) {
      return MakeInvalidInputError("the shape rule returned {} shapes for {} outputs", shapes.size(),
                                   op.output_count());
    }
    for (int i = 0; i < op.output_count(); ++i) op.SetOutput(i, ToShape(shapes[i]));
    return {};
  };
  return def;
}

OpDef MakeCustomOp(const CustomOperator& custom) {
  OpDef def = MakeCustomOp(custom.name, [infer = custom.infer](ShapeContext& op) {
    std::vector<Extents> shapes(op.input_count());
    std::vector<CustomOperator::Input> inputs(shapes.size());
    for (int i = 0; i < op.input_count(); ++i) {
      if (!op.has_input(i)) continue;
      const Tensor& tensor = op.input_tensor(i);
      shapes[i] = ToExtents(op.shape(i));
      inputs[i] = MakeCustomInput({tensor.type, shapes[i], tensor.data.data(), tensor.quantization.get()});
    }
    return infer(inputs, op.attributes().Text("custom_options"));
  });
  if (!custom.infer) def.infer = InferStoredShapes;
  if (!custom.run) return def;
  def.evaluate = [run = custom.run](KernelContext& op) {
    boost::container::small_vector<CustomOperator::Input, 8> inputs;
    boost::container::small_vector<CustomOperator::Output, 8> outputs;
    for (int i = 0; i < op.input_count(); ++i) inputs.push_back(MakeCustomInput(op.input(i)));
    for (int i = 0; i < op.output_count(); ++i) {
      const MutableTensorView& view = op.output(i);
      outputs.push_back({view.type, view.shape, {view.data, view.bytes()}, view.quantization});
    }
    return run({inputs.data(), inputs.size()}, {outputs.data(), outputs.size()},
               op.attributes().Text("custom_options"));
  };
  return def;
}

std::string DescribeHowToProvide(const Node& node) {
  const std::string_view op = node.op;
  if (op.starts_with("Flex")) {
    return "Flex operators need TensorFlow itself. Export the model with builtin operators only, or register a custom "
           "operator of that name.";
  }
  if (op.starts_with("HASHTABLE") || op == "SKIP_GRAM") {
    return "Tenon has no string tensors or hash tables. Do that step in the app, and export the model without it.";
  }
  if (op.starts_with("BCQ_")) return "Tenon has no binary-coded quantization. Export the model without it.";
  if (op == "edgetpu-custom-op" || op == "ethos-u") {
    return fmt::format(
        "The operator contains code compiled for {}. Add that device's plugin to the accelerators, or use the "
        "uncompiled model.",
        op == "ethos-u" ? "an Arm Ethos-U" : "a Coral Edge TPU");
  }
  return "Add a vendor plugin that implements the operator to the accelerators, or register a custom operator of that "
         "name.";
}

}  // namespace tenon
