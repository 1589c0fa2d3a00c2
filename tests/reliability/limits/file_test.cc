// Small files that expand as they load, because FlatBuffers lets many tables share one.
#include "schema/model_generated.h"
#include "tests/reliability/support/resource_limited_test.h"
#include "tests/support/test_graph.h"

namespace tenon::testing {
namespace {

using File = ResourceLimitedTest;
using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;
using Subgraphs = std::vector<Offset<schema::Subgraph>>;

constexpr size_t kCopies = 50'000;
const std::vector<uint8_t> kMebibyte(1 << 20, 1);

Subgraphs RepeatTensor(FlatBufferBuilder& b, Offset<schema::Tensor> tensor) {
  return {schema::CreateSubgraph(b, b.CreateVector(std::vector(kCopies, tensor)))};
}

Subgraphs RepeatNode(FlatBufferBuilder& b, Offset<schema::Operator> node, size_t copies = kCopies) {
  return {schema::CreateSubgraph(b, 0, 0, 0, b.CreateVector(std::vector(copies, node)))};
}

// Every node has that code.
Result<Model> Load(Subgraphs (*build)(FlatBufferBuilder& b), schema::Builtin code = schema::Builtin::CUSTOM) {
  FlatBufferBuilder b;
  const Subgraphs subgraphs = build(b);
  const std::vector codes = {schema::CreateOperatorCode(b, 0, 0, 1, code)};
  const std::vector buffers = {schema::CreateBuffer(b), schema::CreateBufferDirect(b, &kMebibyte)};
  b.Finish(schema::CreateModelDirect(b, 3, &codes, &subgraphs, nullptr, &buffers), "TFL3");
  return Model::FromBytes(std::as_bytes(std::span(b.GetBufferPointer(), b.GetSize())));
}

TEST_F(File, RejectsUnboundedExpansion) {
  using namespace schema;
  const std::pair<const char*, Subgraphs (*)(FlatBufferBuilder&)> cases[] = {
      {"a shared name",
       [](FlatBufferBuilder& b) {
         return RepeatTensor(b, CreateTensor(b, 0, TensorType::INT8, 0, b.CreateString(std::string(1 << 20, 't'))));
       }},
      {"shared options",
       [](FlatBufferBuilder& b) {
         return RepeatNode(b, CreateOperatorDirect(b, 0, nullptr, nullptr, schema::Options::NONE, 0, &kMebibyte));
       }},
      {"sparse zeros",
       [](FlatBufferBuilder& b) {
         const std::vector<int32_t> shape = {1 << 25};
         const std::vector<int32_t> order = {0};
         const std::vector<uint8_t> no_entries = {0, 0};
         const auto segments = CreateUInt8ListDirect(b, &no_entries).Union();
         const std::vector levels = {CreateSparseLevel(b, SparseFormat::SPARSE_CSR, 0, IndexList::UInt8List, segments)};
         const auto sparsity = CreateSparsityDirect(b, &order, nullptr, &levels);
         return RepeatTensor(b, CreateTensorDirect(b, &shape, TensorType::INT8, 1, nullptr, 0, false, sparsity));
       }},
  };
  for (const auto& [name, build] : cases) EXPECT_TRUE(FailsWith(Load(build), "would expand")) << name;
}

TEST_F(File, RejectsExcessiveSubgraphNesting) {
  const auto build_call_chain = [](FlatBufferBuilder& b) {
    Subgraphs subgraphs = {schema::CreateSubgraph(b)};
    for (int32_t last = 0; subgraphs.size() < kCopies; ++last) {
      const auto options = schema::CreateCallOnceOptions(b, last).Union();
      subgraphs.push_back(RepeatNode(b, CreateOperator(b, 0, 0, 0, schema::Options::CallOnceOptions, options), 1)[0]);
    }
    return subgraphs;
  };
  EXPECT_TRUE(FailsWith(Load(build_call_chain, schema::Builtin::CALL_ONCE), "subgraphs nest"));
}

}  // namespace
}  // namespace tenon::testing
