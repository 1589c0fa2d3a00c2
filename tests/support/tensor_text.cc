#include "tests/support/tensor_text.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "core/ops/quantization.h"
#include "core/ops/support/dispatch.h"
#include "core/ops/type_set.h"
#include "core/shape/declaration.h"

namespace tenon::testing {
namespace {

std::string_view ExtractDelimited(std::string_view text, char open, char is_close) {
  const size_t start = text.find(open);
  return start == std::string_view::npos ? std::string_view() : text.substr(start + 1, text.find(is_close) - start - 1);
}

// Long doubles hold every int64.
std::vector<long double> ParseNumbers(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, ',', ' ');
  std::vector<long double> numbers;
  char* end = nullptr;
  for (const char* next = spaced.c_str();; next = end) {
    const long double number = std::strtold(next, &end);
    if (end == next) return numbers;
    numbers.push_back(number);
  }
}

Quantization ParseQuantization(std::string_view text) {
  const std::vector<long double> numbers = ParseNumbers(text);
  const auto count = std::ssize(numbers) / 2;
  return {.scales = {numbers.begin(), numbers.begin() + count},
          .zero_points = {numbers.begin() + count, numbers.begin() + 2 * count},
          .axis = numbers.size() % 2 == 1 ? static_cast<int>(numbers.back()) : 0};
}

// Complex numbers and booleans are stored as their underlying scalar types.
TensorView AsScalars(const TensorView& tensor, int64_t& count) {
  const bool is_complex = tensor.type == DataType::kComplex64 || tensor.type == DataType::kComplex128;
  count = tensor.count() * (is_complex ? 2 : 1);
  DataType type = tensor.type;
  if (is_complex) type = type == DataType::kComplex64 ? DataType::kFloat32 : DataType::kFloat64;
  if (type == DataType::kBool) type = DataType::kUInt8;
  if (type == DataType::kResource) type = DataType::kInt32;
  return {type, ExtentsView(&count, 1), tensor.data};
}

template <class Body>
bool DispatchNativeType(DataType type, Body body) {
  return Dispatch<float, double, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>(type, body)
      .ok();
}

SharedBytes EncodeValues(const Tensor& tensor, const std::vector<long double>& numbers) {
  int64_t count = 0;
  const TensorView scalars = AsScalars({tensor.type, tensor.stored_shape}, count);
  if (std::ssize(numbers) != count) throw std::invalid_argument("wrong number of values in " + tensor.name);
  std::vector<std::byte> bytes(scalars.bytes());
  const MutableTensorView target = {scalars.type, scalars.shape, bytes.data()};
  const bool native = DispatchNativeType(scalars.type, [&]<class T>() {
    std::ranges::transform(numbers, target.As<T>().begin(), [](long double number) { return static_cast<T>(number); });
    return Status();
  });
  if (!native) FromFloat(std::vector<float>(numbers.begin(), numbers.end()), target, 0);
  return *SharedBytes::CopyFrom(bytes);
}

}  // namespace

Tensor ParseType(std::string_view text) {
  const std::string_view head = text.substr(0, text.find('['));
  const std::optional<DataType> type = DataTypeNamed(head.substr(0, head.find('(')));
  if (!type) throw std::invalid_argument("no type in " + std::string(text));
  Tensor tensor = {.name = std::string(text.substr(0, text.find('{'))), .type = *type};
  if (head.ends_with(')'))
    tensor.quantization = std::make_shared<Quantization>(ParseQuantization(ExtractDelimited(head, '(', ')')));
  return tensor;
}

Tensor ParseTensor(std::string_view text) {
  Tensor tensor = ParseType(text);
  const Result<Declaration> declaration = ParseDeclaration(tensor.name);
  if (!declaration.ok()) throw std::invalid_argument(declaration.error().message);
  Shape shape;
  for (const Declaration::Axis& axis : declaration->axes) {
    shape.push_back(axis.size ? Dim(*axis.size) : Dim::Symbol(axis.name, {0, static_cast<double>(axis.max_size)}));
    tensor.stored_shape.push_back(axis.size.value_or(1));
    tensor.stored_signature.push_back(axis.size.value_or(-1));
  }
  tensor.shape = shape;
  if (text.ends_with('}')) tensor.data = EncodeValues(tensor, ParseNumbers(ExtractDelimited(text, '{', '}')));
  return tensor;
}

TensorView MakeView(const Tensor& constant) {
  return {constant.type, constant.stored_shape, constant.data.data(), constant.quantization.get()};
}

std::vector<double> ReadValues(const TensorView& tensor) {
  int64_t count = 0;
  const TensorView scalars = AsScalars(tensor, count);
  std::vector<double> values;
  const bool native = DispatchNativeType(scalars.type, [&]<class T>() {
    for (const T value : scalars.As<T>()) values.push_back(static_cast<double>(value));
    return Status();
  });
  if (native) return values;
  std::vector<float> float_values(count);
  ToFloat(scalars, 0, float_values);
  return {float_values.begin(), float_values.end()};
}

void ExpectTensor(const TensorView& actual, std::string_view expected) {
  const Tensor expected_tensor = ParseTensor(expected);
  ASSERT_EQ(NameOf(actual.type), NameOf(expected_tensor.type));
  ASSERT_EQ(ToString(actual.shape), ToString(expected_tensor.stored_shape));
  const std::vector<double> actual_values = ReadValues(actual);
  const std::vector<double> target = ReadValues(MakeView(expected_tensor));
  const double relative_tolerance = (kF32 | kF64 | kHalves | kC64 | kC128).Contains(expected_tensor) ? 1e-5 : 0;
  const auto is_close = [&](double a, double b) {
    if (!std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
    return std::abs(a - b) <= relative_tolerance * std::max(1.0, std::abs(b));
  };
  EXPECT_TRUE(std::ranges::equal(actual_values, target, is_close))
      << "found " << ::testing::PrintToString(actual_values) << ", expected " << expected;
}

}  // namespace tenon::testing
