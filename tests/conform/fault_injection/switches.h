// A small plugin that is correct unless a switch injects a fault. Other switches select unusual but legal behavior.
// TENON_TEST_SWITCHES lists the enabled switches, separated by spaces.
#pragma once

#include <cstdlib>
#include <string>
#include <string_view>

namespace fault_injection {

// TENON_TEST_SWITCHES has their names, with spaces between.
inline bool IsEnabled(std::string_view name) {
  static const char* const kSwitches = std::getenv("TENON_TEST_SWITCHES");
  for (std::string_view rest = kSwitches ? kSwitches : ""; !rest.empty();) {
    const std::string_view first = rest.substr(0, rest.find(' '));
    if (first == name) return true;
    rest.remove_prefix(std::min(rest.size(), first.size() + 1));
  }
  return false;
}

// Leaks memory through a volatile pointer, so that the compiler cannot remove the allocation.
inline void LeakIf(std::string_view name) {
  [[maybe_unused]] static void* volatile leaked = nullptr;
  if (IsEnabled(name)) leaked = std::malloc(24);
}

}  // namespace fault_injection
