// tenon bench: latency, memory and where the time goes, for one list of accelerators or several side by side.
#include "core/base/errors.h"
#include "core/base/output_file.h"
#include "core/base/text.h"
#include "tenon/option_table.h"
#include "tools/cli/bench/report.h"
#include "tools/cli/commands/input_arguments.h"

namespace tenon::cli {
namespace {

struct BenchArguments {
  ModelArguments model;
  InputArguments inputs;
  std::vector<std::string> other_accelerator_lists;
  uint64_t milliseconds = 1000;
  bool operators = false;
  std::string trace;
};

Result<std::vector<BenchmarkInput>> MakeBenchmarkInputs(const BenchArguments& arguments) {
  TENON_ASSIGN(Session session, arguments.model.CreateReferenceSession());
  TENON_ASSIGN(const Inputs inputs, arguments.inputs.Read(arguments.model, session));
  return BenchmarkInput::CreateAll(session, inputs.samples, arguments.inputs.seed);
}

Result<BenchmarkResult> RunBenchmark(const BenchArguments& arguments, Options options,
                                     std::span<const BenchmarkInput> benchmark_inputs) {
  const std::chrono::milliseconds duration(arguments.milliseconds);
  BenchmarkResult result = {.name = Join(options.accelerators, ",")};
  if (result.name.empty()) result.name = options.profile.empty() ? "auto" : "profile";
  TENON_ASSIGN(result.whole, Measure(arguments.model.path, options, benchmark_inputs, duration));
  if (arguments.operators) {
    options.split_partitions = true;
    TENON_ASSIGN(result.by_node, Measure(arguments.model.path, options, benchmark_inputs.first(1), duration));
  }
  return result;
}

Status RunBenchCommand(const BenchArguments& arguments) {
  if (!arguments.trace.empty()) TENON_TRY(CheckOutputPath(arguments.trace, "a trace", RecognizePrefix(kTracePrefix)));
  TENON_ASSIGN(const std::vector<BenchmarkInput> benchmark_inputs, MakeBenchmarkInputs(arguments));
  std::vector<BenchmarkResult> benchmark_results;
  TENON_ASSIGN(benchmark_results.emplace_back(), RunBenchmark(arguments, arguments.model.options, benchmark_inputs));
  for (const std::string& accelerator_list : arguments.other_accelerator_lists) {
    Options options = arguments.model.options;
    options.accelerators.clear();
    options.profile.clear();
    TENON_TRY(SetOption(options, "accelerators", accelerator_list));
    TENON_ASSIGN(benchmark_results.emplace_back(), RunBenchmark(arguments, std::move(options), benchmark_inputs));
  }
  (arguments.model.json ? PrintBenchJson : PrintBenchText)(benchmark_results);
  return arguments.trace.empty() ? Status() : WriteOutputFile(arguments.trace, {FormatTrace(benchmark_results)});
}

}  // namespace

Action DeclareBenchCommand(Arguments arguments) {
  const auto bench = std::make_shared<BenchArguments>();
  bench->model.Declare(arguments);
  bench->model.DeclareCompileOptions(arguments);
  bench->inputs.Declare(arguments);
  arguments.AddRepeatable("--versus", "A,B", "Also time this list of accelerators", [bench](std::string_view list) {
    bench->other_accelerator_lists.emplace_back(list);
    return Status();
  });
  arguments.AddValue("--time-ms", "N", "How long each series lasts; the default is 1000", bench->milliseconds);
  arguments.AddSwitch("--operators", "Also time each operator, run alone", bench->operators);
  arguments.AddValue("--trace", "FILE", "Write a trace for Perfetto or Chrome", bench->trace);
  return [bench] { return RunBenchCommand(*bench); };
}

}  // namespace tenon::cli
