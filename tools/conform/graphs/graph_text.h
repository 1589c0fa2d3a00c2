// Graph text: a one-line notation for graphs, described in docs/conformance.md. Rows of graph text expand into cases.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/conform/graphs/encoding.h"

namespace tenon::conform {

// Values of the symbols in graph text. N, H and W equal n, h and w, or 1 if they are listed in `ones`.
struct SymbolValues {
  int64_t n = 1;
  int64_t h = 1;
  int64_t w = 1;
  std::string_view ones;

  // `term` is a number or an expression such as "h", "2*h" or "2*h+1".
  int64_t Evaluate(std::string_view term) const;
  static int64_t SymbolValues::* GetMemberPointer(char symbol);
  bool operator==(const SymbolValues&) const = default;
};

SymbolValues MakeRandomSize(Random& random);

// Returns the subset of "nhw" that the graph's sizes depend on.
std::string ListSymbols(std::string_view graph_text);
// Whether the graph has an extent that can become 1 independently of the others.
bool CanBroadcast(std::string_view graph_text);
// Whether the graph has a shape operand that is known only at resize.
bool HasDynamicShapeOperand(std::string_view graph_text);

// Values of Row::encodings that several tables use.
inline constexpr std::string_view kFloat32Only = "float32";
inline constexpr std::string_view kWeighted = "float32 int8 uint8 per-channel dynamic-per-channel";

struct Row {
  std::string_view name;
  // Expands to every combination of the "{a|b}" choices. An alternative may have a label for ids, as in
  // "{wide:x[9,99]|...}". "$1" repeats the first choice after that of the operator, "$2" the second, and so on.
  std::string_view graph_text;
  // Names of encodings, or "float". Empty means all that the operators take.
  std::string_view encodings;
  bool is_extreme = false;  // Has extreme values or sizes, which would make other checks insensitive or slow.
};

struct Case {
  std::string op;       // Or the name of the composite, or of the chain.
  std::string variant;  // The row's name, and the choices made.
  std::string graph_text;
  const Encoding* encoding;
  bool is_first_variant = false;  // Takes the first alternative of every choice, other than that of the operator.
  bool is_extreme = false;
};

std::vector<Case> ExpandRows(std::span<const Row> rows);
// Makes each choice at random.
std::string ResolveChoicesRandomly(std::string_view graph_text, Random& random);

// Splits at each `separator`, and drops empty parts.
std::vector<std::string_view> Split(std::string_view text, char separator);
bool IsCompositeName(std::string_view op);

// Single operators, from the tables in operator_rows.cc.
std::span<const Row> GetOperatorRows();
// Rows with too many choices to try them all.
std::span<const Row> GetRandomizedRows();
// Operators whose last index is valid from 0 to 4.
std::span<const Row> GetInvalidIndexRows();

}  // namespace tenon::conform
