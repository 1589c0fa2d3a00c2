// The thread pool that core and every plugin share, so that their threads never compete.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace tenon {

class WorkerThreads;

class ThreadPool {
 public:
  using Task = void (*)(void* argument, size_t worker, size_t index);

  // The process's pool of that many threads, the caller's included. 0 means GetDefaultThreadCount().
  static std::shared_ptr<ThreadPool> GetShared(int threads);

  explicit ThreadPool(size_t threads = 1);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  size_t size() const { return size_; }

  // Calls `task` for each index below `count`. Concurrent calls share the workers; a nested call runs inline.
  void ParallelFor(size_t count, Task task, void* argument);

  // Calls `body(begin, end)` on ranges that cover [0, count). `cost` is the work per item, in arithmetic operations.
  template <class Body>
  void ForRanges(int64_t count, int64_t cost, const Body& body) {
    constexpr double kMinCostPerTask = 32768;
    const double max_tasks = static_cast<double>(count) * static_cast<double>(cost) / kMinCostPerTask;
    const auto tasks = std::min(count, static_cast<int64_t>(std::min(max_tasks, 4.0 * static_cast<double>(size_))));
    if (size_ == 1 || tasks <= 1) return body(int64_t{0}, count);
    auto run_range = [&](int64_t task) { body(count * task / tasks, count * (task + 1) / tasks); };
    const Task call = [](void* run, size_t, size_t task) {
      (*static_cast<decltype(run_range)*>(run))(static_cast<int64_t>(task));
    };
    ParallelFor(tasks, call, &run_range);
  }

 private:
  WorkerThreads& GetOrStartWorkers();

  size_t size_;
  std::atomic<WorkerThreads*> workers_ = nullptr;  // Started on first use: many models never need them.
};

}  // namespace tenon
