#include "tools/cli/commands/model_arguments.h"

#include "core/base/errors.h"
#include "core/base/text.h"
#include "tenon/option_table.h"
#include "tools/cli/text/table.h"
#include "tools/cli/text/tensors.h"

namespace tenon::cli {
namespace {

void DeclareTable(Arguments arguments, std::span<const NamedOption> table, Options& options) {
  for (const NamedOption& row : table) {
    arguments.AddRepeatable(fmt::format("--{}", row.name), row.value_syntax != nullptr ? row.value_syntax : "",
                            row.help, [&](std::string_view text) { return row.set(options, text); });
  }
}

}  // namespace

Result<std::string> ShapeArgument::GetInputName(std::span<const TensorInfo> inputs) const {
  if (name) return *name;
  if (inputs.size() == 1) return inputs.front().name;
  return MakeInvalidInputError("--shape {0} does not name an input; use --shape NAME={0}. The inputs are: {1}.",
                               FormatShape(shape), JoinNames(inputs));
}

void ModelArguments::Declare(Arguments arguments) {
  arguments.AddPositional("MODEL", "A .tflite, .circle or .litertlm file", path);
  arguments.AddRepeatable("--shape", "[NAME=]1x224x224x3", "An input's shape", [this](std::string_view text) -> Status {
    const auto assignment = SplitAssignment(text);
    TENON_ASSIGN(std::vector<int64_t> shape, ParseShape(assignment.ok() ? assignment->second : text));
    shapes.push_back({.shape = std::move(shape)});
    if (assignment.ok()) shapes.back().name = assignment->first;
    return {};
  });
  arguments.AddSwitch("--json", "Print JSON", json);
  DeclareTable(arguments.WithHeading("Shapes and limits"), GetShapeOptionTable(), options);
}

void ModelArguments::DeclareCompileOptions(const Arguments& arguments) {
  DeclareTable(arguments.WithHeading("Accelerators"), GetCompileOptionTable(), options);
  options.on_event = [](const Event& event) {
    const char* kind = event.kind == Event::Kind::kFallback ? "fallback" : "note";
    fmt::print(stderr, "tenon: {}: {}\n", kind, EscapeForTerminal(event.message));
  };
}

Result<NamedShapes> ModelArguments::GetSingleShapes(std::span<const TensorInfo> inputs) const {
  NamedShapes single;
  for (const ShapeArgument& argument : shapes) {
    TENON_ASSIGN(const std::string name, argument.GetInputName(inputs));
    if (!single.emplace(name, argument.shape).second) {
      return MakeInvalidInputError("{} has several shapes; only bench and tune take a series", QuoteText(name));
    }
  }
  return single;
}

Result<Session> ModelArguments::CreateSession() const {
  TENON_ASSIGN(const Model model, Model::Open(path));
  TENON_ASSIGN(const CompiledModel compiled, model.Compile(options));
  return compiled.CreateSession();
}

Result<Session> ModelArguments::CreateReferenceSession() const {
  ModelArguments reference = {.path = path, .options = {ShapeOptions(options)}};
  reference.options.accelerators = {"reference"};
  Result<Session> session = reference.CreateSession();
  return session.ok() ? std::move(session) : CreateSession();
}

}  // namespace tenon::cli
