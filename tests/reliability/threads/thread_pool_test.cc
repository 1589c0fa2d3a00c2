// Concurrent and nested jobs on one pool.
#include "core/base/thread_pool.h"

#include <gtest/gtest.h>

#include <array>
#include <cfenv>
#include <functional>
#include <latch>
#include <numeric>
#include <thread>
#include <vector>

namespace tenon::testing {
namespace {

template <class Body>
void RunParallelFor(ThreadPool& pool, size_t count, Body body) {
  const auto task = [](void* erased, size_t worker, size_t index) { (*static_cast<Body*>(erased))(worker, index); };
  pool.ParallelFor(count, task, &body);
}

// The two tasks of a job can meet only if a worker thread runs one of them.
void RunOnCallerAndWorker(ThreadPool& pool, const std::function<void()>& body) {
  std::latch both_started(2);
  RunParallelFor(pool, 2, [&](size_t, size_t) {
    both_started.arrive_and_wait();
    body();
  });
}

TEST(ThreadPool, GivesWorkersToConcurrentJobs) {
  ThreadPool pool(3);
  std::latch all_started(4);
  std::atomic<int> overlapping_task_count = 0;
  const auto run_job = [&] {
    RunOnCallerAndWorker(pool, [&] {
      all_started.arrive_and_wait();
      ++overlapping_task_count;
    });
  };
  std::thread other_caller(run_job);
  run_job();
  other_caller.join();
  EXPECT_EQ(overlapping_task_count, 4);
}

TEST(ThreadPool, RunsEachIndexOnceWithExclusiveWorkerNumbers) {
  constexpr size_t kThreadCount = 4, kIndexCount = 37, kCallerCount = 20;
  ThreadPool pool(kThreadCount);
  std::vector<std::jthread> callers(kCallerCount);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int iteration = 0; iteration < 100; ++iteration) {
        // Not atomic, so ThreadSanitizer reports overlapping tasks that share a worker number.
        std::array<size_t, kThreadCount> task_counts = {};
        std::vector<int> visit_counts(kIndexCount);
        RunParallelFor(pool, kIndexCount, [&](size_t worker, size_t index) {
          ++task_counts.at(worker);
          ++visit_counts[index];
        });
        ASSERT_EQ(std::reduce(task_counts.begin(), task_counts.end()), kIndexCount);
        ASSERT_EQ(visit_counts, std::vector(kIndexCount, 1));
      }
    });
  }
}

TEST(ThreadPool, RunsNestedJobInlineAsWorkerZero) {
  ThreadPool pool(4);
  RunOnCallerAndWorker(pool, [&] {
    RunParallelFor(pool, 1000, [outer_thread = std::this_thread::get_id()](size_t worker, size_t) {
      EXPECT_EQ(worker, 0);
      EXPECT_EQ(std::this_thread::get_id(), outer_thread);
    });
  });
}

TEST(ThreadPool, RestoresRoundingModeAfterEachJob) {
  ThreadPool pool(2);
  RunOnCallerAndWorker(pool, [] { std::fesetround(FE_UPWARD); });
  EXPECT_EQ(std::fegetround(), FE_TONEAREST);
  RunOnCallerAndWorker(pool, [] { EXPECT_EQ(std::fegetround(), FE_TONEAREST); });
}

}  // namespace
}  // namespace tenon::testing
