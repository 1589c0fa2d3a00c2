#include "core/platform/environment.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

namespace tenon {

std::string GetTrustedEnvironmentVariable(const char* name) {
  const char* value = secure_getenv(name);
  return value ? value : "";
}

std::vector<std::string> ListEnvironmentVariables() {
  std::vector<std::string> variables;
  for (char** variable = environ; variable && *variable; ++variable) variables.emplace_back(*variable);
  return variables;
}

UserIdentity GetUserIdentity() {
  std::vector<gid_t> group_ids(std::max(getgroups(0, nullptr), 0));
  group_ids.resize(std::max(getgroups(static_cast<int>(group_ids.size()), group_ids.data()), 0));
  return {geteuid(), std::move(group_ids)};
}

std::string ReadBootId() {
  std::string boot_id;
  std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), boot_id);
  return boot_id;
}

}  // namespace tenon
