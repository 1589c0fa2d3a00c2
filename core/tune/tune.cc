#include "tenon/tune.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/session/catch_exceptions.h"
#include "core/tune/output_check.h"
#include "core/tune/profile.h"

namespace tenon {
namespace {

using Accelerators = std::vector<std::string>;

// A candidate this many times slower than the best is not timed further.
constexpr double kEliminationRatio = 3;
constexpr size_t kMinRounds = 7;
constexpr size_t kMaxRounds = 10'000;

Accelerators ListCandidateDevices(const Options& options) {
  Accelerators devices = options.accelerators;
  if (devices.empty() || std::ranges::contains(devices, "auto")) {
    for (const PluginInfo& plugin : ListPlugins()) {
      for (const PluginInfo::Device& device : plugin.devices) {
        const bool is_new = !std::ranges::contains(devices, device.accelerator);
        if (is_new && device.kind != "simulated") devices.push_back(device.accelerator);
      }
    }
  }
  std::erase_if(devices, [](const std::string& name) { return name == "auto" || name == "reference"; });
  return devices;
}

// Equal for two lists of accelerators that give the same placement.
std::string SerializePlacement(const PlanInfo& plan) {
  std::string text;
  for (const PlanInfo::Partition& partition : plan.partitions) {
    text += " " + partition.accelerator;
    for (const PlanInfo::Node& node : partition.nodes)
      text += fmt::format(",{}", node.outputs.empty() ? -1 : node.outputs[0]);
  }
  return text;
}

// The median and the minimum must be lower by a margin, and the interquartile ranges must not overlap.
bool IsClearlyFaster(const std::vector<double>& rounds, const std::vector<double>& others) {
  constexpr double kMargin = 0.97;
  return ComputePercentile(rounds, 0.5) < kMargin * ComputePercentile(others, 0.5) &&
         ComputePercentile(rounds, 0) < kMargin * ComputePercentile(others, 0) &&
         ComputePercentile(rounds, 0.75) < ComputePercentile(others, 0.25);
}

class Tuner {
 public:
  Tuner(const Model& model, Options options) : model_(model), options_(std::move(options)) { options_.profile.clear(); }

  Result<Tuning> Run(const TuneOptions& tune) {
    TENON_ASSIGN(Session reference, CreateSessionOn({"reference"}, options_));
    TENON_ASSIGN(benchmark_inputs_, BenchmarkInput::CreateAll(reference, tune.samples, tune.seed));
    TENON_ASSIGN(check_, OutputCheck::Create(model_.file(), options_.precision, reference, benchmark_inputs_));
    AddCandidates();
    BenchmarkCandidates(tune.time_per_candidate);
    return SelectCandidate();
  }

 private:
  struct Entry {
    Accelerators accelerators;
    std::string placement;
    std::optional<Session> session;  // Absent once the candidate is eliminated.
    std::vector<double> rounds;      // The mean call time of each round, in milliseconds.
    std::string verdict;             // Why it was eliminated.

    double ComputeMedian() const { return ComputePercentile(rounds, 0.5); }
    void Eliminate(std::string reason) {
      session.reset();
      verdict = std::move(reason);
    }
  };

  Result<Session> CreateSessionOn(const Accelerators& accelerators, Options options) const {
    options.accelerators = accelerators;
    TENON_ASSIGN(const CompiledModel compiled, model_.Compile(options));
    return compiled.CreateSession();
  }

  void AddCandidates() {
    AddCandidate({"auto"});
    const Accelerators devices = ListCandidateDevices(options_);
    for (const std::string& device : devices) AddCandidate({device});
    for (const std::string& first : devices) {
      for (const std::string& second : devices) {
        if (first != second) AddCandidate({first, second});
      }
    }
    AddCandidate({"reference"});
  }

  void AddCandidate(const Accelerators& accelerators) {
    Entry& entry = entries_.emplace_back(Entry{accelerators});
    if (const Status status = ValidateCandidate(entry); !status.ok())
      entry.Eliminate("rejected: " + status.error().message);
    EliminateSlowCandidates();
  }

  Status ValidateCandidate(Entry& entry) {
    TENON_ASSIGN(entry.session, CreateSessionOn(entry.accelerators, options_));
    entry.placement = SerializePlacement(entry.session->Plan());
    const auto duplicate = std::ranges::find(entries_, entry.placement, &Entry::placement);
    if (&*duplicate != &entry && !entry.placement.empty()) {
      entry.Eliminate("the same placement as " + Join(duplicate->accelerators, ","));
      return {};
    }
    TENON_TRY(check_.Check(*entry.session));
    // Two rounds, so that one outlier does not eliminate the candidate.
    TENON_TRY(TimeRound(entry));
    return TimeRound(entry);
  }

  Status TimeRound(Entry& entry) const {
    double total = 0;
    for (const BenchmarkInput& benchmark_input : benchmark_inputs_) {
      TENON_ASSIGN(const double milliseconds, benchmark_input.TimeRun(*entry.session));
      total += milliseconds;
    }
    entry.rounds.push_back(total / static_cast<double>(benchmark_inputs_.size()));
    return {};
  }

  void EliminateSlowCandidates() {
    const Entry* fastest = FindFastestCandidate();
    // "auto" stays, as the baseline.
    for (Entry& entry : std::span(entries_).subspan(1)) {
      if (entry.session && std::ranges::min(entry.rounds) > kEliminationRatio * fastest->ComputeMedian())
        entry.Eliminate("much slower");
    }
  }

  // Rounds are interleaved, so that a change in the machine's load affects all candidates equally.
  void BenchmarkCandidates(std::chrono::milliseconds time_per_candidate) {
    const auto active_count =
        std::ranges::count_if(entries_, [](const Entry& entry) { return entry.session.has_value(); });
    const auto end = std::chrono::steady_clock::now() + time_per_candidate * active_count;
    for (size_t round = 0; round < kMaxRounds; ++round) {
      if (round >= kMinRounds && std::chrono::steady_clock::now() >= end) break;
      for (Entry& entry : entries_) {
        if (!entry.session) continue;
        if (const Status timed = TimeRound(entry); !timed.ok()) entry.Eliminate("rejected: " + timed.error().message);
      }
    }
  }

  // Null if all are eliminated.
  Entry* FindFastestCandidate() {
    Entry* fastest = nullptr;
    for (Entry& entry : entries_) {
      if (entry.session && (fastest == nullptr || entry.ComputeMedian() < fastest->ComputeMedian())) fastest = &entry;
    }
    return fastest;
  }

  Result<Tuning> SelectCandidate() {
    Entry& baseline = entries_.front();
    Entry* selected = FindFastestCandidate();
    if (selected == nullptr) return MakeUnsupportedError("no candidate ran; auto was {}", baseline.verdict);
    if (baseline.session && !IsClearlyFaster(selected->rounds, baseline.rounds)) selected = &baseline;
    selected->verdict = "chosen";

    Tuning tuning = {.chosen = static_cast<size_t>(selected - entries_.data())};
    for (Entry& entry : entries_) {
      if (entry.verdict.empty())
        entry.verdict = entry.ComputeMedian() < selected->ComputeMedian() ? "not faster beyond noise" : "slower";
      const auto median = entry.rounds.empty() ? std::nullopt : std::optional(entry.ComputeMedian());
      tuning.candidates.push_back({entry.accelerators, median, entry.verdict});
    }
    return tuning;
  }

  const Model& model_;
  Options options_;
  std::vector<BenchmarkInput> benchmark_inputs_;
  OutputCheck check_;
  std::vector<Entry> entries_;
};

}  // namespace

Result<Tuning> Tune(const Model& model, const Options& options, const TuneOptions& tune) {
  return CatchExceptions([&]() -> Result<Tuning> {
    TENON_TRY(CheckProfilePath(tune.output));
    TENON_ASSIGN(Tuning tuning, Tuner(model, options).Run(tune));
    Options tuned = options;
    tuned.accelerators = tuning.candidates[tuning.chosen].accelerators;
    if (!tune.output.empty()) TENON_TRY(SaveProfile(tune.output, model.file(), tuned));
    return tuning;
  });
}

}  // namespace tenon
