#include "tools/cli/bench/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "tools/cli/text/json.h"
#include "tools/cli/text/plan_text.h"
#include "tools/cli/text/table.h"

namespace tenon::cli {
namespace {

constexpr std::pair<const char*, double> kPercentiles[] = {{"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}};

// The time that one partition or operator takes in a call.
struct TimeBreakdownEntry {
  std::string accelerator;
  std::string operators;
  size_t nodes = 0;
  double milliseconds = 0;
};

std::vector<TimeBreakdownEntry> BreakDownByPartition(const Measurement& measurement) {
  std::vector<TimeBreakdownEntry> entries;
  entries.reserve(measurement.plan.partitions.size());
  for (const PlanInfo::Partition& partition : measurement.plan.partitions) {
    entries.push_back({partition.accelerator, SummarizeOperators(partition.nodes), partition.nodes.size(),
                       ComputeMeanMilliseconds(partition, measurement)});
  }
  return entries;
}

std::vector<TimeBreakdownEntry> BreakDownByOperator(const Measurement& by_node) {
  std::vector<TimeBreakdownEntry> entries;
  for (const TimeBreakdownEntry& part : BreakDownByPartition(by_node)) {
    auto same = std::ranges::find_if(entries, [&](const TimeBreakdownEntry& entry) {
      return entry.accelerator == part.accelerator && entry.operators == part.operators;
    });
    if (same == entries.end()) same = entries.insert(same, {part.accelerator, part.operators});
    same->nodes += part.nodes;
    same->milliseconds += part.milliseconds;
  }
  return entries;
}

double ComputeMean(const std::vector<double>& times) { return std::reduce(times.begin(), times.end()) / times.size(); }

std::string FormatTime(double milliseconds) { return fmt::format("{:9.3f} ms", milliseconds); }

void PrintTimeBreakdown(std::vector<TimeBreakdownEntry> entries, const std::string& heading) {
  constexpr size_t kMaxRows = 15;
  std::ranges::sort(entries, std::greater(), &TimeBreakdownEntry::milliseconds);
  Table table;
  for (const TimeBreakdownEntry& entry : std::span(entries).first(std::min(entries.size(), kMaxRows))) {
    table.Add({FormatTime(entry.milliseconds), entry.accelerator, FormatCount(entry.nodes, "node"), entry.operators});
  }
  if (entries.size() > kMaxRows) table.Add({fmt::format("and {} more", entries.size() - kMaxRows)});
  table.Print(heading);
}

Json EncodeTimeBreakdown(const std::vector<TimeBreakdownEntry>& entries) {
  Json list = Json::array();
  for (const TimeBreakdownEntry& entry : entries) {
    list.push_back({{"accelerator", entry.accelerator},
                    {"operators", entry.operators},
                    {"nodes", entry.nodes},
                    {"ms", entry.milliseconds}});
  }
  return list;
}

Json EncodeSeries(const std::vector<double>& times) {
  if (times.empty()) return {};
  Json json = {{"calls", times.size()}, {"mean_ms", ComputeMean(times)}};
  for (const auto& [name, fraction] : kPercentiles)
    json[fmt::format("{}_ms", name)] = ComputePercentile(times, fraction);
  return json;
}

void AddTrack(Json& events, const Measurement& measurement, const std::string& name) {
  const auto microseconds = [](Clock::duration time) {
    return std::chrono::duration<double, std::micro>(time).count();
  };
  const size_t track = events.size() + 1;
  events.push_back({{"ph", "M"}, {"name", "process_name"}, {"pid", track}, {"args", {{"name", name}}}});
  for (const PlanInfo::Partition& partition : measurement.plan.partitions) {
    const std::string operators = SummarizeOperators(partition.nodes);
    for (const auto& [begin, end] : partition.timings) {
      events.push_back({{"ph", "X"},
                        {"name", operators},
                        {"cat", partition.accelerator},
                        {"pid", track},
                        {"tid", track},
                        {"ts", microseconds(begin.time_since_epoch())},
                        {"dur", microseconds(end - begin)}});
    }
  }
}

}  // namespace

void PrintBenchText(std::span<const BenchmarkResult> benchmark_results) {
  Table table;
  const auto add_row = [&](std::string label, const std::function<std::string(const BenchmarkResult&)>& cell) {
    std::vector<std::string> row = {std::move(label)};
    for (const BenchmarkResult& result : benchmark_results) row.push_back(fmt::format("{:>12}", cell(result)));
    table.Add(std::move(row));
  };
  add_row("", [](const BenchmarkResult& c) { return c.name; });
  add_row("load and compile", [](const BenchmarkResult& c) { return FormatTime(c.whole.compile); });
  add_row("first result", [](const BenchmarkResult& c) { return FormatTime(c.whole.first); });
  for (const auto& series : {std::pair("steady", &Measurement::steady), {"varying", &Measurement::varying}}) {
    if ((benchmark_results.front().whole.*series.second).empty()) continue;
    add_row(fmt::format("{} mean", series.first),
            [&](const BenchmarkResult& c) { return FormatTime(ComputeMean(c.whole.*series.second)); });
    for (const auto& percentile : kPercentiles) {
      add_row(fmt::format("{} {}", series.first, percentile.first), [&](const BenchmarkResult& c) {
        return FormatTime(ComputePercentile(c.whole.*series.second, percentile.second));
      });
    }
  }
  add_row("peak memory", [](const BenchmarkResult& c) { return fmt::format("{:.1f} MB", c.whole.peak_bytes / 1e6); });
  table.Print("Latency and memory");

  for (const BenchmarkResult& result : benchmark_results) {
    PrintTimeBreakdown(BreakDownByPartition(result.whole), "Partitions with " + result.name);
    if (result.by_node)
      PrintTimeBreakdown(BreakDownByOperator(*result.by_node), "Operators, each run alone, with " + result.name);
  }
}

void PrintBenchJson(std::span<const BenchmarkResult> benchmark_results) {
  Json results = Json::array();
  for (const auto& [name, whole, by_node] : benchmark_results) {
    results.push_back({{"accelerators", name},
                       {"compile_ms", whole.compile},
                       {"first_ms", whole.first},
                       {"steady", EncodeSeries(whole.steady)},
                       {"varying", EncodeSeries(whole.varying)},
                       {"peak_bytes", whole.peak_bytes},
                       {"partitions", EncodeTimeBreakdown(BreakDownByPartition(whole))},
                       {"operators", by_node ? EncodeTimeBreakdown(BreakDownByOperator(*by_node)) : Json()}});
  }
  fmt::print("{}\n", SerializeJson({{"results", results}}));
}

std::string FormatTrace(std::span<const BenchmarkResult> benchmark_results) {
  Json events = Json::array();
  for (const auto& [name, whole, by_node] : benchmark_results) {
    AddTrack(events, whole, name);
    if (by_node) AddTrack(events, *by_node, name + ", each node alone");
  }
  return SerializeJson({{"format", "tenon-trace"}, {"traceEvents", events}});
}

}  // namespace tenon::cli
