// A fixture that limits address space and CPU time with setrlimit.
#pragma once

#include <gtest/gtest.h>
#include <sys/resource.h>

namespace tenon::testing {

class ResourceLimitedTest : public ::testing::Test {
 protected:
  static constexpr size_t kMemoryLimit = size_t{1} << 30;  // In addition to the current address space.

  ResourceLimitedTest();
  ~ResourceLimitedTest() override;

 private:
  rlimit memory_;
  rlimit time_;
};

}  // namespace tenon::testing
