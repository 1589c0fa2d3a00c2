// tenon tune: measures placements, and saves the best as a profile.
#include "core/base/errors.h"
#include "core/base/text.h"
#include "tenon/json.h"
#include "tools/cli/commands/input_arguments.h"
#include "tools/cli/text/table.h"

namespace tenon::cli {
namespace {

struct TuneArguments {
  ModelArguments model;
  InputArguments inputs;
  std::string output;
  uint64_t milliseconds = 1000;
};

void PrintTuning(const Tuning& tuning, const std::string& output) {
  Table table;
  for (const Tuning::Candidate& candidate : tuning.candidates) {
    table.Add({Join(candidate.accelerators, ","),
               candidate.milliseconds ? fmt::format("{:9.3f} ms", *candidate.milliseconds) : "", candidate.verdict});
  }
  table.Print("Candidates");
  fmt::print("Saved. To use it, pass --profile {}\n", QuoteText(output));
}

Result<std::vector<Sample>> ReadSamples(const TuneArguments& arguments) {
  TENON_ASSIGN(const Session session, arguments.model.CreateReferenceSession());
  TENON_ASSIGN(Inputs inputs, arguments.inputs.Read(arguments.model, session));
  return std::move(inputs.samples);
}

Status RunTuning(const TuneArguments& arguments) {
  TuneOptions tune = {.output = arguments.output.empty() ? arguments.model.path + ".profile" : arguments.output,
                      .time_per_candidate = std::chrono::milliseconds(arguments.milliseconds),
                      .seed = arguments.inputs.seed};
  TENON_ASSIGN(tune.samples, ReadSamples(arguments));
  TENON_ASSIGN(const Model model, Model::Open(arguments.model.path));
  TENON_ASSIGN(const Tuning tuning, Tune(model, arguments.model.options, tune));
  if (arguments.model.json) {
    fmt::print("{}\n", ToJson(tuning));
  } else {
    PrintTuning(tuning, tune.output);
  }
  return {};
}

}  // namespace

Action DeclareTuneCommand(Arguments arguments) {
  const auto tune = std::make_shared<TuneArguments>();
  tune->model.Declare(arguments);
  tune->model.DeclareCompileOptions(arguments);
  tune->inputs.Declare(arguments);
  arguments.AddValue("--output", "FILE", "Where to save the profile; the default is MODEL.profile", tune->output);
  arguments.AddValue("--time-ms", "N", "How long to time each candidate; the default is 1000", tune->milliseconds);
  return [tune] { return RunTuning(*tune); };
}

}  // namespace tenon::cli
