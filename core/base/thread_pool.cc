#include "core/base/thread_pool.h"

#include <map>

#include "core/base/denormals.h"
#include "core/base/worker_threads.h"
#include "core/platform/fork.h"
#include "core/platform/system_resources.h"

namespace tenon {
namespace {

constinit ForkDelayingMutex pool_mutex;

}  // namespace

std::shared_ptr<ThreadPool> ThreadPool::GetShared(int threads) {
  if (threads <= 0) threads = GetDefaultThreadCount();
  const std::scoped_lock lock(pool_mutex);
  static std::map<int, std::weak_ptr<ThreadPool>> pools;
  std::shared_ptr<ThreadPool> pool = pools[threads].lock();
  if (!pool) pools[threads] = pool = std::make_shared<ThreadPool>(threads);
  return pool;
}

ThreadPool::ThreadPool(size_t threads) : size_(threads) {}

ThreadPool::~ThreadPool() {
  if (const WorkerThreads* workers = workers_; workers && workers->is_in_this_process()) delete workers;
}

void ThreadPool::ParallelFor(size_t count, Task task, void* argument) {
  if (size_ > 1 && count > 1 && GetOrStartWorkers().TryRun(count, task, argument)) return;
  const FlushDenormals flushed;
  for (size_t index = 0; index < count; ++index) task(argument, 0, index);
}

// A forked child abandons its parent's object: the threads cannot be joined, and their locks may be held.
WorkerThreads& ThreadPool::GetOrStartWorkers() {
  const auto is_started = [this] { return workers_ != nullptr && workers_.load()->is_in_this_process(); };
  if (!is_started()) [[unlikely]] {
    const std::scoped_lock lock(pool_mutex);
    if (!is_started()) workers_ = new WorkerThreads(size_);
  }
  return *workers_;
}

}  // namespace tenon
