// Creating errors, adding context to them, and propagating them.
#pragma once

#include <fmt/core.h>

#include <string_view>

#include "tenon/result.h"

namespace tenon {

Error FormatError(ErrorCode code, fmt::string_view format, fmt::format_args arguments);

template <class... Args>
Error MakeError(ErrorCode code, fmt::format_string<Args...> format, Args&&... arguments) {
  return FormatError(code, format, fmt::make_format_args(arguments...));
}
template <class... Args>
Error MakeInvalidInputError(fmt::format_string<Args...> format, Args&&... arguments) {
  return FormatError(ErrorCode::kInvalidInput, format, fmt::make_format_args(arguments...));
}
template <class... Args>
Error MakeInvalidModelError(fmt::format_string<Args...> format, Args&&... arguments) {
  return FormatError(ErrorCode::kInvalidModel, format, fmt::make_format_args(arguments...));
}
template <class... Args>
Error MakeUnsupportedError(fmt::format_string<Args...> format, Args&&... arguments) {
  return FormatError(ErrorCode::kUnsupported, format, fmt::make_format_args(arguments...));
}

// "context: message". Each layer adds what only it knows.
Error AddErrorContext(std::string_view context, const Error& error);

}  // namespace tenon

// Returns the error, if the Status or Result holds one.
#define TENON_TRY(...)                                                               \
  do {                                                                               \
    if (const auto& tenon_outcome = (__VA_ARGS__); !tenon_outcome.ok()) [[unlikely]] \
      return tenon_outcome.error();                                                  \
  } while (false)

// Returns the Result's error, or moves its value into `target`, which may be a declaration.
#define TENON_ASSIGN(target, ...) TENON_ASSIGN_THROUGH(TENON_JOIN(tenon_result_, __LINE__), target, __VA_ARGS__)
// NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot be parenthesised.
#define TENON_ASSIGN_THROUGH(result, target, ...) \
  auto result = (__VA_ARGS__);                    \
  if (!result.ok()) [[unlikely]]                  \
    return result.error();                        \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define TENON_JOIN(a, b) TENON_JOIN_EXPANDED(a, b)
#define TENON_JOIN_EXPANDED(a, b) a##b
