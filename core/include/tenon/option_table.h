// Options by name, with their values as text. The command's flags and the C API's options are these rows.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tenon/options.h"

namespace tenon {

struct NamedOption {
  const char* name;
  const char* value_syntax;  // Null for a switch, which takes "true" or "false".
  const char* help;
  Status (*set)(Options& options, std::string_view value);  // Lists and maps grow with each call.
};

// The options that set a field of ShapeOptions.
std::span<const NamedOption> GetShapeOptionTable();
// All other options.
std::span<const NamedOption> GetCompileOptionTable();

Status SetOption(Options& options, std::string_view name, std::string_view value);

// Splits NAME=VALUE, where the name may contain "=" and the value "<=".
Result<std::pair<std::string, std::string>> SplitAssignment(std::string_view text);
// Accepts "1x3x2", "1,3,2", "[1,3,2]" and "(1,3,2)"; "[]" is a scalar.
Result<std::vector<int64_t>> ParseShape(std::string_view text);

// The names are "exact", "default" and "reduced".
Result<Precision> ParsePrecision(std::string_view name);
std::string_view GetPrecisionName(Precision precision);

}  // namespace tenon
