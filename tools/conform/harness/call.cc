#include "tools/conform/harness/call.h"

#include <cfenv>
#include <limits>

#include "tools/conform/harness/progress_state.h"

namespace tenon::conform {
namespace {

constexpr const char* kCodeNames[] = {
    "TENON_OK", "TENON_UNSUPPORTED", "TENON_INVALID_INPUT", "TENON_OUT_OF_MEMORY", "TENON_DEVICE_LOST", "TENON_FAILED"};

bool HasDefaultFloatingPointMode() {
  volatile float tiny = std::numeric_limits<float>::min();
  tiny = tiny / 4;
  volatile float one = 1;
  const bool rounds_to_nearest = one + 0x1p-30F == 1 && one - 0x1p-30F == 1;
  return rounds_to_nearest && tiny * 4 == std::numeric_limits<float>::min();
}

struct GuardedMessage {
  GuardedMessage() { guard_bytes.fill(kUntouched); }
  bool has_overflowed() const { return std::ranges::count(guard_bytes, kUntouched) < std::ssize(guard_bytes); }

  static constexpr char kUntouched = '\x7F';
  TenonMessage message = {};
  std::array<char, 2048> guard_bytes;
};

}  // namespace

std::string CallResult::Describe() const {
  return fmt::format("{} returned {}{}", call, kCodeNames[code], code == TENON_OK ? "" : " (" + reason + ")");
}

void CallResult::RequireSuccess() const {
  if (code == TENON_DEVICE_LOST) throw CheckOutcome{Outcome::kCrashed, Rule::kReturns, Describe()};
  if (code != TENON_OK) throw MakeRuleViolation(Rule::kSucceeds, "{}", Describe());
}

void CallResult::RequireSuccessOrDecline() const {
  if (code == TENON_UNSUPPORTED || code == TENON_OUT_OF_MEMORY) throw MakeDeclinedOutcome(Describe());
  RequireSuccess();
}

CallResult CallWithMessage(const char* name, const std::function<TenonCode(TenonMessage*)>& call) {
  GuardedMessage guarded;
  TenonCode code = TENON_OK;
  try {
    CallWithoutResult(name, [&] { code = call(&guarded.message); });
  } catch (...) {
    throw CheckOutcome{Outcome::kCrashed, Rule::kReturns, fmt::format("an exception escaped from {}", name)};
  }
  if (!HasDefaultFloatingPointMode()) {
    std::fesetenv(FE_DFL_ENV);
    throw MakeRuleViolation(Rule::kFloatingPointMode, "{} changed the calling thread's rounding or denormal mode",
                            name);
  }
  if (guarded.has_overflowed())
    throw MakeRuleViolation(Rule::kErrors, "{} wrote past the end of its TenonMessage", name);
  if (code == TENON_OK) return {name, code};
  if (code < 0 || code > TENON_FAILED)
    throw MakeRuleViolation(Rule::kErrors, "{} returned {}, which is not a TenonCode", name, code);
  const size_t length = strnlen(guarded.message.text, sizeof guarded.message.text);
  if (length == 0 || length == sizeof guarded.message.text) {
    throw MakeRuleViolation(Rule::kErrors, "{} returned {} with an empty or unterminated message", name,
                            kCodeNames[code]);
  }
  return {name, code, guarded.message.text};
}

void CallWithoutResult(const char* name, const std::function<void()>& call) {
  SharedProgressState::GetCurrent().RecordCall(name);
  call();
  SharedProgressState::GetCurrent().RecordCall("");
}

}  // namespace tenon::conform
