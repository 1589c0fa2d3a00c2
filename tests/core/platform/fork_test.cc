// Locks that another thread holds during a fork.
#include "core/platform/fork.h"

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <latch>
#include <thread>

namespace tenon::testing {
namespace {

// Returns waitpid's status for a child that exits with 0 if `predicate` holds.
template <class Predicate>
int EvaluateInChild(const Predicate& predicate) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(predicate() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST(Fork, WaitsForHolderOfDelayingMutex) {
  ForkDelayingMutex mutex;
  bool is_update_complete = false;
  std::latch locked(1);
  const std::jthread holder([&] {
    const std::scoped_lock lock(mutex);
    locked.count_down();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    is_update_complete = true;
  });
  locked.wait();
  const auto read_under_lock = [&] {
    const std::scoped_lock lock(mutex);
    return is_update_complete;
  };
  EXPECT_EQ(EvaluateInChild(read_under_lock), 0);
}

TEST(Fork, UnlocksResetMutexInChild) {
  ForkResetMutex mutex;
  const int parent_generation = GetForkGeneration();
  const std::scoped_lock parent_lock(mutex);
  const auto compare_under_lock = [&] {
    const std::scoped_lock lock(mutex);
    return GetForkGeneration() == parent_generation + 1;
  };
  EXPECT_EQ(EvaluateInChild(compare_under_lock), 0);
}

}  // namespace
}  // namespace tenon::testing
