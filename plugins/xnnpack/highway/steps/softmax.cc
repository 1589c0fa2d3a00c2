#include "highway/steps/softmax.h"

namespace tenon::xnnpack {

size_t SoftmaxStep::Resize(Graph sized) {
  const Tensor input = sized.tensor(plan_.input);
  class_count_ = input.rank() > 0 ? input.dim(-1) : 1;
  row_count_ = input.count() / class_count_;
  workers_.SetWorkEstimate(row_count_ > 1 ? 8 * Workers::kMoveCost * input.count() : 0);
  constexpr int64_t kBlockValues = 2048;
  block_rows_ = CeilDiv(kBlockValues, class_count_);
  worker_bytes_ = IsFloat(input) ? 0 : RoundUp(4 * block_rows_ * class_count_ + 64, 64);
  return worker_bytes_ * workers_.count();
}

void SoftmaxStep::ComputeRows(const std::byte* from, int64_t row_count, std::byte* to, float* float_rows) const {
  const Kernels& kernels = *plan_.kernels;
  const ElementFormat &input = plan_.input_format, &output = plan_.output_format;
  if (class_count_ <= ShortSoftmax::kMaxClasses && plan_.beta > 0) {
    return kernels.short_softmax({class_count_, plan_.beta * input.scale, 1 / output.scale, output.zero_point},
                                 input.element, from, row_count, to);
  }
  const auto compute_float_rows = [&](const float* logits, int64_t value_count, float* results) {
    for (int64_t i = 0; i < value_count; i += class_count_)
      kernels.softmax(logits + i, class_count_, plan_.beta, results + i);
  };
  const int64_t total = row_count * class_count_;
  if (input.element == Element::kFloat)
    return compute_float_rows(reinterpret_cast<const float*>(from), total, reinterpret_cast<float*>(to));
  for (int64_t first = 0; first < total; first += block_rows_ * class_count_) {
    const int64_t value_count = std::min(block_rows_ * class_count_, total - first);
    kernels.to_float(input, from + first, value_count, float_rows);
    compute_float_rows(float_rows, value_count, float_rows);
    kernels.from_float(output, float_rows, value_count, to + first);
  }
}

void SoftmaxStep::Run(const Memory& memory) {
  const int64_t row_bytes = class_count_ * GetElementSize(plan_.input_format.element);
  workers_.ForEachRange(row_count_, [&](int64_t worker, int64_t begin, int64_t end) {
    ComputeRows(memory.data<std::byte>(plan_.input) + begin * row_bytes, end - begin,
                memory.data<std::byte>(plan_.output) + begin * row_bytes,
                reinterpret_cast<float*>(memory.scratch + worker * worker_bytes_));
  });
}

}  // namespace tenon::xnnpack
