#include "tests/support/op_case.h"

#include <algorithm>
#include <map>

#include "core/ops/node_kernel.h"
#include "core/ops/op.h"
#include "core/shape/symbols.h"
#include "tests/support/tensor_text.h"

namespace tenon::testing {
namespace {

Graph BuildGraph(const OpCase& row) {
  Graph graph;
  Node node = {.op = row.op, .attributes = row.attributes, .def = OpTable::Builtins().Find(row.op)};
  for (const std::string_view input : row.inputs) {
    node.inputs.push_back(input.empty() ? kNoTensor : graph.AddTensor(ParseTensor(input)));
  }
  for (const char* output : row.outputs) node.outputs.push_back(graph.AddTensor(ParseType(output)));
  graph.nodes.push_back(std::move(node));
  if (row.adjust) row.adjust(graph);
  return graph;
}

class CaseRunner {
 public:
  explicit CaseRunner(const OpCase& row) : row_(row), graph_(BuildGraph(row)), node_(graph_.nodes[0]) {}

  Status Run() {
    if (!node_.def) return MakeUnsupportedError("there is no operator {}", node_.op);
    TENON_TRY(CheckOperands(graph_, node_));
    const bool has_values = std::ranges::all_of(
        node_.inputs, [&](TensorId id) { return id == kNoTensor || graph_.tensors[id].is_constant(); });
    RuleResult result;
    TENON_TRY(
        ApplyShapeRule(graph_, node_, MakeInputInfos(/*hide_sizes=*/false), has_values ? nullptr : &symbols_, result));
    if (!has_values) {
      if (!row_.error) ExpectShapes(result);
      return {};
    }
    TENON_TRY(Evaluate(result));
    for (const bool hide_sizes : {false, true}) TENON_TRY(ExpectSymbolicAgreement(result, hide_sizes));
    return {};
  }

 private:
  // Builds the inputs as load-time inference would.
  std::vector<InputInfo> MakeInputInfos(bool hide_sizes) {
    std::vector<InputInfo> input_infos(node_.inputs.size());
    tracked_.assign(input_infos.size(), {});
    for (size_t i = 0; i < input_infos.size(); ++i) {
      if (node_.inputs[i] == kNoTensor) continue;
      const Tensor& tensor = graph_.tensors[node_.inputs[i]];
      input_infos[i].shape = tensor.shape.value_or(Shape());
      if (!GetInputOperand(node_, i).decides_shape) continue;
      if (tensor.is_constant() && !hide_sizes) {
        input_infos[i].data = MakeView(tensor);
      } else if (tensor.has_constant_shape() && (kI32 | kI64).Contains(tensor)) {
        for (int64_t k = 0; k < ElementCount(tensor.stored_shape); ++k) {
          tracked_[i].push_back(BindNewSymbol(tensor.is_constant() ? GetIntegerAt(MakeView(tensor), k) : 0, {}));
        }
        input_infos[i].tracked = &tracked_[i];
      }
    }
    return input_infos;
  }

  Dim BindNewSymbol(int64_t value, Interval range) {
    Dim symbol = symbols_.CreateFresh("the test", range);
    bindings_[symbol.ToString()] = value;
    return symbol;
  }

  void ExpectShapes(const RuleResult& result) const {
    for (size_t i = 0; i < result.outputs.size(); ++i) {
      const std::optional<Shape>& shape = result.outputs[i].shape;
      std::string actual;
      for (const char c : shape ? ToString(*shape) : "[*]") {
        if (!actual.ends_with('?') || std::isdigit(c) == 0) actual += c;
      }
      const std::string_view expected = row_.outputs.begin()[i];
      EXPECT_EQ(actual, expected.substr(expected.find('[')));
    }
  }

  Status Evaluate(const RuleResult& result) {
    std::vector<TensorView> inputs;
    inputs.reserve(node_.inputs.size());
    for (const TensorId id : node_.inputs)
      inputs.push_back(id == kNoTensor ? TensorView() : MakeView(graph_.tensors[id]));
    std::vector<Extents> shapes(node_.outputs.size());
    std::vector<std::vector<std::byte>> memory(shapes.size());
    std::vector<MutableTensorView> outputs;
    for (size_t i = 0; i < shapes.size(); ++i) {
      const Tensor& tensor = graph_.tensors[node_.outputs[i]];
      shapes[i] = ToExtents(result.outputs[i].shape.value_or(Shape()));
      memory[i].assign(BytesOf(tensor.type, ElementCount(shapes[i])), std::byte{0x7B});  // Exposes unwritten bytes.
      outputs.push_back({tensor.type, shapes[i], memory[i].data(), tensor.quantization.get()});
    }
    TENON_ASSIGN(const NodeKernel kernel, NodeKernel::Create(graph_, node_));
    ThreadPool threads;
    Workspace workspace(threads);
    uint64_t counter = 0;
    std::vector<MutableTensorView> kernel_outputs = outputs;
    TENON_TRY(kernel.Run(inputs, kernel_outputs, result.resolved, workspace, counter));
    for (size_t i = 0; i < outputs.size() && !row_.error; ++i) ExpectTensor(outputs[i], row_.outputs.begin()[i]);
    return {};
  }

  Status ExpectSymbolicAgreement(const RuleResult& concrete, bool hide_sizes) {
    std::vector<InputInfo> input_infos = MakeInputInfos(hide_sizes);
    for (InputInfo& input : input_infos) {
      if (input.data || input.tracked) continue;
      for (Dim& dim : input.shape) dim = BindNewSymbol(dim.value(), kAnyExtent);
    }
    RuleResult symbolic;
    TENON_TRY(ApplyShapeRule(graph_, node_, input_infos, &symbols_, symbolic));
    for (size_t i = 0; i < symbolic.outputs.size(); ++i) {
      const std::optional<Shape>& predicted = symbolic.outputs[i].shape;
      const Shape actual = concrete.outputs[i].shape.value_or(Shape());
      if (!predicted) continue;
      if (predicted->size() != actual.size())
        return MakeInvalidInputError("the rule gives {} with symbols", ToString(*predicted));
      for (size_t axis = 0; axis < actual.size(); ++axis) {
        const Dim value = (*predicted)[axis].Substitute([&](const std::string& name) {
          return bindings_.contains(name) ? std::optional<Dim>(bindings_.at(name)) : std::nullopt;
        });
        EXPECT_FALSE(ProvablyDifferent(value, actual[axis]))
            << "with symbols the rule gives " << ToString(*predicted) << ", but running gives " << ToString(actual);
      }
    }
    return {};
  }

  const OpCase& row_;
  const Graph graph_;
  const Node& node_;
  Symbols symbols_;
  std::map<std::string, int64_t> bindings_;
  std::vector<Shape> tracked_;
};

}  // namespace

void ExpectCases(std::initializer_list<OpCase> cases) {
  for (const OpCase& row : cases) {
    SCOPED_TRACE(std::string(row.op) + " " + row.name);
    const Status status = CaseRunner(row).Run();
    const std::string message = status.ok() ? "" : status.error().message;
    if (row.error) {
      EXPECT_TRUE(message.contains(row.error)) << "expected '" << row.error << "' in '" << message << "'";
    } else {
      EXPECT_EQ(message, "");
    }
  }
}

}  // namespace tenon::testing
