// What the C API's handles hold, and conversions between its types and those of C++.
#pragma once

#include <initializer_list>

#include "core/session/catch_exceptions.h"
#include "tenon/c_api.h"
#include "tenon/tenon.h"

struct tenon_error {
  tenon::Error error;
};
struct tenon_options {
  tenon::Options options;
};
struct tenon_model {
  tenon::Model model;
};
struct tenon_compiled_model {
  tenon::CompiledModel compiled;
};
struct tenon_session {
  tenon::Session session;
  tenon::Interface interface;  // Holds the names.
};

namespace tenon::c {

tenon_error* ToError(const Status& status) noexcept;

struct RequiredPointer {
  const char* name;
  const void* value;
};

// Wraps the body of every C function that can fail: rejects null pointers, and converts exceptions to errors.
template <class Body>
tenon_error* CallChecked(const char* function_name, std::initializer_list<RequiredPointer> parameters,
                         const Body& body) noexcept {
  return ToError(CatchExceptions([&]() -> Status {
    for (const auto& [name, value] : parameters) {
      if (value == nullptr) return MakeInvalidInputError("{}: parameter '{}' must not be NULL", function_name, name);
    }
    return body();
  }));
}

// Stores a copy of `text` in `*result`, for the caller to free with tenon_text_free.
Status ReturnText(const std::string& text, char** result);

const Options& GetOptions(const tenon_options* options);

Result<std::vector<int64_t>> ReadShape(const tenon_tensor& tensor);
Result<NamedShapes> ReadNamedShapes(const tenon_tensor* tensors, size_t count);
// `quantization` may be null.
tenon_tensor ToTensor(DataType type, std::span<const int64_t> shape, std::span<const std::byte> bytes,
                      const Quantization* quantization);

}  // namespace tenon::c
