#include "tenon/benchmark_input.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "core/base/copy.h"
#include "core/base/errors.h"
#include "core/base/text.h"
#include "core/ops/quantization.h"

namespace tenon {
namespace {

// Pixels and quantized values span their range, and floats -1 to 1. Other integers are 0 or 1, since they are
// usually indices, masks or counts.
std::vector<std::byte> GenerateRandomData(const TensorInfo& input, const TensorData& tensor, std::mt19937_64& random) {
  using enum DataType;
  if (input.quantization || input.type == kUInt8 || BitsOf(input.type) < 8) {
    std::vector<std::byte> bytes(tensor.bytes.size());
    std::ranges::generate(bytes, [&] { return static_cast<std::byte>(random()); });
    return bytes;
  }
  const DataType part = input.type == kComplex64 ? kFloat32 : input.type == kComplex128 ? kFloat64 : input.type;
  const bool is_float = part == kFloat32 || part == kFloat16 || part == kBFloat16 || part == kFloat64;
  std::vector<float> values(tensor.bytes.size() * 8 / BitsOf(part));
  // The standard's distributions differ from library to library; its engines do not.
  std::ranges::generate(values, [&] { return is_float ? (random() >> 40) * 0x1p-23F - 1 : random() & 1; });
  return EncodeValues(values, part == kBool ? kUInt8 : part, nullptr);
}

}  // namespace

Result<BenchmarkInput> BenchmarkInput::Create(Session& session, const Sample& sample, uint64_t seed) {
  NamedShapes shapes;
  for (const auto& [name, input] : sample) shapes[name] = input.shape;
  TENON_TRY(session.Resize(shapes));

  const Interface interface = session.Describe();
  BenchmarkInput benchmark_input;
  benchmark_input.output_count_ = static_cast<int>(interface.outputs.size());
  benchmark_input.inputs_.resize(interface.inputs.size());
  for (const auto& [name, input] : sample) {
    TENON_ASSIGN(const int position, session.FindInput(name));
    benchmark_input.inputs_[position] = input;
  }
  std::mt19937_64 random(seed);
  for (int i = 0; i < std::ssize(benchmark_input.inputs_); ++i) {
    TENON_ASSIGN(const TensorData tensor, session.Input(i));
    SampleInput& input = benchmark_input.inputs_[i];
    input.shape.assign(tensor.shape.begin(), tensor.shape.end());
    if (input.bytes.empty() && !tensor.bytes.empty())
      input.bytes = GenerateRandomData(interface.inputs[i], tensor, random);
    if (input.bytes.size() != tensor.bytes.size()) {
      return MakeInvalidInputError("input {} has {} bytes, but {} {} takes {}", QuoteText(interface.inputs[i].name),
                                   input.bytes.size(), NameOf(tensor.type), ToString(ExtentsView(tensor.shape)),
                                   tensor.bytes.size());
    }
  }
  return benchmark_input;
}

Result<std::vector<BenchmarkInput>> BenchmarkInput::CreateAll(Session& session, std::span<const Sample> samples,
                                                              uint64_t seed) {
  const Sample empty;
  std::vector<BenchmarkInput> benchmark_inputs;
  for (const Sample& sample : samples.empty() ? std::span(&empty, 1) : samples) {
    TENON_ASSIGN(BenchmarkInput benchmark_input, Create(session, sample, seed + benchmark_inputs.size()));
    benchmark_inputs.push_back(std::move(benchmark_input));
  }
  return benchmark_inputs;
}

Status BenchmarkInput::Run(Session& session) const {
  std::vector<std::span<const int64_t>> shapes;
  shapes.reserve(inputs_.size());
  for (const SampleInput& input : inputs_) shapes.emplace_back(input.shape);
  TENON_TRY(session.Resize(shapes));
  for (int i = 0; i < std::ssize(inputs_); ++i) {
    TENON_ASSIGN(const TensorData tensor, session.Input(i));
    CopyAll(inputs_[i].bytes, tensor.bytes.begin());
  }
  TENON_TRY(session.Run());
  for (int i = 0; i < output_count_; ++i) TENON_TRY(session.Output(i));
  return {};
}

Result<double> BenchmarkInput::TimeRun(Session& session) const {
  const auto start = std::chrono::steady_clock::now();
  TENON_TRY(Run(session));
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

std::vector<std::byte> EncodeValues(std::span<const float> values, DataType type, const Quantization* quantization) {
  const int64_t count = std::ssize(values);
  std::vector<std::byte> bytes(BytesOf(type, count));
  FromFloat(values, {.type = type, .shape = {&count, 1}, .data = bytes.data(), .quantization = quantization}, 0);
  return bytes;
}

double ComputePercentile(std::vector<double> values, double fraction) {
  const auto position = values.begin() + std::lround(fraction * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, position);
  return *position;
}

}  // namespace tenon
