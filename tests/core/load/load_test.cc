#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "core/graph/model_file.h"
#include "schema/model_generated.h"
#include "tests/support/test_graph.h"

namespace tenon::testing {
namespace {

// A model of y = x + weights, with the fields that tests corrupt.
struct ModelFileSpec {
  const char* identifier = "TFL3";
  uint32_t version = 3;
  int8_t short_code = 0;
  schema::Builtin code = schema::Builtin::ADD;
  std::vector<int32_t> shape = {1, 2};
  std::vector<int32_t> signature = {-1, 2};
  std::vector<int32_t> weights_shape = {2};
  uint32_t weights_buffer = 1;
  uint64_t weights_offset = 0;  // If set, the weights follow the FlatBuffer.
  std::vector<float> scales;
  std::vector<int32_t> node_inputs = {0, 1};
  std::vector<int32_t> node_outputs = {2};
  schema::Activation activation = schema::Activation::NONE;

  std::vector<std::byte> Serialize() const {
    using namespace schema;
    flatbuffers::FlatBufferBuilder b;
    const float values[] = {10, 20};
    const std::vector<uint8_t> weights(reinterpret_cast<const uint8_t*>(values),
                                       reinterpret_cast<const uint8_t*>(values + 2));
    const std::vector buffers = {CreateBuffer(b), weights_offset > 0 ? CreateBuffer(b, 0, weights_offset, sizeof values)
                                                                     : CreateBufferDirect(b, &weights)};
    const std::vector tensors = {CreateTensorDirect(b, &shape, TensorType::FLOAT32, 0, "x", 0, false, 0,
                                                    signature.empty() ? nullptr : &signature),
                                 CreateTensorDirect(b, &weights_shape, TensorType::FLOAT32, weights_buffer, "w",
                                                    CreateQuantizationDirect(b, nullptr, nullptr, &scales)),
                                 CreateTensorDirect(b, &shape, TensorType::FLOAT32, 0, "y")};
    const std::vector nodes = {CreateOperatorDirect(b, 0, &node_inputs, &node_outputs, schema::Options::Add,
                                                    CreateActivationOptions(b, activation).Union())};
    const std::vector<int32_t> inputs = {0};
    const std::vector<int32_t> outputs = {2};
    const std::vector subgraphs = {CreateSubgraphDirect(b, &tensors, &inputs, &outputs, &nodes)};
    const std::vector codes = {CreateOperatorCode(b, short_code, 0, 1, code)};
    const std::vector metadata = {CreateMetadataDirect(b, "note", 1)};
    b.Finish(CreateModelDirect(b, version, &codes, &subgraphs, nullptr, &buffers, nullptr, &metadata), identifier);
    const auto flat = std::as_bytes(std::span(b.GetBufferPointer(), b.GetSize()));
    std::vector<std::byte> bytes(flat.begin(), flat.end());
    if (weights_offset > 0 && weights_offset < 4096) {
      bytes.resize(weights_offset);
      for (const uint8_t byte : weights) bytes.push_back(std::byte{byte});
    }
    return bytes;
  }

  Result<Model> Load() const { return Model::FromBytes(Serialize()); }
};

TEST(Load, RunsLoadedModel) {
  const ModelFileSpec files[] = {
      {}, {.identifier = "CIR0", .version = 0}, {.weights_offset = 1001}, {.shape = {-1, 2}, .signature = {}}};
  for (const ModelFileSpec& file : files) {
    const Model model = ValueOrThrow(file.Load());
    EXPECT_EQ(model.metadata().at("note").size(), 8);
    Session session = Open(model);
    ValueOrThrow(RunWithInputs(session, {"f32[2,2]{1,2,3,4}"}));
    ExpectOutputs(session, {"f32[2,2]{11,22,13,24}"});
  }
}

TEST(Load, FindsWeightsPastFourGibibytes) {
  const ModelFileSpec file = {.weights_offset = (uint64_t{4} << 30) + 4};
  const std::string path = ::testing::TempDir() + "tenon_sparse_" + std::to_string(getpid());
  const std::vector<std::byte> start = file.Serialize();
  const float weights[] = {10, 20};
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char*>(start.data()), std::ssize(start))
      .seekp(static_cast<std::streamoff>(file.weights_offset))
      .write(reinterpret_cast<const char*>(weights), sizeof weights);
  const Result<Model> model = Model::Open(path);
  std::filesystem::remove(path);
  Session session = Open(ValueOrThrow(model));
  ValueOrThrow(RunWithInputs(session, {"f32[1,2]{1,2}"}));
  ExpectOutputs(session, {"f32[1,2]{11,22}"});
}

TEST(Load, ReadsEitherOperatorCode) {
  const auto get_op = [](const ModelFileSpec& file) {
    return ValueOrThrow(file.Load()).file().subgraphs[0]->nodes[0].op;
  };
  EXPECT_EQ(get_op({.short_code = 18}), "MUL");
  EXPECT_EQ(get_op({.short_code = 127, .code = schema::Builtin::GELU}), "GELU");
  EXPECT_EQ(get_op({.identifier = "CIR0", .short_code = -2}), "INSTANCE_NORM");
  EXPECT_EQ(get_op({.short_code = 127, .code = schema::Builtin{999}}), "BUILTIN_999");
}

TEST(Load, RejectsInvalidModels) {
  const std::pair<ModelFileSpec, const char*> cases[] = {
      {{.identifier = "ONNX"}, "not a .tflite or .circle model"},
      {{.version = 4}, "format version 4"},
      {{.signature = {-1}}, "shape_signature [-1] has rank 1, but shape [1,2] has rank 2"},
      {{.signature = {-2, 2}}, "below -1"},
      {{.weights_shape = {3}}, "the buffer has 8 bytes of data, but float32 [3] requires 12"},
      {{.weights_shape = {INT32_MAX, INT32_MAX, INT32_MAX}}, "too large"},
      {{.weights_buffer = 7}, "buffer index 7 is out of range"},
      {{.weights_buffer = 0}, "is read, but has no data"},
      {{.weights_offset = 1 << 20}, "past the end of the file"},
      {{.scales = {1, 2, 3}}, "3 scales do not fit"},
      {{.node_inputs = {0, 9}}, "tensor index 9 is out of range"},
      {{.node_inputs = {0, 2}}, "is not written before"},
      {{.node_outputs = {0}}, "more than one source"},
      {{.activation = schema::Activation{9}}, "unknown value 9"},
  };
  for (const auto& [file, message] : cases) EXPECT_TRUE(FailsWith(file.Load(), message));
  EXPECT_TRUE(FailsWith(Model::Open("no/such.tflite"), "cannot open 'no/such.tflite'"));
  EXPECT_TRUE(FailsWith(Model::Open("/"), "not a regular file"));
  EXPECT_TRUE(FailsWith(Model::FromBytes({}), "the file is empty"));
}

TEST(Load, RejectsTruncatedFile) {
  const std::vector<std::byte> bytes = ModelFileSpec().Serialize();
  for (size_t size = 0; size + 4 < bytes.size(); ++size)
    EXPECT_FALSE(Model::FromBytes(std::span(bytes).first(size)).ok()) << size;
}

TEST(Load, RequiresDeclarationToResizeWithoutShapeSignature) {
  const Model model = ValueOrThrow(ModelFileSpec{.signature = {}}.Load());
  Session strict = Open(model);
  EXPECT_TRUE(FailsWith(strict.Resize({{"x", {3, 2}}}), "--declare 'x=[_,2]'"));

  Options options = MakeTestOptions({"reference"});
  options.declarations["x"] = "[_,2]";
  Session declared = Open(model, options);
  ValueOrThrow(declared.Resize({{"x", {3, 2}}}));
  EXPECT_EQ(ValueOrThrow(declared.OutputRequirements(0)).bytes, 24);
}

}  // namespace
}  // namespace tenon::testing
