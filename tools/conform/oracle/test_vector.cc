#include "tools/conform/oracle/test_vector.h"

#include <cmath>
#include <cstring>
#include <set>

#include "tools/conform/check_outcome.h"

namespace tenon::conform {
namespace {

bool HoldsFloats(const TensorView& view) { return (kF32 | kHalves | kC64).Contains(TypeSet::Unquantized(view.type)); }

// Formats a float as its value, and any other type as the stored integer.
std::string FormatElement(const TensorView& view, int64_t index) {
  if (!HoldsFloats(view)) return std::to_string(GetIntegerAt(view, index));
  return fmt::format("{}", DequantizeToFloats(view)[view.type == DataType::kComplex64 ? 2 * index : index]);
}

std::string FormatPosition(ExtentsView shape, int64_t index) {
  Extents position = shape.Copy();
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) position[axis] = index % shape[axis];
  return ToString(ExtentsView(position));
}

bool IsSameElement(const TensorView& view, const std::byte* other, int64_t index) {
  const size_t width = BytesOf(view.type, 1);
  return std::memcmp(view.data + index * width, other + index * width, width) == 0;
}

std::vector<int64_t> FindMismatches(const TensorView& expected, const TensorView& actual, const Tolerance& tolerance) {
  std::vector<int64_t> mismatches;
  if (tolerance.allowed.empty()) {
    const int64_t count = expected.count();
    for (int64_t i = 0; i < count; ++i) {
      if (!IsSameElement(expected, actual.data, i)) mismatches.push_back(i);
    }
    return mismatches;
  }
  const std::vector<float> expected_values = DequantizeToFloats(expected);
  const std::vector<float> actual_values = DequantizeToFloats(actual);
  // Differences are whole steps, so this only absorbs the rounding of their real values.
  const float slack = expected.quantization ? expected.quantization->scales[0] / 4 : 0;
  const int64_t parts = expected.type == DataType::kComplex64 ? 2 : 1;
  for (int64_t i = 0; i < std::ssize(expected_values); ++i) {
    // Skips non-finite results, such as the mean or maximum of an empty tensor.
    const float exact = tolerance.unrounded.empty() ? expected_values[i] : tolerance.unrounded[i];
    if (!(std::abs(exact) < 1e38F)) continue;
    if (!(std::abs(actual_values[i] - expected_values[i]) <= tolerance.allowed[i] + slack))
      mismatches.push_back(i / parts);
  }
  return mismatches;
}

// An off-by-one zero point stays within the one-step tolerance but, unlike rounding, shifts most elements in one
// direction.
void VerifyUnbiased(const std::string& name, const TensorView& expected, const TensorView& actual,
                    const std::vector<float>& unrounded) {
  const float step = expected.quantization->scales[0];
  const std::vector<float> expected_values = DequantizeToFloats(expected);
  const std::vector<float> actual_values = DequantizeToFloats(actual);
  int64_t rounded_count = 0;
  double total = 0;
  std::set<float> distinct;
  constexpr size_t kMinDistinctValues = 48;
  for (size_t i = 0; i < unrounded.size(); ++i) {
    const bool is_saturated = !(std::abs(expected_values[i] - unrounded[i]) <= 0.51F * step);
    if (is_saturated) continue;
    ++rounded_count;
    total += (actual_values[i] - expected_values[i]) / step;
    if (distinct.size() < kMinDistinctValues) distinct.insert(expected_values[i]);
  }
  const double mean = total / static_cast<double>(rounded_count);
  if (distinct.size() < kMinDistinctValues || std::abs(mean) < 0.85) return;
  throw MakeRuleViolation(
      Rule::kBias,
      "output {} is biased by {:+.2f} quantization steps on average, over {} elements. Check the zero points.", name,
      mean, rounded_count);
}

}  // namespace

TestVector::TestVector(const PreparedTestGraph& test_graph, const Region& region, const SymbolValues& symbol_values,
                       uint64_t seed, Precision precision, std::span<const std::byte> first_input)
    : ReferenceEvaluation(test_graph, symbol_values, seed), region(region) {
  if (!first_input.empty()) Replace(region.inputs[0], first_input);
  if (const Status evaluated = Evaluate(); !evaluated.ok()) {
    throw MakeDeclinedOutcome("the graph is not valid at that size: " + evaluated.error().message);
  }
  tolerances_ = ComputeTolerances(*this, region, precision);
}

bool TestVector::IsWithinTolerance(TensorId output, std::span<const std::byte> bytes) const {
  return FindMismatches(GetView(output), sizes().View(output, bytes.data()), tolerances_[output]).empty();
}

std::vector<std::byte> TestVector::MakePoisonedOutput(TensorId output) const {
  const TensorView expected = GetView(output);
  std::vector<std::byte> bytes(expected.data, expected.data + expected.bytes());
  const bool is_float = HoldsFloats(expected);
  for (std::byte& byte : bytes) byte = is_float ? std::byte{0xFF} : byte ^ std::byte{0x80};
  return bytes;
}

void TestVector::VerifyOutput(TensorId output, std::span<const std::byte> bytes) const {
  const TensorView expected = GetView(output);
  if (std::ranges::equal(std::span(expected.data, expected.bytes()), bytes)) return;
  const TensorView actual = sizes().View(output, bytes.data());
  const Tolerance& tolerance = tolerances_[output];
  const std::string& name = test_graph().graph.tensors[output].name;
  const std::vector<int64_t> mismatches = FindMismatches(expected, actual, tolerance);
  if (mismatches.empty()) {
    if (!tolerance.unrounded.empty()) VerifyUnbiased(name, expected, actual, tolerance.unrounded);
    return;
  }
  const int64_t first = mismatches.front();
  const std::string where = fmt::format("in output {} of shape {}, {} of {} elements", name, ToString(expected.shape),
                                        mismatches.size(), expected.count());
  const std::vector<std::byte> poisoned = MakePoisonedOutput(output);
  if (std::ranges::all_of(mismatches, [&](int64_t i) { return IsSameElement(actual, poisoned.data(), i); })) {
    throw MakeRuleViolation(Rule::kAllWritten,
                            "{} were not written, or were computed from uninitialized memory; the first is at {}",
                            where, FormatPosition(expected.shape, first));
  }
  const float unit = expected.quantization ? expected.quantization->scales[0] : 1;
  throw MakeRuleViolation(std::nullopt, "{} are wrong; the first, at {}, is {}, but should be {} within {:.3g}", where,
                          FormatPosition(expected.shape, first), FormatElement(actual, first),
                          FormatElement(expected, first),
                          tolerance.allowed.empty() ? 0 : tolerance.allowed[first] / unit);
}

}  // namespace tenon::conform
