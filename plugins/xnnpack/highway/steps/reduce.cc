#include "highway/steps/reduce.h"

namespace tenon::xnnpack {
namespace {

// The offset of position `index` of all `axes` but the first.
int64_t GetOuterOffset(std::span<const StridedAxis> axes, int64_t index) {
  int64_t offset = 0;
  for (const StridedAxis axis : axes.subspan(1)) {
    offset += index % axis.count * axis.stride;
    index /= axis.count;
  }
  return offset;
}

}  // namespace

size_t ReduceStep::Resize(Graph sized) {
  const Node node = sized.node(plan_.node);
  const Tensor input = node.input(0);
  kept_axes_.clear();
  reduced_axes_.clear();
  int64_t stride = 1;
  for (int axis = input.rank() - 1; axis >= 0 && input.count() > 0; stride *= input.dim(axis--)) {
    if (input.dim(axis) == 1) continue;
    std::vector<StridedAxis>& axes = std::ranges::contains(node.Resolved("axes"), axis) ? reduced_axes_ : kept_axes_;
    if (axes.empty() || axes.back().count * axes.back().stride != stride) axes.push_back({1, stride});
    axes.back().count *= input.dim(axis);
  }
  const int64_t output_count = node.output().count(), term_count = input.count() / output_count;
  if (kept_axes_.empty()) kept_axes_.push_back({output_count, 1});
  if (reduced_axes_.empty()) reduced_axes_.push_back({1, 0});

  const int64_t column_count = kept_axes_[0].count;
  output_row_count_ = output_count / column_count;
  kernel_call_count_ = term_count / reduced_axes_[0].count;
  sum_scale_ = plan_.input_format.scale / (node.op() == "MEAN" ? static_cast<double>(term_count) : 1);
  workers_.SetWorkEstimate(Workers::kMoveCost * input.count() / 2);
  const int64_t task_columns = CeilDiv(column_count, CeilDiv(workers_.count(), output_row_count_));
  block_columns_ = std::min(RoundUp(task_columns, reduced_axes_[0].stride == 1 ? 1 : 16), kMaxBlockColumns);
  return 0;
}

void ReduceStep::ReduceBlock(const Memory& memory, int64_t output_row, int64_t first_column) const {
  const StridedAxis columns = {std::min(block_columns_, kept_axes_[0].count - first_column), kept_axes_[0].stride};
  const int64_t element_bytes = GetElementSize(plan_.input_format.element);
  const int64_t offset = GetOuterOffset(kept_axes_, output_row) + first_column * columns.stride;
  std::array<double, kMaxBlockColumns> sums;
  std::fill_n(sums.begin(), RoundUp(columns.count, plan_.kernels->lanes), 0);
  for (int64_t call = 0; call < kernel_call_count_; ++call) {
    const std::byte* from =
        memory.data<std::byte>(plan_.input) + (offset + GetOuterOffset(reduced_axes_, call)) * element_bytes;
    plan_.kernels->reduce(plan_.input_format, from, reduced_axes_[0], columns, sums.data());
  }

  void* const to =
      memory.data<std::byte>(plan_.output) + (output_row * kept_axes_[0].count + first_column) * element_bytes;
  const bool is_float = plan_.output_format.element == Element::kFloat;
  std::array<float, kMaxBlockColumns> results;
  std::transform(sums.begin(), sums.begin() + columns.count, is_float ? static_cast<float*>(to) : results.data(),
                 [scale = sum_scale_](double sum) { return static_cast<float>(sum * scale); });
  if (!is_float) plan_.kernels->from_float(plan_.output_format, results.data(), columns.count, to);
}

void ReduceStep::Run(const Memory& memory) {
  const int64_t block_count = CeilDiv(kept_axes_[0].count, block_columns_);
  workers_.ForEach(output_row_count_ * block_count, [&](int64_t, int64_t task) {
    ReduceBlock(memory, task / block_count, task % block_count * block_columns_);
  });
}

}  // namespace tenon::xnnpack
