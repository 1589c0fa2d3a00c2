#include "core/load/load.h"

#include <algorithm>
#include <utility>

#include "core/base/text.h"
#include "core/load/fully_connected.h"
#include "core/load/known_fields.h"
#include "core/load/legacy_upgrade.h"
#include "core/load/litertlm.h"
#include "core/load/litertlm_header.h"
#include "core/load/options.h"
#include "core/load/tensors.h"
#include "core/load/validate_graph.h"
#include "core/load/versions.h"
#include "core/ops/op_table.h"

namespace tenon {
namespace {

using schema::Builtin;

Builtin GetBuiltinCode(const VerifiedFlatBuffer& source, const schema::OperatorCode& stored) {
  const auto short_code = static_cast<Builtin>(stored.short_code());
  // Circle's own codes are negative, and a file may have them in either field alone.
  const Builtin lower_code = std::min(short_code, stored.code());
  return source.is_circle && lower_code < Builtin::ADD ? lower_code : std::max(short_code, stored.code());
}

bool IsKnownBuiltin(const VerifiedFlatBuffer& source, Builtin code) {
  return (source.is_circle || code >= Builtin::ADD) && *schema::EnumNameBuiltin(code) != '\0';
}

std::string GetOperatorName(const VerifiedFlatBuffer& source, const schema::OperatorCode& stored) {
  const Builtin code = GetBuiltinCode(source, stored);
  // Plugins see C strings, so a name ends at its first null character.
  if (code == Builtin::CUSTOM) return ReadText(stored.custom_code() ? stored.custom_code()->c_str() : "");
  if (IsKnownBuiltin(source, code)) return schema::EnumNameBuiltin(code);
  return fmt::format("BUILTIN_{}", std::to_underlying(code));
}

// Reading graphs recurses, and so does freeing them.
Status CheckDepth(size_t depth) {
  constexpr size_t kMaxSubgraphDepth = 256;
  if (depth < kMaxSubgraphDepth) return {};
  return MakeError(ErrorCode::kLimitExceeded, "subgraphs nest over {} deep", kMaxSubgraphDepth);
}

class Loader {
 public:
  explicit Loader(const VerifiedFlatBuffer& source)
      : source_(source),
        stored_(ReadTables(source.model->subgraphs())),
        graphs_(stored_.size()),
        heights_(stored_.size()) {
    for (const schema::OperatorCode* code : ReadTables(source.model->operator_codes())) {
      operator_names_.push_back(GetOperatorName(source, *code));
    }
  }

  Result<ModelFile> Load() {
    TENON_TRY(CheckKnownFields(*source_.model));
    if (stored_.empty()) return MakeInvalidModelError("the model has no subgraph; expected at least 1");
    ModelFile file = {.bytes = source_.bytes,
                      .description = ReadText(source_.model->description()),
                      .external_files = source_.external_weights.files};
    for (int64_t index = 0; index < std::ssize(stored_); ++index) {
      TENON_ASSIGN(file.subgraphs.emplace_back(), GetOrReadSubgraph(index));
    }
    for (const schema::Signature* stored : ReadTables(source_.model->signatures())) {
      Result<Signature> signature = ReadSignature(*stored);
      if (!signature.ok()) return AddErrorContext("signature " + QuoteText(ReadText(stored->key())), signature.error());
      file.signatures.push_back(*std::move(signature));
    }
    for (const schema::Metadata* stored : ReadTables(source_.model->metadata())) {
      // Inference needs no metadata, so an invalid entry is skipped.
      if (const Result<SharedBytes> data = source_.GetBuffer(stored->buffer()); data.ok()) {
        file.metadata[ReadText(stored->name())] = *data;
      }
    }
    return file;
  }

 private:
  // Each subgraph is read once, and shared by the nodes that call it.
  Result<std::shared_ptr<const Graph>> GetOrReadSubgraph(int64_t index) {
    if (index < 0 || index >= std::ssize(stored_)) {
      return MakeInvalidModelError("subgraph index {} is out of range; the subgraph count is {}", index,
                                   stored_.size());
    }
    if (graphs_[index]) return graphs_[index];
    if (std::ranges::contains(callers_, index)) return MakeUnsupportedError("subgraph {} calls itself", index);
    TENON_TRY(CheckDepth(callers_.size()));
    callers_.push_back(index);
    Result<Graph> graph = ReadGraph(*stored_[index]);
    callers_.pop_back();
    if (!graph.ok())
      return index == 0 ? graph.error() : AddErrorContext(fmt::format("subgraph {}", index), graph.error());
    return graphs_[index] = std::make_shared<const Graph>(*std::move(graph));
  }

  Result<Graph> ReadGraph(const schema::Subgraph& stored) {
    if (source_.is_circle && stored.circle_data_format() != 0) {
      return MakeUnsupportedError(
          "the channels-first data format is not supported. Convert the model to channels-last.");
    }
    if (!source_.is_circle && flatbuffers::IsFieldPresent(&stored, schema::Subgraph::VT_CIRCLE_DEBUG_METADATA_INDEX)) {
      return MakeUnsupportedError("table Subgraph has the unknown field 6. Update Tenon, or use an older converter.");
    }
    Graph graph = {.name = ReadText(stored.name()),
                   .inputs = ReadList<TensorId>(stored.inputs()),
                   .outputs = ReadList<TensorId>(stored.outputs())};
    TENON_ASSIGN(graph.tensors, ReadTensors(source_, stored, blockwise_quantizations_));
    graph.nodes.reserve(GetLength(stored.operators()));
    for (const schema::Operator* op : ReadTables(stored.operators())) {
      Node& node = graph.nodes.emplace_back();
      node.sources = {static_cast<int32_t>(graph.nodes.size() - 1)};
      if (const Status read = ReadNode(*op, node); !read.ok()) return AddErrorContext(Describe(node), read.error());
    }
    RenameBasicLstms(graph);
    TENON_TRY(ValidateConnectivity(graph));
    TENON_TRY(UpgradeLegacyWeights(graph));
    TENON_TRY(NormalizeFullyConnected(graph));
    return graph;
  }

  Status ReadNode(const schema::Operator& stored, Node& node) {
    if (stored.code_index() >= operator_names_.size()) {
      return MakeInvalidModelError("operator code index {} is out of range; the operator code count is {}",
                                   stored.code_index(), operator_names_.size());
    }
    node.op = ReadText(operator_names_[stored.code_index()]);
    node.inputs = ReadList<TensorId>(stored.inputs());
    node.outputs = ReadList<TensorId>(stored.outputs());
    node.intermediates = ReadList<TensorId>(stored.intermediates());
    const schema::OperatorCode& code = *source_.model->operator_codes()->Get(stored.code_index());
    if (!IsKnownBuiltin(source_, GetBuiltinCode(source_, code))) return {};  // Compiling rejects it by name.
    node.is_custom = GetBuiltinCode(source_, code) == Builtin::CUSTOM;
    // The versions of other custom operators are defined by whoever provides them.
    if (!node.is_custom || node.op == "odml.update_kv_cache" || OpTable::Builtins().Find(node.op)) {
      TENON_TRY(CheckOperatorVersion(node.op, code.version()));
    }
    TENON_TRY(CheckKnownFields(stored));
    TENON_ASSIGN(OperatorOptions options,
                 node.is_custom ? ReadCustomOptions(source_, stored) : ReadBuiltinOptions(node.op, stored));
    node.attributes = std::move(options.attributes);
    for (const int64_t index : options.subgraphs) {
      TENON_ASSIGN(node.bodies.emplace_back(), GetOrReadSubgraph(index));
      // A cached subgraph does not extend `callers_`, so its nesting depth is checked through `heights_`.
      size_t& height = heights_[callers_.back()];
      height = std::max(height, heights_[index] + 1);
      TENON_TRY(CheckDepth(height));
    }
    return {};
  }

  Result<Signature> ReadSignature(const schema::Signature& stored) {
    TENON_ASSIGN(const std::shared_ptr<const Graph> graph, GetOrReadSubgraph(stored.subgraph()));
    Signature signature = {.key = ReadText(stored.key()), .subgraph = static_cast<int>(stored.subgraph())};
    for (const auto& [stored_ports, ports] :
         {std::pair{stored.inputs(), &signature.inputs}, std::pair{stored.outputs(), &signature.outputs}}) {
      for (const schema::Port* port : ReadTables(stored_ports)) {
        if (port->tensor() >= graph->tensors.size())
          return MakeInvalidModelError("tensor index {} is out of range; the tensor count is {}", port->tensor(),
                                       graph->tensors.size());
        ports->push_back({ReadText(port->name()), static_cast<TensorId>(port->tensor())});
      }
    }
    return signature;
  }

  const VerifiedFlatBuffer& source_;
  std::vector<const schema::Subgraph*> stored_;
  std::vector<std::shared_ptr<const Graph>> graphs_;
  std::vector<size_t> heights_;  // The nesting depth below each subgraph.
  std::vector<std::string> operator_names_;
  std::vector<int64_t> callers_;
  BlockwiseQuantizations blockwise_quantizations_;
};

// Tables may be shared and weights sparse, so a small file could otherwise use any amount of memory.
template <class Load>
Result<ModelFile> LoadWithinBudget(size_t stored_bytes, const Load& load) {
  // A generous bound: sparse weights expand the most in real files, and stay far below it.
  const size_t max_bytes = 64 * stored_bytes + (size_t{256} << 20);
  const MemoryBudget budget(max_bytes);
  const MemoryBudget::Scope budget_scope(budget);
  Result<ModelFile> file = load();
  if (!budget.was_exceeded()) return file;
  return MakeError(ErrorCode::kLimitExceeded,
                   "the model's {} bytes would expand to over {} bytes. Export the model with dense weights.",
                   stored_bytes, max_bytes);
}

Result<VerifiedFlatBuffer> OpenFlatBuffer(SharedBytes bytes, const ExternalWeightSources& weight_sources) {
  TENON_ASSIGN(VerifiedFlatBuffer source, VerifiedFlatBuffer::Verify(std::move(bytes)));
  TENON_ASSIGN(source.external_weights, MapExternalWeights(*source.model, weight_sources));
  return source;
}

}  // namespace

Result<ModelFile> LoadModel(SharedBytes bytes, const std::filesystem::path& model_directory) {
  if (IsLiteRtLmFile(bytes)) {
    const auto load_section = [&](const SharedBytes& model, const SharedBytes& weights) -> Result<ModelFile> {
      TENON_ASSIGN(const VerifiedFlatBuffer source, OpenFlatBuffer(model, {model_directory, weights}));
      return Loader(source).Load();
    };
    return LoadWithinBudget(bytes.size(), [&] { return LoadLiteRtLm(bytes, load_section); });
  }
  TENON_ASSIGN(const VerifiedFlatBuffer source, OpenFlatBuffer(std::move(bytes), {.directory = model_directory}));
  size_t stored_bytes = source.bytes.size();
  for (const SharedBytes& external_file : source.external_weights.files) stored_bytes += external_file.size();
  return LoadWithinBudget(stored_bytes, [&] { return Loader(source).Load(); });
}

}  // namespace tenon
