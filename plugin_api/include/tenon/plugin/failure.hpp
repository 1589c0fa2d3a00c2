// Inside a C++ plugin, failure is an exception. At the boundary it becomes a code and a message.
#pragma once

#include <cstdio>
#include <new>
#include <stdexcept>
#include <string>

#include "tenon/plugin.h"

namespace tenon::plugin {

class Failure : public std::runtime_error {
 public:
  Failure(TenonCode code, const std::string& reason) : runtime_error(reason), code_(code) {}
  TenonCode code() const { return code_; }

 private:
  TenonCode code_;
};

namespace detail {

// Set by Export. Called within a handler, it rethrows the current exception, as a Failure if it is the vendor SDK's.
__attribute__((visibility("hidden"))) inline void (*rethrow_translated)() = nullptr;

}  // namespace detail

// Runs `body`, and converts whatever it throws to a code and a message.
template <class Body>
TenonCode Guard(TenonMessage* error, const Body& body) noexcept {
  const auto fail = [error](TenonCode code, const char* reason) {
    std::snprintf(error->text, sizeof error->text, "%s", reason);
    return code;
  };
  try {
    try {
      body();
    } catch (...) {
      if (detail::rethrow_translated) detail::rethrow_translated();
      throw;
    }
    return TENON_OK;
  } catch (const Failure& failure) {
    return fail(failure.code(), failure.what());
  } catch (const std::bad_alloc&) {
    return fail(TENON_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::exception& exception) {
    return fail(TENON_FAILED, exception.what());
  } catch (...) {
    return fail(TENON_FAILED, "an exception of unknown type");
  }
}

}  // namespace tenon::plugin
