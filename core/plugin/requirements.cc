#include "core/plugin/requirements.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/base/text.h"

namespace tenon {
namespace {

constexpr uint64_t kMaxAlignment = 65536;
constexpr uint64_t kMaxBytes = uint64_t{1} << 48;

template <class... Args>
Error MakeRequirementError(fmt::format_string<Args...> format, Args&&... arguments) {
  return MakeError(ErrorCode::kInternal, format, std::forward<Args>(arguments)...);
}

TenonRequirement MakeDenseRequirement(uint64_t bytes, ExtentsView strides) {
  TenonRequirement raw = {sizeof raw, {TENON_MEMORY_HOST}, 1, -1, bytes, kHostAlignment, kHostPadding};
  std::ranges::copy(strides, raw.strides);
  return raw;
}

Status AcceptMemory(const TenonRequirement& raw, bool has_device_memory, Requirement& requirement) {
  if (raw.kind_count < 1 || raw.kind_count > TENON_MAX_MEMORY_KINDS)
    return MakeRequirementError("{} kinds of memory; expected 1 to {}", raw.kind_count, int{TENON_MAX_MEMORY_KINDS});
  requirement.kinds.assign(raw.kinds, raw.kinds + raw.kind_count);
  if (!has_device_memory && std::ranges::count(requirement.kinds, TENON_MEMORY_HOST) < raw.kind_count) {
    return MakeRequirementError("device memory, but lacks the memory extension");
  }
  if (!std::has_single_bit(raw.alignment) || raw.alignment > kMaxAlignment) {
    return MakeRequirementError("an alignment of {}, which is not a power of two up to {}", raw.alignment,
                                kMaxAlignment);
  }
  if (raw.bytes > kMaxBytes || raw.padding > kMaxBytes)
    return MakeRequirementError("{} bytes and {} of padding; expected at most {} of each", raw.bytes, raw.padding,
                                kMaxBytes);
  requirement.bytes = raw.bytes;
  requirement.alignment = raw.alignment;
  requirement.padding = raw.padding;
  return {};
}

// Elements must not overlap, and the last must end within the buffer.
Status AcceptLayout(const TenonRequirement& raw, const TensorView& tensor, Requirement& requirement) {
  const Extents dense = GetDenseByteStrides(tensor.type, tensor.shape);
  Extents axes;  // Those whose strides matter.
  for (int axis = 0; axis < tensor.rank() && tensor.count() > 0; ++axis) {
    if (tensor.shape[axis] > 1) axes.push_back(axis);
  }
  uint64_t span = tensor.bytes();
  if (std::ranges::any_of(axes,
                          [&](int64_t axis) { return raw.strides[axis] != static_cast<uint64_t>(dense[axis]); })) {
    requirement.strides.assign(raw.strides, raw.strides + tensor.rank());
    std::ranges::sort(axes, {}, [&](int64_t axis) { return raw.strides[axis]; });
    span = BitsOf(tensor.type) / 8;
    for (const int64_t axis : axes) {
      if (span == 0 || raw.strides[axis] < span || raw.strides[axis] > kMaxBytes / tensor.shape[axis]) {
        return MakeRequirementError("strides {}, which do not fit shape {}", ToString(requirement.strides),
                                    ToString(tensor.shape));
      }
      span += raw.strides[axis] * (tensor.shape[axis] - 1);
    }
  }
  if (raw.bytes < span)
    return MakeRequirementError("{} bytes, but shape {} needs {}", raw.bytes, ToString(tensor.shape), span);
  return {};
}

}  // namespace

TenonRequirements* AbiRequirements::Offer(const Region& region, const GraphSizes& sizes) {
  entries_.clear();
  for (const auto* side : {&region.inputs, &region.outputs}) {
    for (const TensorId id : *side) {
      entries_.push_back(
          MakeDenseRequirement(sizes.bytes(id), GetDenseByteStrides(sizes.graph().tensors[id].type, sizes.shape(id))));
    }
  }
  entries_.push_back(MakeDenseRequirement(0, {}));
  pointers_.resize(entries_.size());
  std::iota(pointers_.begin(), pointers_.end(), entries_.data());
  raw_ = {sizeof raw_, pointers_.data(), pointers_.data() + region.inputs.size(), pointers_.back()};
  return &raw_;
}

Status AbiRequirements::Accept(const Region& region, const GraphSizes& sizes, bool has_device_memory,
                               Requirements& requirements) const {
  const size_t input_count = region.inputs.size();
  for (size_t i = 0; i + 1 < entries_.size(); ++i) {
    const bool is_input = i < input_count;
    const TensorId id = is_input ? region.inputs[i] : region.outputs[i - input_count];
    Requirement& requirement = is_input ? requirements.inputs[i] : requirements.outputs[i - input_count];
    Status status = AcceptMemory(entries_[i], has_device_memory, requirement);
    if (status.ok()) status = AcceptLayout(entries_[i], sizes.View<const std::byte>(id, nullptr), requirement);
    if (const int32_t source = entries_[i].same_as_input; status.ok() && !is_input && source >= 0) {
      requirement.same_as_input = source;
      if (source >= std::ssize(region.inputs) || sizes.bytes(region.inputs[source]) != sizes.bytes(id)) {
        status = MakeRequirementError("the buffer of input {}, which does not exist or has another size", source);
      }
    }
    if (!status.ok()) {
      return MakeRequirementError("the plugin returned an invalid buffer requirement for {}: it requires {}",
                                  QuoteName(sizes.graph().tensors[id].name), status.error().message);
    }
  }
  const Status scratch = AcceptMemory(entries_.back(), has_device_memory, requirements.scratch);
  return scratch.ok() ? scratch
                      : MakeRequirementError("the plugin returned an invalid scratch requirement: it requires {}",
                                             scratch.error().message);
}

}  // namespace tenon
