// For internal operations that fail only on a bug in the suite or an allocation failure.
#pragma once

#include <stdexcept>

#include "tenon/result.h"

namespace tenon::conform {

inline void ThrowIfError(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.error().message);
}

template <class T>
T ValueOrThrow(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.error().message);
  return *std::move(result);
}

}  // namespace tenon::conform
