#include "core/infer/control_flow.h"

#include <algorithm>
#include <span>

#include "core/base/errors.h"
#include "core/base/text.h"
#include "core/infer/fold.h"
#include "core/ops/control/control.h"
#include "core/shape/bounds.h"

namespace tenon {
namespace {

// What a caller knows of a value that it passes to a body.
struct Argument {
  std::optional<Shape> shape;
  SharedBytes constant;
};

Status RequireTypes(const Graph& graph, std::span<const TensorId> tensors, const Graph& body,
                    std::span<const TensorId> body_tensors, std::string_view side) {
  if (tensors.size() != body_tensors.size()) {
    return MakeInvalidModelError("the node has {} {}, but the subgraph has {}", tensors.size(), side,
                                 body_tensors.size());
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& outer = graph.tensors[tensors[i]];
    const DataType inner = body.tensors[body_tensors[i]].type;
    if (outer.type == inner) continue;
    return MakeInvalidModelError("type mismatch in the {}: {} in the node, but {} in the subgraph (tensor name: {})",
                                 side, NameOf(outer.type), NameOf(inner), QuoteName(outer.name));
  }
  return {};
}

class ControlInference {
 public:
  ControlInference(Inference& inference, Graph& graph, Node& node)
      : inference_(inference), graph_(graph), node_(node), sources_(node.outputs.size(), -1) {}

  Status Run() {
    TENON_TRY(InferOutputs());
    SetShapeSources(node_, sources_);
    return {};
  }

 private:
  Status InferOutputs() {
    const Control control = GetControlKind(node_);
    switch (control) {
      case Control::kBranch: return InferBranch();
      case Control::kWhile: return InferWhile();
      case Control::kSampleLoop: return InferSampleLoop();
      case Control::kCallOnce: return InferCallOnce();
      case Control::kReadVariable: return InferRead();
      case Control::kAssignVariable: RecordVariableShape(input(1).shape); return {};
      default:
        SetOutput(0, input(0).shape, 0);
        return RequireTypes(graph_, node_.inputs, graph_, node_.outputs, "inputs");
    }
  }

  Status InferBranch() {
    if (node_.op == "IF" ? node_.bodies.size() != 2 : node_.bodies.empty())
      return MakeInvalidModelError("{} requires {} branch subgraphs, but has {}", node_.op,
                                   node_.op == "IF" ? "2" : "1 or more", node_.bodies.size());
    const std::span<const TensorId> argument_ids = std::span(node_.inputs).subspan(1);
    std::vector<Argument> arguments;
    for (const TensorId id : argument_ids) arguments.push_back({graph_.tensors[id].shape, graph_.tensors[id].data});
    std::vector<std::optional<Shape>> shapes(node_.outputs.size());
    size_t invalid_branch_count = 0;
    for (size_t b = 0; b < node_.bodies.size(); ++b) {
      TENON_TRY(RequireTypes(graph_, argument_ids, *node_.bodies[b], node_.bodies[b]->inputs, "arguments"));
      TENON_TRY(RequireTypes(graph_, node_.outputs, *node_.bodies[b], node_.bodies[b]->outputs, "outputs"));
      Result<std::shared_ptr<const Graph>> branch = SpecializeBody(b, arguments);
      if (!branch.ok() && !inference_.requires_every_branch && ++invalid_branch_count < node_.bodies.size()) continue;
      TENON_ASSIGN(node_.bodies[b], std::move(branch));
      for (size_t i = 0; i < shapes.size(); ++i) {
        const std::optional<Shape>& branch_shape = node_.bodies[b]->tensors[node_.bodies[b]->outputs[i]].shape;
        if (b == invalid_branch_count) shapes[i] = branch_shape;
        std::vector<bool> widened(kMaxRank);
        WidenShape(shapes[i], branch_shape, widened);
      }
    }
    for (size_t i = 0; i < shapes.size(); ++i) {
      const auto same = std::ranges::find(arguments, shapes[i], &Argument::shape);
      SetOutput(i, shapes[i], shapes[i] && same != arguments.end() ? 1 + (same - arguments.begin()) : -1);
    }
    return {};
  }

  Status InferWhile() {
    TENON_TRY(CheckLoopSignature());
    const Graph& body = *node_.bodies[1];
    std::vector<Argument> carried;
    for (size_t i = 0; i < node_.inputs.size(); ++i) {
      const bool is_invariant = body.outputs[i] == body.inputs[i];
      carried.push_back({input(i).shape, is_invariant ? input(i).data : SharedBytes()});
    }
    // Fixed-point iteration: each dimension that the body changes is widened to a symbol, until none changes.
    std::vector<std::vector<bool>> widened(carried.size(), std::vector<bool>(kMaxRank));
    std::shared_ptr<const Graph> converged_body;
    for (bool changed = true; changed;) {
      TENON_ASSIGN(converged_body, SpecializeBody(1, carried));
      changed = false;
      for (size_t i = 0; i < carried.size(); ++i) {
        changed |= WidenShape(carried[i].shape, converged_body->tensors[converged_body->outputs[i]].shape, widened[i]);
      }
    }
    TENON_ASSIGN(node_.bodies[0], SpecializeBody(0, carried));
    node_.bodies[1] = std::move(converged_body);
    for (size_t i = 0; i < carried.size(); ++i) {
      if (!carried[i].shape || *carried[i].shape != input(i).shape) {
        // The loop's output size may differ from the input size of every iteration, so it gets a new symbol.
        for (size_t axis = 0; carried[i].shape && axis < carried[i].shape->size(); ++axis) {
          if (widened[i][axis]) (*carried[i].shape)[axis] = inference_.symbols.CreateFresh(Describe(node_));
        }
        SetOutput(i, carried[i].shape, -1);
      } else {
        SetOutput(i, carried[i].shape, static_cast<int64_t>(i));
      }
    }
    return {};
  }

  Status CheckLoopSignature() const {
    if (node_.bodies.size() != 2)
      return MakeInvalidModelError("{} requires 2 subgraphs (a condition and a body), but has {}", node_.op,
                                   node_.bodies.size());
    const Graph& condition = *node_.bodies[0];
    const Graph& body = *node_.bodies[1];
    if (condition.outputs.size() != 1 || condition.tensors[condition.outputs[0]].type != DataType::kBool) {
      return MakeInvalidModelError("the condition subgraph must have exactly 1 output, of type bool");
    }
    TENON_TRY(RequireTypes(graph_, node_.inputs, condition, condition.inputs, "inputs"));
    TENON_TRY(RequireTypes(graph_, node_.inputs, body, body.inputs, "inputs"));
    TENON_TRY(RequireTypes(graph_, node_.inputs, body, body.outputs, "inputs"));
    return RequireTypes(graph_, node_.outputs, body, body.outputs, "outputs");
  }

  Status InferSampleLoop() {
    std::vector<Argument> arguments;
    for (int64_t i = 0; i < std::ssize(node_.inputs); ++i) {
      Argument& argument = arguments.emplace_back(input(i).shape, input(i).data);
      if (i >= node_.attributes.Int("stacked_input_count")) continue;
      argument.constant = {};
      if (argument.shape) argument.shape->erase(argument.shape->begin());
    }
    TENON_ASSIGN(node_.bodies[0], SpecializeBody(0, arguments));
    const Graph& body = *node_.bodies[0];
    for (size_t i = 0; i < node_.outputs.size(); ++i) {
      std::optional<Shape> shape = input(0).shape ? body.tensors[body.outputs[i]].shape : std::nullopt;
      if (shape) shape->insert(shape->begin(), input(0).shape->front());
      if (shape && shape->size() > kMaxRank) {
        return MakeError(ErrorCode::kLimitExceeded, "a batch of output {} would have rank {}; the maximum is {}", i,
                         shape->size(), kMaxRank);
      }
      SetOutput(i, shape, -1);
    }
    return {};
  }

  Status InferCallOnce() {
    if (node_.bodies.size() != 1 || !node_.bodies[0]->inputs.empty()) {
      return MakeInvalidModelError("CALL_ONCE requires exactly 1 subgraph, with no inputs");
    }
    TENON_ASSIGN(node_.bodies[0], SpecializeBody(0, {}));
    return {};
  }

  Status InferRead() {
    const Tensor& output = graph_.tensors[node_.outputs[0]];
    // A variable tensor always has the shape of its initial value.
    if (node_.inputs.size() == 2 && node_.inputs[1] != kNoTensor) {
      SetOutput(0, input(1).shape, 1);
      return RequireTypes(graph_, std::span(node_.inputs).last(1), graph_, node_.outputs, "values");
    }
    std::optional<Shape> shape = ToShape(output.stored_shape);
    if (inference_.assume_stored_variable_shapes) {
      RecordVariableShape(shape);
      inference_.variable_assumption_failed |= std::ranges::contains(output.stored_signature, -1);
    } else if (shape->empty()) {
      shape.reset();  // Files store an unknown rank just as they do a scalar.
    } else {
      for (Dim& dim : *shape) dim = inference_.symbols.CreateFresh(Describe(node_));
    }
    SetOutput(0, shape, -1);
    return {};
  }

  void RecordVariableShape(const std::optional<Shape>& shape) {
    const Tensor& handle = input(0);
    const bool is_known = handle.is_constant() && ElementCount(handle.stored_shape) == 1;
    inference_.variable_assumption_failed |=
        !is_known ||
        inference_.variable_shapes.try_emplace(GetIntegerAt(GetConstantView(handle), 0), shape).first->second != shape;
  }

  Result<std::shared_ptr<const Graph>> SpecializeBody(size_t index, std::span<const Argument> arguments) {
    Graph body = *node_.bodies[index];
    for (size_t i = 0; i < arguments.size(); ++i) {
      Tensor& parameter = body.tensors[body.inputs[i]];
      parameter.shape = arguments[i].shape;
      if (!FitsQuantization(parameter.shape.value_or(Shape()), parameter.quantization.get())) {
        return MakeInvalidModelError(
            "argument {} has shape {}, which does not match the parameter's {} per-channel scales", i,
            ToString(parameter.shape.value_or(Shape())), parameter.quantization->scales.size());
      }
      if (arguments[i].constant) SetConstant(parameter, arguments[i].constant);
    }
    if (const Status status = inference_.Infer(body); !status.ok()) {
      return AddErrorContext(fmt::format("body {}", index), status.error());
    }
    return std::make_shared<const Graph>(std::move(body));
  }

  // Generalizes `shape` to cover `other`. Returns whether `shape` changed.
  bool WidenShape(std::optional<Shape>& shape, const std::optional<Shape>& other, std::vector<bool>& widened) {
    if (!shape) return false;
    if (!other || other->size() != shape->size()) {
      shape.reset();
      return true;
    }
    bool changed = false;
    for (size_t axis = 0; axis < shape->size(); ++axis) {
      if (widened[axis] || (*shape)[axis] == (*other)[axis]) continue;
      (*shape)[axis] = inference_.symbols.CreateFresh(Describe(node_));
      widened[axis] = changed = true;
    }
    return changed;
  }

  const Tensor& input(size_t index) const { return graph_.tensors[node_.inputs[index]]; }

  void SetOutput(size_t index, const std::optional<Shape>& shape, int64_t source) {
    graph_.tensors[node_.outputs[index]].shape = shape;
    sources_[index] = source;
  }

  Inference& inference_;
  Graph& graph_;
  Node& node_;
  Extents sources_;
};

}  // namespace

Status InferControl(Inference& inference, Graph& graph, Node& node) {
  const Status status = ControlInference(inference, graph, node).Run();
  return status.ok() ? status : AddErrorContext(Describe(node), status.error());
}

std::string DescribeBody(const Node& node, size_t body) { return fmt::format("{}, body {}", Describe(node), body); }

}  // namespace tenon
