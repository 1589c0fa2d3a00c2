// tenon run: one run, its outputs, and where the nodes actually ran.
#include <ranges>

#include "core/base/errors.h"
#include "tenon/benchmark_input.h"
#include "tenon/json.h"
#include "tools/cli/commands/input_arguments.h"
#include "tools/cli/files/output_directory.h"
#include "tools/cli/text/json.h"
#include "tools/cli/text/plan_text.h"
#include "tools/cli/text/table.h"
#include "tools/cli/text/tensors.h"

namespace tenon::cli {
namespace {

struct RunArguments {
  ModelArguments model;
  InputArguments inputs;
  std::string output_dir;
};

void PrintTensors(const char* heading, const std::vector<TensorInfo>& tensors, const std::vector<std::string>& notes) {
  Table table;
  for (const auto& [tensor, note] : std::views::zip(tensors, notes)) table.Add(MakeTensorRow(tensor, note));
  table.Print(heading);
}

void AddNotes(Json& tensors, const char* key, const std::vector<std::string>& notes) {
  for (size_t i = 0; i < notes.size(); ++i) tensors[i][key] = notes[i].empty() ? Json() : Json(notes[i]);
}

Status Run(const RunArguments& arguments) {
  TENON_ASSIGN(Session session, arguments.model.CreateSession());
  TENON_ASSIGN(const Inputs inputs, arguments.inputs.Read(arguments.model, session));
  if (inputs.samples.size() > 1)
    return MakeInvalidInputError("--input or --shape names an input twice; only bench and tune take a series");
  TENON_ASSIGN(const BenchmarkInput benchmark_input,
               BenchmarkInput::Create(session, inputs.samples.front(), arguments.inputs.seed));
  TENON_TRY(benchmark_input.Run(session));

  const Interface interface = session.Describe();
  std::vector<std::string> files(interface.outputs.size());
  if (!arguments.output_dir.empty()) {
    TENON_ASSIGN(files, WriteOutputs(session, arguments.output_dir, inputs.paths));
  }
  if (arguments.model.json) {
    Json json = Json::parse(ToJson(interface));
    json.update(Json::parse(ToJson(session.Plan())));
    AddNotes(json["inputs"], "source", inputs.sources);
    AddNotes(json["outputs"], "file", files);
    fmt::print("{}\n", SerializeJson(json));
  } else {
    PrintTensors("Inputs", interface.inputs, inputs.sources);
    PrintTensors("Outputs", interface.outputs, files);
    PrintPlacement(session.Plan(), "Ran on");
  }
  return {};
}

}  // namespace

Action DeclareRunCommand(Arguments arguments) {
  const auto run = std::make_shared<RunArguments>();
  run->model.Declare(arguments);
  run->model.DeclareCompileOptions(arguments);
  run->inputs.Declare(arguments);
  arguments.AddValue("--output-dir", "DIR", "Write each output there, as .npy", run->output_dir);
  return [run] { return Run(*run); };
}

}  // namespace tenon::cli
