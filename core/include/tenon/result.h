// Tenon reports failure by value: every call that can fail returns a Status or a Result.
#pragma once

#include <concepts>
#include <cstdint>
#include <expected>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

namespace tenon {

enum class ErrorCode : std::uint8_t {
  kInvalidInput,  // A shape, value, name or option is wrong. Another accelerator would not help.
  kInvalidModel,  // The file is damaged, or contradicts itself.
  kUnsupported,   // Valid, but no available accelerator can run it.
  kNotFound,      // A file or plugin is missing.
  kOutOfMemory,
  kDeviceLost,
  kLimitExceeded,  // See Limits.
  kCancelled,
  kInternal,  // A bug in Tenon or in a plugin.
};

struct Error {
  ErrorCode code;
  std::string message;  // Names the cause and, where there is one, the remedy.
};

// Success, or an Error.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Error error) : error_(std::make_shared<const Error>(std::move(error))) {}

  bool ok() const { return error_ == nullptr; }
  const Error& error() const { return *error_; }

 private:
  std::shared_ptr<const Error> error_;
};

// A value, or an Error. Check ok() first: reading the one that is absent throws std::bad_expected_access.
template <class T>
class [[nodiscard]] Result {
 public:
  template <class From = T>
    requires(std::convertible_to<From, T> && !std::same_as<std::remove_cvref_t<From>, Error>)
  Result(From&& value) : state_(std::in_place, std::forward<From>(value)) {}
  Result(Error error) : state_(std::unexpect, std::move(error)) {}

  bool ok() const { return state_.has_value(); }
  const Error& error() const {
    if (ok()) throw std::bad_expected_access(Error{ErrorCode::kInternal, "error() was called on a successful Result"});
    return state_.error();
  }

  template <class Self>
  decltype(auto) operator*(this Self&& self) {
    return std::forward<Self>(self).state_.value();
  }
  auto* operator->(this auto&& self) { return &*self; }

 private:
  std::expected<T, Error> state_;
};

}  // namespace tenon
