#include "core/session/compilation.h"

#include "core/base/text.h"
#include "core/options/check_options.h"

namespace tenon {
namespace {

// Strings and variants have no fixed size, so no buffer can hold them.
Status CheckInterfaceTypes(std::span<const TensorInfo> tensors, std::string_view side) {
  for (const TensorInfo& tensor : tensors) {
    if (BitsOf(tensor.type) > 0) continue;
    return MakeUnsupportedError(
        "{} {} has the type {}, which Tenon cannot run. Handle it in the app, and export the model without it.", side,
        QuoteText(tensor.name), NameOf(tensor.type));
  }
  return {};
}

}  // namespace

Result<std::shared_ptr<const Compilation>> Compilation::Create(std::shared_ptr<const ModelFile> file,
                                                               const Options& options) {
  constexpr int kMaxThreads = 1024;
  if (options.threads < 0 || options.threads > kMaxThreads) {
    return MakeInvalidInputError("threads is {}, but must be from 1 to {}, or 0 for one for each CPU", options.threads,
                                 kMaxThreads);
  }
  TENON_TRY(CheckExcludedNodes(options, *file));
  auto compilation = std::make_shared<Compilation>();
  compilation->file = std::move(file);
  compilation->operators = MakeOpTable(options.custom_operators);
  TENON_ASSIGN(std::vector<Candidate> candidates, SelectAccelerators(options, compilation->operators));
  ReportUnknownOperators(options, compilation->operators);
  TENON_ASSIGN(compilation->prepared_graph, PreparedGraph::Create(*compilation->file, options, compilation->operators));
  compilation->interface = compilation->prepared_graph.Describe({});
  const Placer& placer = compilation->placer.emplace(std::move(candidates), options);
  TENON_ASSIGN(compilation->plan, placer.Place(compilation->prepared_graph.graph));
  // After placement, whose error for an operator on strings is more specific.
  TENON_TRY(CheckInterfaceTypes(compilation->interface.inputs, "input"));
  TENON_TRY(CheckInterfaceTypes(compilation->interface.outputs, "output"));
  return compilation;
}

}  // namespace tenon
