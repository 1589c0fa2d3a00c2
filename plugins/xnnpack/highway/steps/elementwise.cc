#include "highway/steps/elementwise.h"

namespace tenon::xnnpack {

size_t UnaryStep::Resize(Graph sized) {
  count_ = sized.tensor(plan_.output).count();
  workers_.SetWorkEstimate(2 * Workers::kMoveCost * count_);
  return 0;
}

void UnaryStep::ComputeRange(const Memory& memory, int64_t begin, int64_t end) const {
  const Kernels& kernels = *plan_.kernels;
  if (plan_.output_format.element == Element::kFloat) {
    return kernels.unary(*plan_.parameters, memory.data(plan_.input) + begin, end - begin,
                         memory.data(plan_.output) + begin);
  }
  auto* const to = memory.data<std::byte>(plan_.output);
  if (!plan_.parameters)
    return kernels.from_float(plan_.output_format, memory.data(plan_.input) + begin, end - begin, to + begin);
  std::array<float, 1024> chunk;
  for (; begin < end; begin += std::ssize(chunk)) {
    const int64_t count = std::min(std::ssize(chunk), end - begin);
    kernels.to_float(plan_.input_format, memory.data<std::byte>(plan_.input) + begin, count, chunk.data());
    kernels.unary(*plan_.parameters, chunk.data(), count, chunk.data());
    kernels.from_float(plan_.output_format, chunk.data(), count, to + begin);
  }
}

void UnaryStep::Run(const Memory& memory) {
  workers_.ForEachCacheLineRange(count_, [&](int64_t begin, int64_t end) { ComputeRange(memory, begin, end); });
}

size_t BinaryStep::Resize(Graph sized) {
  const Tensor output = sized.tensor(plan_.output), a = sized.tensor(plan_.inputs[0]),
               b = sized.tensor(plan_.inputs[1]);
  loops_ = plugin::LoopNest<2>::Broadcast(output.dims(), a.dims(), b.dims());
  row_count_ = output.count() / loops_[0].extent;
  workers_.SetWorkEstimate(Workers::kMoveCost * output.count() / 2);
  return 0;
}

void BinaryStep::RunPart(const Memory& memory, int64_t row, int64_t rows, int64_t column, int64_t columns) const {
  const auto row_offsets = loops_.GetOffsets(row, 1);
  const auto operand = [&](int index) {
    const int64_t offset = row_offsets[index] + column * loops_[0].strides[index];
    return StridedOperand{memory.data<std::byte>(plan_.inputs[index]) + offset * GetElementSize(plan_.element),
                          loops_[1].strides[index], loops_[0].strides[index] != 0};
  };
  const Epilogue epilogue = {.data = memory.data<void>(plan_.output),
                             .element = plan_.element,
                             .stride = loops_[0].extent,
                             .min = plan_.bounds.min,
                             .max = plan_.bounds.max};
  plan_.kernels->binary(plan_.parameters, operand(0), operand(1), rows, columns, epilogue.OffsetBy(row, column));
}

void BinaryStep::Run(const Memory& memory) {
  const int64_t columns = loops_[0].extent;
  if (row_count_ == 1) {
    return workers_.ForEachCacheLineRange(
        columns, [&](int64_t begin, int64_t end) { RunPart(memory, 0, 1, begin, end - begin); });
  }
  workers_.ForEachRange(row_count_, [&](int64_t, int64_t row, int64_t end) {
    for (int64_t rows = 0; row < end; row += rows) {
      rows = std::min(end - row, loops_[1].extent - row % loops_[1].extent);
      RunPart(memory, row, rows, 0, columns);
    }
  });
}

}  // namespace tenon::xnnpack
