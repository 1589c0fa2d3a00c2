// Differential test of symbolic dimensions: the input is a program that runs on both expressions and integers.
#include <array>

#include "core/shape/dim.h"
#include "tests/fuzz/fuzz.h"

namespace tenon::fuzz {
namespace {

using Operation = Dim (*)(const Dim&, const Dim&);
constexpr std::array<Operation, 8> kOperations = {operator+, operator-, operator*, FloorDiv,
                                                  CeilDiv,   FloorMod,  Min,       Max};
constexpr auto kNumbers = std::to_array<int64_t>({0, 1, 2, 3, 4, 7, 8, 32, 1000, 65536, kMaxExtent});

struct Value {
  Dim expression;
  Dim number;
};

}  // namespace

const std::vector<std::string>& GetExamples() {
  static const std::vector<std::string> kExamples = {"height//2, and so on"};
  return kExamples;
}

// A byte for each symbol's value, then three for each step: an operation, and two of the values so far.
void TestInput(std::string_view input) {
  const auto next = [&](size_t limit) {
    const size_t byte = input.empty() ? 0 : static_cast<uint8_t>(input[0]);
    input.remove_prefix(input.empty() ? 0 : 1);
    return byte % limit;
  };
  std::vector<Value> values;
  for (const char* name : {"a", "b", "c"}) values.push_back({Dim::Symbol(name), kNumbers[next(kNumbers.size())]});
  for (const int64_t number : kNumbers) values.push_back({number, number});
  const auto lookup = [&](const std::string& name) { return std::optional(values[name[0] - 'a'].number); };

  while (!input.empty() && values.size() < 32) {
    const Operation operation = kOperations[next(kOperations.size())];
    const Value& a = values[next(values.size())];
    const Value& b = values[next(values.size())];
    Value result = {operation(a.expression, b.expression), operation(a.number, b.number)};
    const std::string text = result.expression.ToString();
    // Inference abbreviates longer expressions, and an overflowed value cannot be compared.
    if (text.size() > Limits().expression_size || result.expression.is_undefined() || result.number.is_undefined()) {
      return;
    }
    const Dim substituted = result.expression.Substitute(lookup);
    Require(substituted.is_undefined() || substituted == result.number, "simplifying keeps the value", text);
    const Interval range = result.expression.range();
    const auto number = static_cast<double>(result.number.value());
    if (std::abs(number) > 0x1p52) return;  // Ranges are doubles.
    Require(range.low <= number && number <= range.high, "a value lies in its range", text);
    values.push_back(std::move(result));
  }
}

}  // namespace tenon::fuzz
