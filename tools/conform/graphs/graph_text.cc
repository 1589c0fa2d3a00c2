#include "tools/conform/graphs/graph_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cctype>

#include "core/ops/op_table.h"

namespace tenon::conform {
namespace {

struct Variant {
  std::string name;
  std::string graph_text;
  bool is_first_variant = true;
  int choices_made = 0;  // Other than of the operator.
};

// Returns one variant per alternative of the first "{a|b}" in the graph text, or none if there is no such choice.
std::vector<Variant> ExpandFirstChoice(const Variant& variant) {
  const std::string_view text = variant.graph_text;
  const size_t open = text.find('{');
  if (open == std::string_view::npos) return {};
  const size_t close = text.find('}');
  std::vector<Variant> variants;
  for (std::string_view choice : Split(text.substr(open + 1, close - open - 1), '|')) {
    std::string_view label = choice;
    if (const size_t end = choice.find_first_of(":[( "); end != std::string_view::npos && choice[end] == ':') {
      label = choice.substr(0, end);
      choice.remove_prefix(end + 1);
    }
    Variant& chosen = variants.emplace_back(variant);
    chosen.graph_text.replace(open, close + 1 - open, choice);
    if (open == 0) continue;
    chosen.name += fmt::format(".{}", label);
    chosen.is_first_variant &= variants.size() == 1;
    boost::replace_all(chosen.graph_text, fmt::format("${}", ++chosen.choices_made), choice);
  }
  return variants;
}

void ExpandChoices(const Variant& variant, std::vector<Variant>& variants) {
  const std::vector<Variant> choices = ExpandFirstChoice(variant);
  if (choices.empty()) variants.push_back(variant);
  for (const Variant& choice : choices) ExpandChoices(choice, variants);
}

std::vector<std::string_view> ListOperators(std::string_view graph_text) {
  std::vector<std::string_view> operators;
  for (const std::string_view statement : Split(graph_text, ';')) operators.push_back(Split(statement, ' ')[0]);
  return operators;
}

// Concatenates the contents of all brackets that open with a character of `brackets`.
std::string ConcatenateBracketedTerms(std::string_view graph_text, std::string_view brackets) {
  std::string terms;
  for (size_t open = 0; (open = graph_text.find_first_of(brackets, open + 1)) != std::string_view::npos;) {
    terms += graph_text.substr(open, graph_text.find_first_of("])", open) - open);
  }
  return terms;
}

bool CanUseEncoding(const Encoding& encoding, const Row& row, std::string_view graph_text) {
  const std::vector<std::string_view> named = Split(row.encodings, ' ');
  if (std::ranges::contains(named, encoding.name)) return true;
  const bool is_float = encoding.name == "float32" || encoding.name == "float16";
  const bool is_named_as_float = is_float && std::ranges::contains(named, "float");
  if (!named.empty() && !is_named_as_float) return false;
  // Blocks must divide the rows of weights, so only rows that ask for them get them.
  if (encoding.weight_scales == Scales::kPerBlock) return false;
  if (encoding.needs_weights() && !graph_text.contains(" w[")) return false;
  return std::ranges::all_of(ListOperators(graph_text), [&](std::string_view op) {
    const OpDef* def = OpTable::Builtins().Find(op);
    return def == nullptr || def->types.Contains(encoding.data.set());
  });
}

}  // namespace

int64_t SymbolValues::Evaluate(std::string_view term) const {
  const size_t at = term.find_first_of("nhwNHW");
  const auto number = [](std::string_view digits) { return std::stoll(std::string(digits)); };
  if (at == std::string_view::npos) return number(term);
  const int64_t value = ones.contains(term[at]) ? 1 : this->*GetMemberPointer(term[at]);
  return (at > 0 ? number(term.substr(0, at)) : 1) * value + (at + 1 < term.size() ? number(term.substr(at + 1)) : 0);
}

int64_t SymbolValues::* SymbolValues::GetMemberPointer(char symbol) {
  const int letter = std::tolower(symbol);
  return letter == 'n' ? &SymbolValues::n : (letter == 'h' ? &SymbolValues::h : &SymbolValues::w);
}

SymbolValues MakeRandomSize(Random& random) {
  const auto draw_up_to = [&](size_t max_value) { return static_cast<int64_t>(1 + random.NextBelow(max_value)); };
  return {draw_up_to(3), draw_up_to(12), draw_up_to(19)};
}

std::string ListSymbols(std::string_view graph_text) {
  const std::string terms = ConcatenateBracketedTerms(graph_text, "[(");
  std::string symbols;
  for (const char* forms : {"nN", "hH", "wW"}) {
    if (terms.find_first_of(forms) != std::string_view::npos) symbols += forms[0];
  }
  return symbols;
}

bool CanBroadcast(std::string_view graph_text) {
  return ConcatenateBracketedTerms(graph_text, "[").find_first_of("NHW") != std::string_view::npos;
}

bool HasDynamicShapeOperand(std::string_view graph_text) {
  return ConcatenateBracketedTerms(graph_text, "(").find_first_of("nhw") != std::string_view::npos;
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    if (end > start) parts.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

bool IsCompositeName(std::string_view op) { return op.contains('.') && !OpTable::Builtins().Find(op); }

std::string ResolveChoicesRandomly(std::string_view graph_text, Random& random) {
  Variant variant = {.graph_text = std::string(graph_text)};
  for (auto choices = ExpandFirstChoice(variant); !choices.empty(); choices = ExpandFirstChoice(variant)) {
    variant = choices[random.NextBelow(choices.size())];
  }
  return variant.graph_text;
}

std::vector<Case> ExpandRows(std::span<const Row> rows) {
  std::vector<Case> cases;
  for (const Row& row : rows) {
    std::vector<Variant> variants;
    ExpandChoices({std::string(row.name), std::string(row.graph_text)}, variants);
    for (const Variant& variant : variants) {
      const std::vector<std::string_view> operators = ListOperators(variant.graph_text);
      const auto composite = std::ranges::find_if(operators, IsCompositeName);
      const std::string op(composite == operators.end() ? operators.front() : *composite);
      for (const Encoding& encoding : GetEncodings()) {
        if (!CanUseEncoding(encoding, row, variant.graph_text)) continue;
        cases.push_back({op, variant.name, variant.graph_text, &encoding, variant.is_first_variant && !row.is_extreme,
                         row.is_extreme});
      }
    }
  }
  return cases;
}

}  // namespace tenon::conform
