// Runs a model file through load, inference, placement, resize and run, on `reference` and on plugins, which must
// agree. The file also holds the test data: an input's stored shape and buffer are its first value, and the model's
// description selects the options and additional shapes.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <random>

#include "core/graph/model_file.h"
#include "core/load/verified_flatbuffer.h"
#include "core/ops/quantization.h"
#include "core/ops/type_set.h"
#include "tenon/json.h"
#include "tenon/tenon.h"
#include "tests/fuzz/fuzz.h"

namespace tenon::fuzz {
namespace {

using Sizes = std::vector<int64_t>;

// Plugins differ in memory use, so only kLimitExceeded may occur on one side alone.
template <class Outcome>
bool BothSucceed(const Outcome& expected, const Outcome& actual) {
  const bool reference_ran = Succeeded(expected);
  if (Succeeded(actual) == reference_ran) return reference_ran;
  const Error& error = reference_ran ? actual.error() : expected.error();
  Require(error.code == ErrorCode::kLimitExceeded, "success does not depend on the accelerator", error.message);
  return false;
}

std::vector<float> ConvertToFloats(const TensorView& tensor) {
  std::vector<float> values(tensor.count());
  ToFloat(tensor, 0, values);
  return values;
}

bool IsComparable(DataType type) { return (kF32 | kIntegers).Contains(TypeSet::Unquantized(type)); }

bool IsModerate(double value) { return value == 0 || (std::abs(value) > 1e-6 && std::abs(value) < 1e3); }

bool HoldsModerateValues(const TensorView& tensor) {
  if (tensor.quantization && !std::ranges::all_of(tensor.quantization->scales, IsModerate)) return false;
  const bool is_real = (kF32 | kHalves).Contains(TypeSet::Unquantized(tensor.type));
  return !is_real || !tensor.data || std::ranges::all_of(ConvertToFloats(tensor), IsModerate);
}

// An unseeded random operator generates different values in each session.
bool IsUnseeded(const Node& node) {
  return (node.op.starts_with("RANDOM_") || node.op == "MULTINOMIAL") && node.attributes.Int("seed") == 0 &&
         node.attributes.Int("seed2") == 0;
}

// Chains of operators and extreme values magnify rounding without bound, so only their shapes are compared.
bool IsWellConditioned(const Graph& graph) {
  if (graph.nodes.size() != 1 || !graph.nodes[0].bodies.empty() || IsUnseeded(graph.nodes[0])) return false;
  for (const Attribute& attribute : graph.nodes[0].attributes.entries()) {
    if (const auto* real = std::get_if<double>(&attribute.value); real && !IsModerate(*real)) return false;
  }
  return std::ranges::all_of(graph.tensors, [](const Tensor& tensor) {
    return HoldsModerateValues({tensor.type, tensor.stored_shape, tensor.data.data(), tensor.quantization.get()});
  });
}

// The tolerance is loose, because it only needs to detect a different computation.
void RequireSameValues(const TensorView& expected, const TensorView& actual) {
  const std::vector<float> expected_data = ConvertToFloats(expected);
  const std::vector<float> actual_values = ConvertToFloats(actual);
  float scale = 1;
  for (const float value : expected_data) scale = std::isfinite(value) ? std::max(scale, std::abs(value)) : scale;
  const float bound = expected.type == DataType::kFloat32 ? scale / 16 : 2;
  for (size_t i = 0; i < expected_data.size(); ++i) {
    if (std::abs(actual_values[i] - expected_data[i]) <= bound || actual_values[i] == expected_data[i]) continue;
    Require(std::isnan(actual_values[i]) && std::isnan(expected_data[i]), "plugins match the reference's values",
            fmt::format("Element {} is {}, expected {}", i, actual_values[i], expected_data[i]));
  }
}

class DifferentialTest {
 public:
  explicit DifferentialTest(const Model& model)
      : model_(model),
        source_(VerifiedFlatBuffer::Verify(model.file().bytes)),
        random_(std::hash<std::string>()(model.file().description)) {}

  void Run() {
    Options options;
    options.threads = 1;
    options.limits = {.memory_bytes = 1 << 19, .nodes = 1000, .loop_turns = 20};
    if (const auto& signatures = model_.file().signatures; !signatures.empty()) {
      options.signature = signatures[random_() % signatures.size()].key;
      subgraph_ = std::ranges::find(signatures, options.signature, &Signature::key)->subgraph;
      if (options.signature.empty()) subgraph_ = 0;
    }
    options.accelerators = {"reference"};
    const Result<CompiledModel> reference_model = model_.Compile(options);
    if (!Succeeded(reference_model) && reference_model.error().code != ErrorCode::kUnsupported) return;
    options.accelerators = {"xnnpack"};
    if (IsSettingEnabled(0)) options.accelerators = {"example_npu", "xnnpack"};
    options.split_partitions = IsSettingEnabled(1);
    const Result<CompiledModel> accelerated = model_.Compile(options);
    if (!BothSucceed(reference_model, accelerated)) return;

    Result<Session> expected = reference_model->CreateSession();
    Result<Session> actual = accelerated->CreateSession();
    if (!BothSucceed(expected, actual)) return;
    for (int iteration = 0; iteration < 3; ++iteration) Compare(*expected, *actual, GenerateShapes(iteration));
    if (IsSettingEnabled(2))
      Require(!ToJson(actual->Plan()).empty() && !ToJson(actual->Describe()).empty(), "the JSON is not empty");
  }

 private:
  const Graph& graph() const { return *model_.file().subgraphs[subgraph_]; }

  bool IsSettingEnabled(size_t index) const {
    const std::string& settings = model_.file().description;
    return index < settings.size() && settings[index] % 4 == 0;
  }

  // Extents that are equal in the stored shapes remain equal.
  std::vector<Sizes> GenerateShapes(int iteration) {
    constexpr auto kExtents = std::to_array<int64_t>({0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 9, 17, 33, 65536, kMaxExtent});
    std::map<int64_t, int64_t> changes;
    std::vector<Sizes> shapes;
    for (const TensorId id : graph().inputs) {
      const Tensor& input = graph().tensors[id];
      Sizes& shape = shapes.emplace_back(input.stored_shape);
      for (size_t axis = 0; iteration > 0 && axis < input.stored_signature.size(); ++axis) {
        const int64_t other = random_() % 2 == 0 ? shape[axis] : kExtents[random_() % kExtents.size()];
        if (input.stored_signature[axis] < 0) shape[axis] = changes.try_emplace(shape[axis], other).first->second;
      }
    }
    return shapes;
  }

  SharedBytes GetStoredData(int input) const {
    if (!source_.ok()) return {};
    const auto* stored = source_->model->subgraphs()->Get(subgraph_)->tensors()->Get(graph().inputs[input]);
    return *source_->GetBuffer(stored->buffer());
  }

  void Fill(int input, const TensorData& tensor) const {
    const SharedBytes data = GetStoredData(input);
    for (size_t i = 0; i < tensor.bytes.size(); ++i) {
      tensor.bytes[i] = data ? data.data()[i % data.size()] : std::byte{};
      if (tensor.type == DataType::kBool) tensor.bytes[i] &= std::byte{1};
    }
  }

  void Compare(Session& expected, Session& actual, const std::vector<Sizes>& shapes) const {
    const std::vector<std::span<const int64_t>> views(shapes.begin(), shapes.end());
    if (!BothSucceed(expected.Resize(views), actual.Resize(views))) return;
    bool compares_values = IsWellConditioned(graph());
    for (int i = 0; i < std::ssize(shapes); ++i) {
      const std::array tensors = {expected.Input(i), actual.Input(i)};
      if (!BothSucceed(tensors[0], tensors[1])) return;
      for (const Result<TensorData>& tensor : tensors) Fill(i, *tensor);
      compares_values = compares_values && HoldsModerateValues({tensors[0]->type, shapes[i], tensors[0]->bytes.data()});
    }
    if (!BothSucceed(expected.Run(), actual.Run())) return;
    for (int i = 0; i < std::ssize(graph().outputs); ++i) {
      const TensorData expected_data = *expected.Output(i);
      const TensorData actual_data = *actual.Output(i);
      if (!compares_values || !IsComparable(expected_data.type)) continue;
      Require(std::ranges::equal(expected_data.shape, actual_data.shape), "plugins give the reference's shapes");
      RequireSameValues({expected_data.type, expected_data.shape, expected_data.bytes.data()},
                        {actual_data.type, actual_data.shape, actual_data.bytes.data()});
    }
  }

  const Model& model_;
  const Result<VerifiedFlatBuffer> source_;  // An error for a .litertlm file, whose inputs are then zeros.
  std::minstd_rand random_;
  int subgraph_ = 0;
};

}  // namespace

void TestInput(std::string_view input) {
  if (const Result<Model> model = Model::FromBytes(AsBytes(input)); Succeeded(model)) DifferentialTest(*model).Run();
}

}  // namespace tenon::fuzz

// libFuzzer sees coverage only in the libraries that are loaded when it starts.
extern "C" int LLVMFuzzerInitialize(int*, char***) {
  tenon::fuzz::Require(
      tenon::Model::Open(TENON_EXAMPLE_MODEL)->Compile({.accelerators = {"example_npu", "xnnpack"}}).ok(),
      "the plugins load");
  return 0;
}
