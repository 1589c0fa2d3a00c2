#include "core/run/sample_loop.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/shape/bounds.h"

namespace tenon {
namespace {

Result<size_t> GetSampleBytes(const Tensor& tensor, ExtentsView shape) {
  if (ElementCount(shape) * BitsOf(tensor.type) % 8 == 0) return BytesOf(tensor.type, ElementCount(shape));
  return MakeUnsupportedError("a sample of tensor {}, {} {}, is not a whole number of bytes. Run one sample at a time.",
                              QuoteName(tensor.name), NameOf(tensor.type), ToString(shape));
}

}  // namespace

Status SampleLoop::Run(const Node& node, GraphRunner& body, std::span<Extents> shapes,
                       std::span<const std::byte*> data) {
  const Graph& graph = body.graph();
  samples_.resize(node.attributes.Int("stacked_input_count"));
  results_.resize(graph.outputs.size());
  batch_shapes_.resize(graph.outputs.size());
  const int64_t sample_count = shapes[0][0];
  for (Extents& shape : shapes.first(samples_.size())) shape.erase(shape.begin());

  for (int64_t sample = 0; sample < sample_count; ++sample) {
    for (size_t i = 0; i < samples_.size(); ++i) {
      TENON_ASSIGN(const size_t bytes, GetSampleBytes(graph.tensors[graph.inputs[i]], shapes[i]));
      TENON_TRY(samples_[i].Reserve(bytes));
      std::copy_n(data[i] + sample * bytes, bytes, samples_[i].data());
    }
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      body.persistent_tensor(graph.inputs[i]).Borrow(i < samples_.size() ? samples_[i].data() : data[i]);
    }
    Status status = body.Resize(shapes.first(graph.inputs.size()));
    if (status.ok()) status = body.Run();
    if (!status.ok()) return AddErrorContext(fmt::format("sample {}", sample), status.error());
    TENON_TRY(StoreResults(body, sample, sample_count));
  }
  for (size_t i = 0; i < results_.size(); ++i) {
    shapes[i] = batch_shapes_[i];
    data[i] = results_[i].data();
  }
  return {};
}

Status SampleLoop::StoreResults(const GraphRunner& body, int64_t sample, int64_t sample_count) {
  for (size_t i = 0; i < results_.size(); ++i) {
    const Tensor& tensor = body.graph().tensors[body.graph().outputs[i]];
    const TensorView result = body.GetOutput(i);
    TENON_ASSIGN(const size_t bytes, GetSampleBytes(tensor, result.shape));
    Extents& batch_shape = batch_shapes_[i];
    if (sample == 0) {
      batch_shape = result.shape.Copy();
      batch_shape.insert(batch_shape.begin(), sample_count);
      if (batch_shape.size() > kMaxRank || IsTooLarge(ToShape(batch_shape))) {
        return MakeError(ErrorCode::kLimitExceeded, "a batch of tensor {} would have shape {}, which is too large",
                         QuoteName(tensor.name), ToString(batch_shape));
      }
      TENON_TRY(results_[i].Reserve(bytes * sample_count));
    }
    const ExtentsView first_shape = ExtentsView(batch_shape).subspan(1);
    if (!std::ranges::equal(result.shape, first_shape)) {
      return MakeInvalidInputError(
          "the samples' results differ in size, so they cannot form a batch: tensor {} has shape {} for sample 0, but "
          "{} for sample {}. Run these samples one at a time.",
          QuoteName(tensor.name), ToString(first_shape), ToString(result.shape), sample);
    }
    std::copy_n(result.data, bytes, results_[i].data() + sample * bytes);
  }
  return {};
}

}  // namespace tenon
