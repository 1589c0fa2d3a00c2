#include "tools/conform/harness/test_thread_pool.h"

#include <functional>
#include <latch>
#include <thread>
#include <utility>
#include <vector>

#include "core/base/thread_pool.h"

namespace tenon::conform {
namespace {

thread_local bool is_in_task = false;

// Uses ThreadPool, so that tasks get its denormal mode.
void RunInTaskContext(std::function<void()> body) {
  const bool was_in_task = std::exchange(is_in_task, true);
  ThreadPool(1).ParallelFor(1, [](void* erased, size_t, size_t) { (*static_cast<decltype(body)*>(erased))(); }, &body);
  is_in_task = was_in_task;
}

void ParallelFor(const TenonThreads* self, size_t count, TenonTask task, void* argument) {
  const auto& pool = *static_cast<const TestThreadPool*>(self);
  if (is_in_task || !pool.is_concurrent || count < 2) {
    const size_t used_worker_count = is_in_task ? 1 : pool.worker_count;
    return RunInTaskContext([&] {
      for (size_t iteration = 0; iteration < count; ++iteration) {
        task(argument, used_worker_count - 1 - iteration % used_worker_count,
             iteration % 2 == 0 ? count - 1 - iteration / 2 : iteration / 2);
      }
    });
  }
  std::latch ready(static_cast<ptrdiff_t>(pool.worker_count));
  const auto work = [&](size_t worker) {
    ready.arrive_and_wait();
    RunInTaskContext([&] {
      for (size_t index = worker; index < count; index += pool.worker_count) task(argument, worker, index);
    });
  };
  std::vector<std::jthread> threads(pool.worker_count);
  for (size_t worker = 0; worker < threads.size(); ++worker) threads[worker] = std::jthread(work, worker);
}

}  // namespace

TestThreadPool::TestThreadPool(size_t count, bool is_concurrent)
    : TenonThreads{sizeof(TenonThreads), count, ParallelFor}, is_concurrent(is_concurrent) {}

}  // namespace tenon::conform
