#include "tests/support/test_graph.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "core/base/errors.h"
#include "core/graph/model_file.h"
#include "core/ops/quantization.h"
#include "core/ops/type_set.h"
#include "tests/support/tensor_text.h"

namespace tenon::testing {
namespace {

Tensor ParseOrRandomizeTensor(std::string_view text, size_t seed) {
  Tensor tensor = ParseTensor(text);
  if (tensor.is_constant()) return tensor;
  std::mt19937 random(seed);
  std::vector<std::byte> bytes(BytesOf(tensor.type, ElementCount(tensor.stored_shape)));
  const MutableTensorView view = {tensor.type, tensor.stored_shape, bytes.data()};
  if ((kF32 | kHalves).Contains(tensor)) {
    std::vector<float> values(view.count());
    std::ranges::generate(values, [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });
    FromFloat(values, view, 0);
  } else if (tensor.type == DataType::kInt32) {
    std::ranges::generate(view.As<int32_t>(), [&] { return static_cast<int32_t>(random() % 201) - 100; });
  } else if (tensor.type == DataType::kInt64) {
    std::ranges::generate(view.As<int64_t>(), [&] { return static_cast<int64_t>(random() % 201) - 100; });
  } else {
    std::ranges::generate(
        bytes, [&] { return static_cast<std::byte>(random() % (tensor.type == DataType::kBool ? 2 : 256)); });
  }
  tensor.data = ValueOrThrow(SharedBytes::CopyFrom(bytes));
  return tensor;
}

TensorView MakeView(const TensorData& data) { return {data.type, data.shape, data.bytes.data()}; }

}  // namespace

TensorId TestGraph::Input(std::string_view text) {
  Tensor tensor = ParseTensor(text);
  tensor.name = fmt::format("in{}", graph.inputs.size());
  tensor.shape.reset();
  return graph.inputs.emplace_back(graph.AddTensor(std::move(tensor)));
}

TensorId TestGraph::Constant(std::string_view text) { return graph.AddTensor(ParseTensor(text)); }

TensorId TestGraph::RandomConstant(std::string_view text) {
  return graph.AddTensor(ParseOrRandomizeTensor(text, 1000 + graph.tensors.size()));
}

TensorId TestGraph::Op(std::string op, std::vector<TensorId> inputs, Attributes attributes, std::string_view type) {
  return Ops(std::move(op), std::move(inputs), std::move(attributes), {type})[0];
}

std::vector<TensorId> TestGraph::Ops(std::string op, std::vector<TensorId> inputs, Attributes attributes,
                                     std::initializer_list<std::string_view> types,
                                     std::vector<std::shared_ptr<const Graph>> bodies) {
  std::vector<TensorId> outputs;
  for (const std::string_view type : types) {
    Tensor tensor;
    if (type.empty()) {
      tensor = {.type = graph.tensors[inputs[0]].type, .quantization = graph.tensors[inputs[0]].quantization};
    } else {
      tensor = type.ends_with(']') ? ParseTensor(type) : ParseType(type);  // A shape is only the stored one.
      tensor.shape.reset();
    }
    tensor.name = fmt::format("t{}", graph.tensors.size());
    outputs.push_back(graph.AddTensor(std::move(tensor)));
  }
  graph.nodes.push_back({.op = std::move(op),
                         .inputs = std::move(inputs),
                         .outputs = outputs,
                         .attributes = std::move(attributes),
                         .bodies = std::move(bodies),
                         .sources = {static_cast<int32_t>(graph.nodes.size())}});
  return outputs;
}

std::shared_ptr<const Graph> TestGraph::Finish(std::vector<TensorId> outputs) const {
  auto finished = std::make_shared<Graph>(graph);
  finished->outputs = std::move(outputs);
  return finished;
}

Model TestGraph::Build(std::vector<TensorId> outputs) const {
  return Model(std::make_shared<const ModelFile>(ModelFile{.subgraphs = {Finish(std::move(outputs))}}));
}

void ValueOrThrow(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.error().message);
}

Options MakeTestOptions(std::vector<std::string> accelerators) {
  Options options;
  options.accelerators = std::move(accelerators);
  options.threads = 1;
  return options;
}

Session Open(const Model& model, const Options& options) {
  return ValueOrThrow(ValueOrThrow(model.Compile(options)).CreateSession());
}

Status RunWithInputs(Session& session, const std::vector<std::string>& inputs) {
  std::vector<Tensor> tensors(inputs.size());
  std::vector<std::span<const int64_t>> shapes(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    tensors[i] = ParseOrRandomizeTensor(inputs[i], i);
    shapes[i] = tensors[i].stored_shape;
  }
  TENON_TRY(session.Resize(shapes));
  for (int i = 0; i < std::ssize(inputs); ++i) {
    TENON_ASSIGN(const TensorData input, session.Input(i));
    if (input.type != tensors[i].type) throw std::invalid_argument("wrong type in " + inputs[i]);
    std::ranges::copy(tensors[i].data.span(), input.bytes.begin());
  }
  return session.Run();
}

void ExpectOutputs(Session& session, std::initializer_list<std::string_view> expected) {
  for (int i = 0; i < std::ssize(expected); ++i)
    ExpectTensor(MakeView(ValueOrThrow(session.Output(i))), expected.begin()[i]);
}

void ExpectSameOutputs(Session& actual, Session& expected, double relative_tolerance, int integer_tolerance) {
  for (int i = 0; i < std::ssize(expected.Describe().outputs); ++i) {
    const TensorView actual_view = MakeView(ValueOrThrow(actual.Output(i)));
    const TensorView expected_view = MakeView(ValueOrThrow(expected.Output(i)));
    ASSERT_EQ(ToString(actual_view.shape), ToString(expected_view.shape)) << "output " << i;
    const std::vector<double> values = ReadValues(actual_view);
    const std::vector<double> expected_values = ReadValues(expected_view);
    double scale = 0;
    for (const double target : expected_values)
      scale = std::isfinite(target) ? std::max(scale, std::abs(target)) : scale;
    const double bound = (kF32 | kF64 | kHalves).Contains(TypeSet::Unquantized(expected_view.type))
                             ? relative_tolerance * scale
                             : integer_tolerance;
    for (size_t k = 0; k < values.size(); ++k) {
      if (values[k] == expected_values[k] || (std::isnan(values[k]) && std::isnan(expected_values[k]))) continue;
      ASSERT_NEAR(values[k], expected_values[k], bound) << "output " << i << ", element " << k;
    }
  }
}

std::string FormatPlan(const Session& session) {
  std::string text;
  for (const PlanInfo::Partition& partition : session.Plan().partitions) {
    text += fmt::format("{}{} {}", text.empty() ? "" : " | ", partition.accelerator, partition.kind);
    for (const PlanInfo::Node& node : partition.nodes) text += " " + node.op;
  }
  return text;
}

}  // namespace tenon::testing
