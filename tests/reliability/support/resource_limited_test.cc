#include "tests/reliability/support/resource_limited_test.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>

namespace tenon::testing {
namespace {

// Returns the previous limit.
template <class Resource>
rlimit SetSoftLimit(Resource resource, rlim_t max_value) {
  rlimit before;
  getrlimit(resource, &before);
  const rlimit limit = {std::min(max_value, before.rlim_max), before.rlim_max};
  EXPECT_EQ(setrlimit(resource, &limit), 0);
  return before;
}

size_t GetAddressSpaceBytes() {
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * getpagesize();
}

// Far more than any test needs, and far less than it would use if a Tenon limit were not enforced.
constexpr rlim_t kCpuSeconds = 60;

}  // namespace

ResourceLimitedTest::ResourceLimitedTest()
    : memory_(SetSoftLimit(RLIMIT_AS, GetAddressSpaceBytes() + kMemoryLimit)),
      time_(SetSoftLimit(RLIMIT_CPU, std::clock() / CLOCKS_PER_SEC + kCpuSeconds)) {}

ResourceLimitedTest::~ResourceLimitedTest() {
  setrlimit(RLIMIT_AS, &memory_);
  setrlimit(RLIMIT_CPU, &time_);
}

}  // namespace tenon::testing
