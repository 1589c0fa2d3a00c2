#include "tenon/option_table.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>

#include "core/base/errors.h"
#include "core/base/text.h"
#include "core/shape/declaration.h"

namespace tenon {
namespace {

constexpr std::array<std::string_view, 3> kPrecisionNames = {"exact", "default", "reduced"};

Status ParseValue(std::string_view text, std::string& value) {
  value = text;
  return {};
}

Status ParseValue(std::string_view text, bool& value) {
  if (text != "true" && text != "false")
    return MakeInvalidInputError("expected true or false, not {}", QuoteText(text));
  value = text == "true";
  return {};
}

template <std::integral Number>
Status ParseValue(std::string_view text, Number& value) {
  Number parsed = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), parsed);
  if (error != std::errc() || end != text.data() + text.size() || std::cmp_less(parsed, 0)) {
    return MakeInvalidInputError("{} is not a whole number from 0 to {}", QuoteText(text),
                                 std::numeric_limits<Number>::max());
  }
  value = parsed;
  return {};
}

Status ParseValue(std::string_view text, Precision& value) {
  TENON_ASSIGN(value, ParsePrecision(text));
  return {};
}

Status ParseValue(std::string_view text, std::chrono::milliseconds& value) {
  int count = 0;
  TENON_TRY(ParseValue(text, count));
  value = std::chrono::milliseconds(count);
  return {};
}

template <class Item>
Status ParseValue(std::string_view text, std::vector<Item>& items) {
  while (!text.empty()) {
    const size_t end = std::min(text.find(','), text.size());
    Item item{};
    TENON_TRY(ParseValue(text.substr(0, end), item));
    items.push_back(std::move(item));
    text.remove_prefix(std::min(text.find_first_not_of(", ", end), text.size()));
  }
  return {};
}

template <auto Field>
Status SetField(Options& options, std::string_view text) {
  return ParseValue(text, options.*Field);
}

template <auto Field>
Status SetLimit(Options& options, std::string_view text) {
  return ParseValue(text, options.limits.*Field);
}

Status AddDeclaration(Options& options, std::string_view text) {
  TENON_ASSIGN(const auto assignment, SplitAssignment(text));
  TENON_TRY(ParseDeclaration(assignment.second));
  options.declarations[assignment.first] = assignment.second;
  return {};
}

Status SetPluginOption(Options& options, std::string_view text) {
  const size_t dot = text.find('.');
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos || dot > equals)
    return MakeInvalidInputError("expected PLUGIN.KEY=VALUE, not {}", QuoteText(text));
  const std::string key(text.substr(dot + 1, equals - dot - 1));
  options.plugin_options[std::string(text.substr(0, dot))][key] = text.substr(equals + 1);
  return {};
}

constexpr NamedOption kShapeOptions[] = {
    {"signature", "KEY", "The signature to use, instead of the main subgraph", SetField<&Options::signature>},
    {"declare", "NAME=[_,h,w,3]", "Which dimensions of an input may vary", AddDeclaration},
    {"batched", nullptr, "Let each first axis of 1 take any batch size", SetField<&Options::batched>},
    {"extra-outputs", "INDEX,...", "Tensors to keep as further outputs", SetField<&Options::extra_outputs>},
    {"max-memory-bytes", "N", "Limit on a graph's tensors", SetLimit<&Limits::memory_bytes>},
    {"max-nodes", "N", "Limit on nodes", SetLimit<&Limits::nodes>},
    {"max-subgraph-depth", "N", "Limit on the nesting of subgraphs", SetLimit<&Limits::subgraph_depth>},
    {"max-expression-size", "N", "A longer dimension becomes a new symbol", SetLimit<&Limits::expression_size>},
    {"max-loop-turns", "N", "Limit on WHILE iterations in one run", SetLimit<&Limits::loop_turns>},
};

constexpr NamedOption kCompileOptions[] = {
    {"accelerators", "A,B", "Names or plugin paths, best first; the default is auto", SetField<&Options::accelerators>},
    {"plugin-option", "PLUGIN.KEY=VALUE", "An option for one plugin", SetPluginOption},
    {"strict", nullptr, "Fail instead of falling back", SetField<&Options::strict>},
    {"exclude-operators", "OP,...", "Keep these operators off every plugin", SetField<&Options::excluded_operators>},
    {"exclude-nodes", "INDEX,...", "Keep these nodes off every plugin", SetField<&Options::excluded_nodes>},
    {"profile", "FILE", "Choose accelerators as `tenon tune` found best", SetField<&Options::profile>},
    {"precision", "exact|default|reduced", "How float operators may round", SetField<&Options::precision>},
    {"threads", "N", "The default, 0, is one for each CPU", SetField<&Options::threads>},
    {"kept-shapes", "N", "Compiled shapes kept for fixed-shape devices", SetField<&Options::kept_shapes>},
    {"compile-in-run", nullptr, "Let fixed-shape devices compile in mid-run", SetField<&Options::compile_in_run>},
    {"cache-dir", "DIR", "Where compiled partitions persist", SetField<&Options::cache_dir>},
    {"cache-bytes", "N", "Limit on the size of the cache", SetField<&Options::cache_bytes>},
    {"isolate", nullptr, "Run plugins in child processes", SetField<&Options::isolate>},
    {"isolation-deadline-ms", "N", "Timeout of one isolated call", SetField<&Options::isolation_deadline>},
    {"split-partitions", nullptr, "Give each node a partition of its own", SetField<&Options::split_partitions>},
};

}  // namespace

std::span<const NamedOption> GetShapeOptionTable() { return kShapeOptions; }
std::span<const NamedOption> GetCompileOptionTable() { return kCompileOptions; }

Status SetOption(Options& options, std::string_view name, std::string_view value) {
  std::vector<std::string> names;
  for (const std::span<const NamedOption> table : {GetShapeOptionTable(), GetCompileOptionTable()}) {
    for (const NamedOption& option : table) {
      if (option.name == name) return option.set(options, value);
      names.emplace_back(option.name);
    }
  }
  return MakeInvalidInputError("there is no option {}. The options are: {}.", QuoteText(name), Join(names));
}

Result<std::pair<std::string, std::string>> SplitAssignment(std::string_view text) {
  for (size_t at = text.size(); at-- > 0;) {
    if (text[at] == '=' && !text.substr(0, at).ends_with('<')) {
      return std::pair(std::string(text.substr(0, at)), std::string(text.substr(at + 1)));
    }
  }
  return MakeInvalidInputError("{} does not start with an input's name and '='", QuoteText(text));
}

Result<std::vector<int64_t>> ParseShape(std::string_view text) {
  TENON_ASSIGN(const Extents extents, ParseExtents(text));
  return std::vector(std::from_range, extents);
}

Result<Precision> ParsePrecision(std::string_view name) {
  const auto* found = std::ranges::find(kPrecisionNames, name);
  if (found != kPrecisionNames.end()) return static_cast<Precision>(found - kPrecisionNames.begin());
  return MakeInvalidInputError("precision must be exact, default or reduced, not {}", QuoteText(name));
}

std::string_view GetPrecisionName(Precision precision) { return kPrecisionNames[std::to_underlying(precision)]; }

}  // namespace tenon
