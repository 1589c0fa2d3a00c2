#include "core/load/verified_flatbuffer.h"

#include <algorithm>

namespace tenon {
namespace {

bool SetsHasRank(const schema::Model& model) {
  return std::ranges::any_of(ReadTables(model.subgraphs()), [](const schema::Subgraph* subgraph) {
    return std::ranges::any_of(ReadTables(subgraph->tensors()), &schema::Tensor::has_rank);
  });
}

}  // namespace

Result<VerifiedFlatBuffer> VerifiedFlatBuffer::Verify(SharedBytes bytes) {
  const auto* start = reinterpret_cast<const uint8_t*>(bytes.data());
  const auto has_identifier = [&](const char* identifier) {
    return bytes.size() >= 8 && flatbuffers::BufferHasIdentifier(start, identifier);
  };
  const bool is_circle = has_identifier("CIR0");
  if (!is_circle && !has_identifier("TFL3")) {
    return MakeInvalidModelError(
        "not a .tflite or .circle model: {}. Check that the file is the model itself, not an archive "
        "or a placeholder for one.",
        bytes.size() == 0 ? "the file is empty" : "the file identifier is neither TFL3 nor CIR0");
  }
  // Data past 2 GiB is weights, which GetBuffer checks. Tables may be shared, so their count is limited separately.
  const size_t length = std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  constexpr flatbuffers::uoffset_t kMaxTableDepth = 64;
  flatbuffers::Verifier verifier(start, length, kMaxTableDepth, static_cast<flatbuffers::uoffset_t>(length / 4));
  if (!schema::VerifyModelBuffer(verifier)) {
    return MakeInvalidModelError("the file is damaged or truncated ({} bytes). Download or export the model again.",
                                 bytes.size());
  }
  const schema::Model* model = schema::GetModel(start);
  if (model->version() != 3 && (!is_circle || model->version() != 0)) {
    return MakeUnsupportedError("format version {} is not supported; expected 3. Export the model again.",
                                model->version());
  }
  return VerifiedFlatBuffer{std::move(bytes), model, is_circle, SetsHasRank(*model)};
}

Result<SharedBytes> VerifiedFlatBuffer::GetBuffer(uint32_t index) const {
  if (index == 0) return SharedBytes();
  if (index >= GetLength(model->buffers())) {
    return MakeInvalidModelError("buffer index {} is out of range; the buffer count is {}", index,
                                 GetLength(model->buffers()));
  }
  const schema::Buffer& buffer = *model->buffers()->Get(index);
  return ReadInlineOrRange(buffer.data(), buffer.offset(), buffer.size());
}

Result<SharedBytes> VerifiedFlatBuffer::ReadInlineOrRange(const flatbuffers::Vector<uint8_t>* data, uint64_t offset,
                                                          uint64_t size) const {
  if (GetLength(data) > 0)
    return bytes.Slice(reinterpret_cast<const std::byte*>(data->data()) - bytes.data(), data->size());
  if (offset <= 1 || size == 0) return SharedBytes();
  if (offset > bytes.size() || size > bytes.size() - offset) {
    return MakeInvalidModelError(
        "{} bytes at offset {} extend past the end of the file ({} bytes). The file may be truncated.", size, offset,
        bytes.size());
  }
  return bytes.Slice(offset, size);
}

}  // namespace tenon
