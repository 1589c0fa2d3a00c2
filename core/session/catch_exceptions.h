// Converts exceptions to errors. The API does not throw, but the standard library and an app's callbacks may throw.
#pragma once

#include <exception>
#include <new>
#include <stdexcept>

#include "core/base/errors.h"
#include "core/platform/mapped_pages.h"

namespace tenon {

template <class Body>
auto CatchExceptions(const Body& body) -> decltype(body()) {
  try {
    // A result computed from a mapped file that changed must not reach the app.
    TENON_TRY(CheckMappedFiles());
    auto result = body();
    TENON_TRY(CheckMappedFiles());
    return result;
  } catch (const std::bad_alloc&) {
    return Error{ErrorCode::kOutOfMemory, "out of memory"};
  } catch (const std::length_error&) {
    return Error{ErrorCode::kOutOfMemory, "out of memory"};
  } catch (const std::exception& exception) {
    return Error{ErrorCode::kInternal, exception.what()};
  }
}

}  // namespace tenon
