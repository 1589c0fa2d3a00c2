#include "core/api/c/handles.h"

#include <algorithm>
#include <cstring>

namespace tenon::c {
namespace {

static_assert(static_cast<int>(ErrorCode::kInternal) == TENON_ERROR_INTERNAL);
static_assert(static_cast<int>(DataType::kUInt4) == TENON_DTYPE_UINT4);
static_assert(std::size(tenon_tensor().shape) == kMaxRank);

// For when there is no memory even to report an error.
tenon_error out_of_memory = {{ErrorCode::kOutOfMemory, "out of memory"}};

}  // namespace

tenon_error* ToError(const Status& status) noexcept {
  try {
    return status.ok() ? nullptr : new tenon_error{status.error()};
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  }
}

Status ReturnText(const std::string& text, char** result) {
  char* copy = strdup(text.c_str());
  if (copy == nullptr) return out_of_memory.error;
  *result = copy;
  return {};
}

const Options& GetOptions(const tenon_options* options) {
  static const Options kDefaults;
  return options != nullptr ? options->options : kDefaults;
}

Result<std::vector<int64_t>> ReadShape(const tenon_tensor& tensor) {
  if (tensor.rank < 0 || tensor.rank > kMaxRank)
    return MakeInvalidInputError("a tensor has a rank of {}; expected 0 to {}", tensor.rank, kMaxRank);
  return std::vector<int64_t>(tensor.shape, tensor.shape + tensor.rank);
}

Result<NamedShapes> ReadNamedShapes(const tenon_tensor* tensors, size_t count) {
  NamedShapes shapes;
  for (size_t i = 0; i < count; ++i) {
    if (tensors == nullptr || tensors[i].name == nullptr)
      return MakeInvalidInputError("tensor {} or its name is NULL; expected the name of an input", i);
    TENON_ASSIGN(shapes[tensors[i].name], ReadShape(tensors[i]));
  }
  return shapes;
}

tenon_tensor ToTensor(DataType type, std::span<const int64_t> shape, std::span<const std::byte> bytes,
                      const Quantization* quantization) {
  tenon_tensor tensor = {.name = "",
                         .rank = static_cast<int32_t>(shape.size()),
                         .dtype = static_cast<int32_t>(type),
                         .data = const_cast<std::byte*>(bytes.data()),
                         .bytes = bytes.size()};
  std::ranges::copy(shape, tensor.shape);
  if (quantization != nullptr && quantization->per_tensor()) {
    tensor.scale = quantization->scales[0];
    tensor.zero_point = quantization->zero_points[0];
  }
  return tensor;
}

}  // namespace tenon::c

int tenon_error_code(const tenon_error* error) { return error != nullptr ? static_cast<int>(error->error.code) : -1; }

const char* tenon_error_message(const tenon_error* error) {
  return error != nullptr ? error->error.message.c_str() : "";
}

void tenon_error_free(tenon_error* error) {
  if (error != &tenon::c::out_of_memory) delete error;
}

void tenon_text_free(char* text) { std::free(text); }
