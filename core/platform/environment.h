// The process's environment variables and user, and the machine's boot.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tenon {

struct UserIdentity {
  uint32_t effective_user_id;
  std::vector<uint32_t> group_ids;
};

// Empty if the variable is unset, or if the process is setuid and so must not trust its caller.
std::string GetTrustedEnvironmentVariable(const char* name);
// Each is "NAME=VALUE".
std::vector<std::string> ListEnvironmentVariables();
UserIdentity GetUserIdentity();
// Differs after each reboot.
std::string ReadBootId();

}  // namespace tenon
