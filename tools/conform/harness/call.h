// Calls into the plugin. Each is recorded in SharedProgressState, and checked against the rules common to all calls.
#pragma once

#include <functional>
#include <string>

#include "tenon/plugin.h"
#include "tools/conform/check_outcome.h"

namespace tenon::conform {

struct CallResult {
  const char* call;
  TenonCode code;
  std::string reason;

  // Both throw a CheckOutcome if the call failed. The second treats TENON_UNSUPPORTED and TENON_OUT_OF_MEMORY as
  // declined.
  void RequireSuccess() const;
  void RequireSuccessOrDecline() const;
  // As in "resize returned TENON_FAILED (the reason)".
  std::string Describe() const;
};

CallResult CallWithMessage(const char* name, const std::function<TenonCode(TenonMessage*)>& call);

// For a function whose last parameter is its TenonMessage.
template <class Function, class... Args>
CallResult Call(const char* name, Function function, Args... arguments) {
  return CallWithMessage(name, [&](TenonMessage* message) { return function(arguments..., message); });
}

// For a function that returns no code. Adds no exceptions, so a destructor may use it.
void CallWithoutResult(const char* name, const std::function<void()>& call);

}  // namespace tenon::conform
