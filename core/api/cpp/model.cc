#include "tenon/model.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/load/load.h"
#include "core/session/catch_exceptions.h"
#include "core/session/compilation.h"
#include "core/session/session_state.h"
#include "core/tune/profile.h"

namespace tenon {
namespace {

Result<Model> Load(SharedBytes bytes, const std::filesystem::path& directory, std::string_view what) {
  Result<ModelFile> file = LoadModel(std::move(bytes), directory);
  if (!file.ok()) return AddErrorContext(fmt::format("cannot load {}", what), file.error());
  return Model(std::make_shared<const ModelFile>(*std::move(file)));
}

// The budget for constants that are computed from the model's, such as 2-bit weights expanded to float32.
MemoryBudget MakeConstantBudget(const ModelFile& file, const Limits& limits) {
  size_t for_weights = 64 * file.bytes.size() + (size_t{1} << 20);
  for (const SharedBytes& external_file : file.external_files) for_weights += 64 * external_file.size();
  return MemoryBudget(std::min(limits.memory_bytes, SIZE_MAX - for_weights) + for_weights);
}

Result<Session> MakeSession(std::shared_ptr<const Compilation> compilation, std::shared_ptr<Variables> variables) {
  auto state = std::make_unique<Session::State>(std::move(compilation), std::move(variables));
  if (state->prepared_graph.input_rules.Check(state->shapes).ok()) TENON_TRY(state->Resize(state->shapes));
  return Session(std::move(state));
}

}  // namespace

Result<Model> Model::Open(const std::string& path) {
  return CatchExceptions([&]() -> Result<Model> {
    TENON_ASSIGN(SharedBytes bytes, SharedBytes::MapFile(path));
    return Load(std::move(bytes), (std::filesystem::path(".") / path).parent_path(), QuoteText(path));
  });
}

Result<Model> Model::FromBytes(std::span<const std::byte> bytes) {
  return CatchExceptions([&]() -> Result<Model> {
    TENON_ASSIGN(SharedBytes copy, SharedBytes::CopyFrom(bytes));
    return Load(std::move(copy), {}, "the model");
  });
}

std::vector<std::string> Model::signatures() const {
  std::vector<std::string> keys(file_->signatures.size());
  std::ranges::transform(file_->signatures, keys.begin(), &Signature::key);
  return keys;
}

std::map<std::string, std::span<const std::byte>> Model::metadata() const {
  std::map<std::string, std::span<const std::byte>> entries;
  for (const auto& [name, bytes] : file_->metadata) entries[name] = bytes.span();
  return entries;
}

Result<Interface> Model::Inspect(const ShapeOptions& options, const NamedShapes& shapes) const {
  return CatchExceptions([&]() -> Result<Interface> {
    const MemoryBudget budget = MakeConstantBudget(*file_, options.limits);
    const MemoryBudget::Scope budget_scope(budget);
    const OpTable operators = MakeOpTable(options.custom_operators);
    TENON_ASSIGN(const PreparedGraph prepared_graph, PreparedGraph::Create(*file_, options, operators));
    TENON_ASSIGN(const std::vector<Extents> input_shapes,
                 prepared_graph.MergeShapes(prepared_graph.input_rules.GetFixedShapes(), shapes));
    TENON_TRY(prepared_graph.input_rules.Check(input_shapes, /*partial=*/true));
    if (shapes.empty() || !prepared_graph.input_rules.Check(input_shapes).ok())
      return prepared_graph.Describe(input_shapes);

    ThreadPool single_thread_pool;
    GraphSizes sizes(*prepared_graph.graph, options.limits, single_thread_pool);
    for (size_t i = 0; i < input_shapes.size(); ++i)
      TENON_TRY(sizes.SetShape(prepared_graph.graph->inputs[i], input_shapes[i]));
    TENON_TRY(sizes.Propagate(0));
    return prepared_graph.Describe(sizes, /*has_run=*/false);
  });
}

Result<CompiledModel> Model::Compile(const Options& options) const {
  return CatchExceptions([&]() -> Result<CompiledModel> {
    const MemoryBudget budget = MakeConstantBudget(*file_, options.limits);
    const MemoryBudget::Scope budget_scope(budget);
    TENON_ASSIGN(std::shared_ptr<const Compilation> compilation,
                 Compilation::Create(file_, ApplyProfile(*file_, options)));
    return CompiledModel(std::move(compilation));
  });
}

const Interface& CompiledModel::interface() const { return compilation_->interface; }

Result<Session> CompiledModel::CreateSession() const {
  return CatchExceptions([&] { return MakeSession(compilation_, std::make_shared<Variables>()); });
}

Result<Session> CompiledModel::CreateSession(const Session& other) const {
  if (other.state_->compilation->file != compilation_->file) {
    return MakeInvalidInputError("sessions can share variables only if they come from the same Model");
  }
  return CatchExceptions([&] { return MakeSession(compilation_, other.state_->variables); });
}

Status CompiledModel::Prepare(const NamedShapes& shapes) const {
  TENON_ASSIGN(Session session, CreateSession());
  return session.Resize(shapes);
}

}  // namespace tenon
