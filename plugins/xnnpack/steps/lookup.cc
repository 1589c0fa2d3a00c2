#include "steps/lookup.h"

#include <bit>

#include "steps/copy.h"
#include "tenon/plugin/query.hpp"

namespace tenon::xnnpack {
namespace {

// Denormal operands count as zero during a run, so subnormal halves are converted as integers.
float ConvertHalfToFloat(uint16_t half) {
  const uint32_t magnitude = half & 0x7fffU, exponent_offset = magnitude >= 0x7c00 ? 255 - 31 : 127 - 15;
  const float value = magnitude < 0x400 ? static_cast<float>(magnitude) * 0x1p-24f
                                        : std::bit_cast<float>((magnitude << 13) + (exponent_offset << 23));
  return half == magnitude ? value : -value;
}

}  // namespace

size_t LookupStep::Resize(Graph sized) {
  const Node node = sized.node(plan_.node);
  const Tensor table = sized.tensor(plan_.table.id()), indices = sized.tensor(plan_.indices);
  const auto axis = static_cast<int>(node.op() == "GATHER" ? node.Resolved("axis")[0] : 0);
  outer_count_ = CountElements(table.dims().first(axis));
  row_count_ = table.dim(axis);
  row_length_ = CountElements(table.dims().subspan(axis + 1));
  index_count_ = indices.count();
  has_int64_indices_ = indices.type() == TENON_INT64;
  elements_per_scale_ = table.scales().size() <= 1 ? table.count()
                        : table.raw().block_size > 0
                            ? table.raw().block_size
                            : CountElements(table.dims().subspan(table.raw().quantized_axis + 1));
  workers_.SetWorkEstimate(Workers::kMoveCost * node.output().count() / 2);
  return 0;
}

int64_t LookupStep::GetIndex(const Memory& memory, int64_t element) const {
  return has_int64_indices_ ? memory.data<int64_t>(plan_.indices)[element]
                            : memory.data<int32_t>(plan_.indices)[element];
}

void LookupStep::ReadRow(const void* table, int64_t first, float* to) const {
  const TenonType type = plan_.table.type();
  if (type == TENON_FLOAT32) {
    CopyBytes(static_cast<const std::byte*>(table) + 4 * first, 4 * row_length_, reinterpret_cast<std::byte*>(to));
    return;
  }
  if (type == TENON_FLOAT16) {
    std::ranges::transform(std::span(static_cast<const uint16_t*>(table) + first, row_length_), to, ConvertHalfToFloat);
    return;
  }
  const auto* const bytes = static_cast<const int8_t*>(table);
  for (int64_t element = first, row_end = first + row_length_; element < row_end;) {
    const int64_t block = element / elements_per_scale_, end = std::min(row_end, (block + 1) * elements_per_scale_);
    const size_t index = block % plan_.table.scales().size();
    const float scale = plan_.table.scales()[index], zero_point = static_cast<float>(plan_.table.zero_points()[index]);
    const auto dequantize = [&](auto get_stored) {
      for (; element < end; ++element) *to++ = scale * (static_cast<float>(get_stored(element)) - zero_point);
    };
    if (type == TENON_INT8) {
      dequantize([=](int64_t i) { return bytes[i]; });
    } else {
      dequantize([=](int64_t i) { return static_cast<int8_t>(bytes[i >> 1] << (~i & 1) * 4) >> 4; });
    }
  }
}

void LookupStep::Run(const Memory& memory) {
  for (int64_t element = 0; element < index_count_; ++element) {
    const int64_t index = GetIndex(memory, element);
    if (index >= 0 && index < row_count_) continue;
    throw Failure(TENON_INVALID_INPUT, "index " + std::to_string(index) + " is outside the range [0, " +
                                           std::to_string(row_count_) + "), at element " + std::to_string(element) +
                                           " of a lookup in " + plugin::DescribeTensor(plan_.table));
  }
  workers_.ForEachRange(outer_count_ * index_count_, [&](int64_t, int64_t begin, int64_t end) {
    int64_t outer = begin / index_count_, element = begin % index_count_;
    for (int64_t row = begin; row < end; ++row) {
      ReadRow(memory.data<void>(plan_.table.id()), (outer * row_count_ + GetIndex(memory, element)) * row_length_,
              memory.data(plan_.output) + row * row_length_);
      if (++element < index_count_) continue;
      element = 0;
      ++outer;
    }
  });
}

}  // namespace tenon::xnnpack
