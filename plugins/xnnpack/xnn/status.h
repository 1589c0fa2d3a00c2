// Turns XNNPACK's status codes, which are all that a release build reports, into failures.
#pragma once

#include <xnnpack.h>

#include <new>
#include <string>

#include "tenon/plugin/failure.hpp"

namespace tenon::xnnpack {

// `attempt` completes "XNNPACK could not ...".
inline void CheckXnnStatus(xnn_status status, const char* attempt) {
  if (status == xnn_status_success) return;
  if (status == xnn_status_out_of_memory) throw std::bad_alloc();
  throw plugin::Failure(TENON_UNSUPPORTED,
                        std::string("XNNPACK could not ") + attempt + " (status " + std::to_string(status) + ")");
}

}  // namespace tenon::xnnpack
