#include "core/tune/output_check.h"

#include <algorithm>
#include <cmath>

#include "core/base/errors.h"
#include "core/base/text.h"
#include "core/graph/model_file.h"
#include "core/ops/quantization.h"

namespace tenon {
namespace {

// Relative errors in norm, for a whole model. Rounding to 8 or 16 bits adds up from layer to layer.
constexpr double kFloatTolerance = 1e-3;
constexpr double kRoundedTolerance = 5e-2;

bool IsQuantized(const Tensor& tensor) { return tensor.quantization != nullptr; }

// Items whose scores are nearly equal may change order.
bool IsRankingOperator(const Node& node) {
  return node.op.starts_with("NON_MAX_SUPPRESSION") || node.op == "TOPK_V2" ||
         node.op == "TFLite_Detection_PostProcess";
}

std::vector<float> DequantizeOutput(const TensorData& tensor, const TensorInfo& info) {
  using enum DataType;
  const DataType part = tensor.type == kComplex64 ? kFloat32 : tensor.type == kComplex128 ? kFloat64 : tensor.type;
  const int64_t count = ElementCount(ExtentsView(tensor.shape)) * (part == tensor.type ? 1 : 2);
  std::vector<float> numbers(count);
  const Quantization* quantization = info.quantization ? &*info.quantization : nullptr;
  const ExtentsView shape = quantization != nullptr ? ExtentsView(tensor.shape) : ExtentsView(&count, 1);
  ToFloat({part == kBool ? kUInt8 : part, shape, tensor.bytes.data(), quantization}, 0, numbers);
  return numbers;
}

bool IsLabelTensor(const TensorInfo& info) {
  using enum DataType;
  return !info.quantization && (info.type == kInt32 || info.type == kInt64 || info.type == kBool);
}

double ComputeRelativeError(std::span<const float> actual, std::span<const float> expected, bool are_labels) {
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    if (!std::isfinite(expected[i])) continue;  // Accelerators are allowed to differ on these.
    error += are_labels ? actual[i] != expected[i] : std::pow(double{actual[i]} - expected[i], 2);
    size += are_labels ? 1 : std::pow(double{expected[i]}, 2);
  }
  if (error == 0) return 0;
  return are_labels ? error / size : std::sqrt(error / size);
}

}  // namespace

Result<OutputCheck> OutputCheck::Create(const ModelFile& file, Precision precision, Session& reference,
                                        std::span<const BenchmarkInput> benchmark_inputs) {
  OutputCheck check;
  check.benchmark_inputs_ = benchmark_inputs;
  bool is_rounded = precision == Precision::kReduced;
  for (const std::shared_ptr<const Graph>& graph : file.subgraphs) {
    is_rounded |= std::ranges::any_of(graph->tensors, IsQuantized);
    check.is_unordered_ |= std::ranges::any_of(graph->nodes, IsRankingOperator);
  }
  check.tolerance_ = is_rounded ? kRoundedTolerance : kFloatTolerance;
  TENON_ASSIGN(check.expected_, check.RunAll(reference));
  return check;
}

Result<std::vector<OutputCheck::Values>> OutputCheck::RunAll(Session& session) const {
  std::vector<Values> all;
  for (const BenchmarkInput& benchmark_input : benchmark_inputs_) {
    TENON_TRY(benchmark_input.Run(session));
    const std::vector<TensorInfo> outputs = session.Describe().outputs;
    for (int i = 0; i < std::ssize(outputs); ++i) {
      TENON_ASSIGN(const TensorData tensor, session.Output(i));
      all.push_back({{tensor.shape.begin(), tensor.shape.end()},
                     DequantizeOutput(tensor, outputs[i]),
                     IsLabelTensor(outputs[i])});
      if (is_unordered_)
        std::ranges::sort(all.back().numbers, [](float a, float b) { return std::strong_order(a, b) < 0; });
    }
  }
  return all;
}

Status OutputCheck::Check(Session& session) const {
  TENON_ASSIGN(const std::vector<Values> actual, RunAll(session));
  const std::vector<TensorInfo> outputs = session.Describe().outputs;
  for (size_t i = 0; i < actual.size(); ++i) {
    const std::string name = QuoteText(outputs[i % outputs.size()].name);
    if (actual[i].shape != expected_[i].shape) {
      return MakeInvalidInputError("output {} has shape {}; expected {}, as on reference", name,
                                   ToString(ExtentsView(actual[i].shape)), ToString(ExtentsView(expected_[i].shape)));
    }
    const double error = ComputeRelativeError(actual[i].numbers, expected_[i].numbers, expected_[i].are_labels);
    if (std::isnan(error) || error > tolerance_) {
      return MakeInvalidInputError("output {} differs from reference by {:.2g}; the tolerance is {}", name, error,
                                   tolerance_);
    }
  }
  return {};
}

}  // namespace tenon
