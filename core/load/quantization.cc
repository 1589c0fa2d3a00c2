#include "core/load/quantization.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/ops/quantization.h"
#include "core/ops/type_set.h"
#include "core/platform/virtual_memory.h"

namespace tenon {
namespace {

// A Quantization before validation. Zero points are floats, whatever they were stored as.
struct StoredQuantization {
  std::vector<float> scales;
  std::vector<float> zero_points;
  int axis = 0;
  int block_size = 0;
};

// Maps a tensor's blocks to the runs of consecutive elements that `Quantization` represents.
class BlockGrid {
 public:
  static Result<BlockGrid> Create(const schema::Blockwise& stored, const std::vector<int64_t>& shape) {
    std::vector<int64_t> block_shape = ReadList<int64_t>(stored.block_shape());
    if (block_shape.empty() && !shape.empty()) {
      block_shape.assign(shape.size(), 1);
      block_shape.back() = stored.block_size();
    }
    if (shape.empty() || block_shape.size() != shape.size() || std::ranges::min(block_shape) < 1) {
      block_shape.resize(std::min<size_t>(block_shape.size(), kMaxRank + 1));
      return MakeInvalidModelError("block_shape {} does not fit the shape {}; expected a positive extent for each axis",
                                   ToString(block_shape), ToString(shape));
    }
    return BlockGrid(shape, std::move(block_shape), GetLength(stored.block_shape()) > 0);
  }

  int run_length() const { return static_cast<int>(run_length_); }

  // Returns one value of `tensors[index]` for each run.
  Result<std::vector<float>> ReadParameter(const char* name, const std::vector<Tensor>& tensors, int32_t index) const {
    if (index < 0 || index >= std::ssize(tensors) || !tensors[index].is_constant() ||
        !(kRealTypes | kIntegers | kPackedIntegers).Contains(tensors[index])) {
      return MakeInvalidModelError("the blockwise {} are tensor {}, which is not a numeric constant", name, index);
    }
    const Tensor& parameter = tensors[index];
    TENON_ASSIGN(const Extents strides, GetStrides(name, parameter.stored_shape));
    const size_t count = ElementCount(parameter.stored_shape);
    const size_t run_count = ElementCount(shape_) / run_length_;
    if (!MemoryBudget::ChargeBytes(std::max(count, run_count) * sizeof(float)))
      return MakeInvalidModelError("{} blockwise {} exceed the loader's memory budget", std::max(count, run_count),
                                   name);
    std::vector<float> values(count);
    ToFloat({parameter.type, parameter.stored_shape, parameter.data.data()}, 0, values);
    if (count == run_count) return values;

    std::vector<float> expanded(run_count);
    for (size_t run = 0; run < run_count; ++run) {
      int64_t element = static_cast<int64_t>(run) * run_length_;
      int64_t block = 0;
      for (size_t axis = shape_.size(); axis-- > 0; element /= shape_[axis]) {
        block += element % shape_[axis] / block_shape_[axis] * strides[axis];
      }
      expanded[run] = values[block];
    }
    return expanded;
  }

 private:
  BlockGrid(std::vector<int64_t> shape, std::vector<int64_t> block_shape, bool has_block_shape)
      : shape_(std::move(shape)), block_shape_(std::move(block_shape)), has_block_shape_(has_block_shape) {
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      block_counts_.push_back((shape_[axis] + block_shape_[axis] - 1) / block_shape_[axis]);
    }
    // The last block of a row may be partial.
    run_length_ = block_counts_.back() == 1 ? shape_.back() : std::gcd(shape_.back(), block_shape_.back());
  }

  // How a parameter's index advances from block to block. An extent of 1 broadcasts.
  Result<Extents> GetStrides(const char* name, const std::vector<int64_t>& parameter_shape) const {
    const int64_t count = ElementCount(parameter_shape);
    // Files with only block_size store their parameters in any shape.
    if (!has_block_shape_ && count == ElementCount(block_counts_)) return DenseStrides(block_counts_);
    if (count == 1) return Extents(shape_.size(), 0);
    Extents strides = DenseStrides(parameter_shape);
    bool fits = parameter_shape.size() == shape_.size();
    for (size_t axis = 0; fits && axis < shape_.size(); ++axis) {
      fits = parameter_shape[axis] == 1 || parameter_shape[axis] == block_counts_[axis];
      if (parameter_shape[axis] == 1) strides[axis] = 0;
    }
    if (fits) return strides;
    return MakeInvalidModelError("the blockwise {} have shape {}; expected {}, for blocks of {} in the shape {}", name,
                                 ToString(parameter_shape), ToString(block_counts_), ToString(block_shape_),
                                 ToString(shape_));
  }

  std::vector<int64_t> shape_;
  std::vector<int64_t> block_shape_;
  std::vector<int64_t> block_counts_;
  bool has_block_shape_;
  int64_t run_length_;
};

Result<StoredQuantization> ReadBlockwise(const schema::Blockwise& stored, const Tensor& tensor,
                                         const std::vector<Tensor>& tensors) {
  TENON_ASSIGN(const BlockGrid grid, BlockGrid::Create(stored, tensor.stored_shape));
  StoredQuantization quantization = {.block_size = grid.run_length()};
  TENON_ASSIGN(quantization.scales, grid.ReadParameter("scales", tensors, stored.scales()));
  if (stored.zero_points() >= 0) {
    TENON_ASSIGN(quantization.zero_points, grid.ReadParameter("zero points", tensors, stored.zero_points()));
  }
  return quantization;
}

Result<StoredQuantization> ReadPerAxis(const schema::Quantization& stored, const Tensor& tensor) {
  StoredQuantization quantization = {ReadList<float>(stored.scales()), ReadList<float>(stored.zero_points())};
  if (quantization.scales == std::vector{0.0F}) return StoredQuantization();
  if (quantization.scales.size() <= 1) return quantization;
  const std::vector<int64_t>& shape = tensor.stored_shape;
  // Old converters gave a bias its filter's axis.
  const int axis = quantization.axis = shape.size() == 1 ? 0 : stored.axis();
  if (axis < 0 || axis >= std::ssize(shape) || shape[axis] != std::ssize(quantization.scales)) {
    return MakeInvalidModelError("{} scales do not fit axis {} of shape {}; expected one for each index of that axis",
                                 quantization.scales.size(), axis, ToString(shape));
  }
  return quantization;
}

bool IsBlockwise(const VerifiedFlatBuffer& source, const schema::Quantization& stored) {
  using Details = schema::QuantizationDetails;
  return stored.details_type() ==
         (source.is_circle ? Details::MultiAxis : Details::Blockwise);  // See schema/model.fbs.
}

std::vector<int64_t> MakeBlockwiseKey(const schema::Blockwise& stored, const Tensor& tensor,
                                      const std::vector<Tensor>& tensors) {
  std::vector<int64_t> key = {stored.block_size(), stored.zero_points() >= 0};
  const auto add_tensor = [&](const Tensor& each) {
    key.append_range(std::array<int64_t, 3>{reinterpret_cast<intptr_t>(each.data.data()), std::to_underlying(each.type),
                                            std::ssize(each.stored_shape)});
    key.append_range(each.stored_shape);
  };
  add_tensor(tensor);
  for (const int32_t index : {stored.scales(), stored.zero_points()})
    add_tensor(index >= 0 && index < std::ssize(tensors) ? tensors[index] : Tensor());
  key.append_range(ReadList<int64_t>(stored.block_shape()));
  return key;
}

Result<StoredQuantization> ReadParameters(const VerifiedFlatBuffer& source, const schema::Quantization& stored,
                                          const std::vector<Tensor>& tensors, const Tensor& tensor) {
  using Details = schema::QuantizationDetails;
  const Details details = stored.details_type();
  if (details == Details::NONE) return ReadPerAxis(stored, tensor);
  if (IsBlockwise(source, stored)) {
    if (!stored.details()) return MakeInvalidModelError("the BlockwiseQuantization table is missing");
    return ReadBlockwise(*static_cast<const schema::Blockwise*>(stored.details()), tensor, tensors);
  }
  const char* other_kind = source.is_circle ? "MXQuantization" : "MultiAxisQuantization";
  return MakeUnsupportedError("{} is not supported. Quantize per tensor, channel or block.",
                              details == Details::CustomQuantization ? "CustomQuantization" : other_kind);
}

// Returns the converted elements, which the tensor owns.
Result<std::span<float>> ConvertToFloat32(Tensor& tensor) {
  const size_t count = ElementCount(tensor.stored_shape);
  HostBuffer block;
  TENON_TRY(block.Reserve(count * sizeof(float)));
  const std::span values(reinterpret_cast<float*>(block.data()), count);
  ToFloat({tensor.type, tensor.stored_shape, tensor.data.data(), tensor.quantization.get()}, 0, values);
  tensor.type = DataType::kFloat32;
  tensor.quantization.reset();
  tensor.data = SharedBytes(block, values.size_bytes());
  return values;
}

// The plugin ABI has integer zero points only.
Status ApplyFractionalZeroPoints(const StoredQuantization& quantization, Tensor& tensor) {
  if (!tensor.is_constant()) {
    return MakeUnsupportedError(
        "fractional zero points are supported only for constants. Export the model with integer zero points.");
  }
  TENON_ASSIGN(const std::span<float> values, ConvertToFloat32(tensor));
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t run = i / quantization.block_size;
    values[i] = quantization.scales[run] * (values[i] - quantization.zero_points[run]);
  }
  return {};
}

Status ApplyQuantization(StoredQuantization quantization, Tensor& tensor) {
  std::vector<float>& scales = quantization.scales;
  std::vector<float>& zero_points = quantization.zero_points;
  if (scales.empty()) return {};
  if (zero_points.size() == 1) zero_points.resize(scales.size(), zero_points[0]);
  if (!zero_points.empty() && zero_points.size() != scales.size()) {
    return MakeInvalidModelError("the quantization has {} scales but {} zero points; expected equal counts",
                                 scales.size(), zero_points.size());
  }
  // Converters leave meaningless parameters on tensors of other types.
  const bool is_quantizable = (kQuantized | kPackedQuantized).Contains(TypeSet::Quantized(tensor.type));
  constexpr float kMaxZeroPoint = 1 << 20;
  if (!std::ranges::all_of(scales, [](float scale) { return std::isfinite(scale); }) ||
      !std::ranges::all_of(zero_points, [](float point) { return std::abs(point) <= kMaxZeroPoint; })) {
    return is_quantizable
               ? MakeInvalidModelError(
                     "a scale or a zero point is out of range; expected finite scales, and zero points within +/-{}",
                     static_cast<int>(kMaxZeroPoint))
               : Status();
  }
  if (std::ranges::any_of(zero_points, [](float point) { return point != std::trunc(point); })) {
    return is_quantizable ? ApplyFractionalZeroPoints(quantization, tensor) : Status();
  }
  std::vector<int32_t> integer_zero_points(zero_points.begin(), zero_points.end());
  integer_zero_points.resize(scales.size());
  // Discarded pages read as zeros and take no memory. Blockwise zero points would take a quarter as much as the
  // weights.
  if (zero_points.empty()) DiscardPages(std::as_writable_bytes(std::span(integer_zero_points)));
  tensor.quantization = std::make_shared<const Quantization>(std::move(scales), std::move(integer_zero_points),
                                                             quantization.axis, quantization.block_size);
  return {};
}

}  // namespace

Status ReadQuantization(const VerifiedFlatBuffer& source, const schema::Quantization& stored,
                        const std::vector<Tensor>& tensors, BlockwiseQuantizations& blockwise, Tensor& tensor) {
  std::shared_ptr<const Quantization>* shared = nullptr;
  if (IsBlockwise(source, stored) && stored.details()) {
    shared = &blockwise[MakeBlockwiseKey(*static_cast<const schema::Blockwise*>(stored.details()), tensor, tensors)];
    tensor.quantization = *shared;
    if (*shared) return {};
  }
  TENON_ASSIGN(StoredQuantization quantization, ReadParameters(source, stored, tensors, tensor));
  TENON_TRY(ApplyQuantization(std::move(quantization), tensor));
  if (shared) *shared = tensor.quantization;
  return {};
}

Status DequantizeConstant(Tensor& tensor) {
  TENON_TRY(ConvertToFloat32(tensor));
  return {};
}

}  // namespace tenon
