#include "core/load/tensors.h"

#include <algorithm>
#include <cstring>

#include "core/base/text.h"
#include "core/load/ggml.h"
#include "core/load/known_fields.h"
#include "core/load/sparse.h"
#include "core/shape/bounds.h"

namespace tenon {
namespace {

Result<DataType> ReadType(const VerifiedFlatBuffer& source, schema::TensorType type) {
  using schema::TensorType;
  if (source.is_circle && type == TensorType::CIRCLE_UINT4) return DataType::kUInt4;
  if (type < TensorType::FLOAT32 || type > (source.is_circle ? TensorType::BFLOAT16 : TensorType::UINT4)) {
    return MakeUnsupportedError(
        "element type {} ({}) is not supported in a {} file. Export the model with another type.",
        schema::EnumNameTensorType(type), static_cast<int>(type), source.is_circle ? ".circle" : ".tflite");
  }
  return static_cast<DataType>(type);
}

Status ReadShape(const schema::Tensor& stored, Tensor& tensor) {
  std::vector<int64_t>& shape = tensor.stored_shape;
  std::vector<int64_t>& signature = tensor.stored_signature;
  if (const uint32_t rank = std::max(GetLength(stored.shape()), GetLength(stored.shape_signature())); rank > kMaxRank) {
    return MakeError(ErrorCode::kLimitExceeded, "rank {} is too large; the maximum is {}", rank, kMaxRank);
  }
  shape = ReadList<int64_t>(stored.shape());
  signature = ReadList<int64_t>(stored.shape_signature());
  if (!signature.empty() && signature.size() != shape.size()) {
    return MakeInvalidModelError("shape_signature {} has rank {}, but shape {} has rank {}. Export the model again.",
                                 ToString(signature), signature.size(), ToString(shape), shape.size());
  }
  // Some writers put the -1 in the shape itself.
  if (signature.empty() && std::ranges::any_of(shape, [](int64_t dim) { return dim < 0; })) signature = shape;
  if (std::ranges::any_of(signature, [](int64_t dim) { return dim < -1; })) {
    return MakeInvalidModelError(
        "shape_signature {} has a dimension below -1, which is the value for unknown. Export the "
        "model again.",
        ToString(signature));
  }
  std::ranges::replace_if(shape, [](int64_t dim) { return dim < 0; }, 1);
  if (IsTooLarge(ToShape(shape))) return MakeInvalidModelError("shape {} is too large", ToString(shape));
  return {};
}

// Any byte but 0 means true in a file, while a C++ bool can hold only 1.
Result<SharedBytes> NormalizeBools(const SharedBytes& bools) {
  HostBuffer block;
  TENON_TRY(block.Reserve(bools.size()));
  std::ranges::transform(bools.span(), block.data(), [](std::byte each) { return std::min(each, std::byte{1}); });
  return SharedBytes(block, bools.size());
}

Result<SharedBytes> FindTensorData(const VerifiedFlatBuffer& source, const schema::Tensor& stored) {
  uint32_t value = 0;
  if (flatbuffers::IsFieldPresent(&stored, schema::Tensor::VT_STORED_ELSEWHERE)) {
    const auto& table = reinterpret_cast<const flatbuffers::Table&>(stored);
    // Only one byte is verified, but the model's bytes are padded.
    std::memcpy(&value, table.GetAddressOf(schema::Tensor::VT_STORED_ELSEWHERE), source.is_circle ? 1 : sizeof value);
  }
  if (value == 0) return source.GetBuffer(stored.buffer());
  if (source.is_circle) {
    return MakeUnsupportedError("compression_type {} is not supported. Export the model with uncompressed weights.",
                                value);
  }
  const auto buffer = source.external_weights.buffers.find(value);
  if (buffer == source.external_weights.buffers.end())
    return MakeInvalidModelError("there is no external buffer {}", value);
  return buffer->second;
}

Status ReadData(const schema::Tensor& stored, SharedBytes data, Tensor& tensor) {
  if (!data) return {};
  const size_t bytes = BytesOf(tensor.type, ElementCount(tensor.stored_shape));
  if (stored.sparsity()) {
    TENON_ASSIGN(data, Densify(*stored.sparsity(), tensor, data));
  }
  if (data.size() < bytes) {
    return MakeInvalidModelError("the buffer has {} bytes of data, but {} {} requires {}", data.size(),
                                 NameOf(tensor.type), ToString(tensor.stored_shape), bytes);
  }
  tensor.data = BitsOf(tensor.type) == 0 ? data : data.Slice(0, bytes);
  // Files align their constants to 4 bytes at best.
  if (reinterpret_cast<uintptr_t>(data.data()) % std::clamp(BitsOf(tensor.type) / 8, 1, 8) != 0) {
    TENON_ASSIGN(tensor.data, SharedBytes::CopyFrom(tensor.data.span()));
  }
  if (tensor.type == DataType::kBool) {
    TENON_ASSIGN(tensor.data, NormalizeBools(tensor.data));
  }
  tensor.shape = ToShape(tensor.stored_shape);
  return {};
}

Status ReadTensor(const VerifiedFlatBuffer& source, const schema::Tensor& stored, Tensor& tensor) {
  tensor.name = ReadText(stored.name());
  tensor.is_variable = stored.is_variable();
  TENON_TRY(CheckKnownFields(stored));
  TENON_TRY(ReadShape(stored, tensor));
  TENON_ASSIGN(SharedBytes data, FindTensorData(source, stored));
  tensor.has_stored_rank = stored.has_rank() || !source.sets_has_rank || !tensor.stored_shape.empty() || data;
  if (source.is_circle && IsGgmlType(stored.type())) return DecodeGgmlBlocks(stored.type(), data, tensor);
  TENON_ASSIGN(tensor.type, ReadType(source, stored.type()));
  return ReadData(stored, std::move(data), tensor);
}

}  // namespace

Result<std::vector<Tensor>> ReadTensors(const VerifiedFlatBuffer& source, const schema::Subgraph& subgraph,
                                        BlockwiseQuantizations& blockwise) {
  const std::vector<const schema::Tensor*> stored = ReadTables(subgraph.tensors());
  std::vector<Tensor> tensors(stored.size());
  const auto add_tensor_context = [&](size_t i, const Status& status) {
    return MakeError(status.error().code, "tensor {}: {} (tensor name: {})", i, status.error().message,
                     QuoteName(tensors[i].name));
  };
  for (size_t i = 0; i < stored.size(); ++i) {
    if (const Status read = ReadTensor(source, *stored[i], tensors[i]); !read.ok()) return add_tensor_context(i, read);
  }
  // Afterwards, because blockwise scales are tensors themselves.
  for (size_t i = 0; i < stored.size(); ++i) {
    if (!stored[i]->quantization() || IsGgmlType(stored[i]->type())) continue;
    const Status read = ReadQuantization(source, *stored[i]->quantization(), tensors, blockwise, tensors[i]);
    if (!read.ok()) return add_tensor_context(i, read);
  }
  return tensors;
}

}  // namespace tenon
