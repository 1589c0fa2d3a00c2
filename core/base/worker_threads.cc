#include "core/base/worker_threads.h"

#include <chrono>
#include <system_error>

#include "core/base/denormals.h"
#include "core/platform/system_resources.h"

namespace tenon {
namespace {

// Long enough to bridge a resize, or an app's work between two runs.
constexpr std::chrono::milliseconds kSpinBeforeSleep(1);

thread_local bool is_in_task = false;

// Waits for up to a few microseconds. Returns whether `is_done` returned true.
template <class Condition>
bool SpinBriefly(const Condition& is_done) {
  for (int iteration = 0; iteration < 1000; ++iteration) {
    if (is_done()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
  }
  return false;
}

}  // namespace

WorkerThreads::WorkerThreads(size_t thread_count) {
  for (Job& job : jobs_) job.ranges = std::vector<IndexRange>(thread_count);
  threads_.reserve(thread_count);
  try {
    for (size_t worker = 1; worker < thread_count; ++worker) {
      threads_.emplace_back(&WorkerThreads::RunWorkerLoop, this, worker);
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the other threads execute those ranges.
  }
}

WorkerThreads::~WorkerThreads() {
  is_stopping_ = true;
  WakeSleepingWorkers();
  for (std::thread& thread : threads_) thread.join();
}

bool WorkerThreads::TryRun(size_t count, ThreadPool::Task task, void* argument) {
  Job* const job = is_in_task ? nullptr : ClaimJob();
  if (!job) return false;
  job->caller_cpu.store(GetCurrentCpu(), std::memory_order_relaxed);
  job->task = task;
  job->argument = argument;
  const size_t range_count = job->ranges.size();
  for (size_t worker = 0; worker < range_count; ++worker) {
    job->ranges[worker].next.store((count * worker + range_count - 1) / range_count, std::memory_order_relaxed);
    job->ranges[worker].end = (count * (worker + 1) + range_count - 1) / range_count;
  }
  job->state = job->state + kSequenceStep + kOpen;
  WakeSleepingWorkers();
  RunTasks(*job, 0);
  job->state -= kOpen;
  // A worker that takes longer may be waiting for this very core.
  while (!SpinBriefly([&] { return job->state % kOpen == 0; })) std::this_thread::yield();
  job->is_claimed.clear(std::memory_order_release);
  return true;
}

WorkerThreads::Job* WorkerThreads::ClaimJob() {
  for (size_t index = 0; index < jobs_.size(); ++index) {
    if (jobs_[index].is_claimed.test_and_set(std::memory_order_acquire)) continue;
    size_t used_count = used_job_count_;
    while (used_count <= index && !used_job_count_.compare_exchange_weak(used_count, index + 1)) {
    }
    return &jobs_[index];
  }
  return nullptr;
}

void WorkerThreads::WakeSleepingWorkers() {
  if (sleeping_count_ == 0) return;
  const std::scoped_lock lock(mutex_);
  wakeup_.notify_all();
}

void WorkerThreads::RunTasks(Job& job, size_t worker) {
  const FlushDenormals flushed;
  is_in_task = true;
  for (size_t offset = 0; offset < job.ranges.size(); ++offset) {
    IndexRange& range = job.ranges[(worker + offset) % job.ranges.size()];
    while (range.next.load(std::memory_order_relaxed) < range.end) {
      const size_t index = range.next.fetch_add(1, std::memory_order_relaxed);
      if (index < range.end) job.task(job.argument, worker, index);
    }
  }
  is_in_task = false;
}

void WorkerThreads::WaitForNewJob(const Sequences& seen_sequences, int caller_cpu) {
  const auto has_new_job = [&] {
    for (size_t index = 0; index < used_job_count_; ++index) {
      if (jobs_[index].state / kSequenceStep != seen_sequences[index]) return true;
    }
    return is_stopping_.load();
  };
  const auto spin_deadline = std::chrono::steady_clock::now() + kSpinBeforeSleep;
  while (!SpinBriefly(has_new_job)) {
    // With no core idle, the scheduler may keep a worker on the caller's core, where it only delays the caller.
    MigrateFromCpu(caller_cpu);
    if (std::chrono::steady_clock::now() < spin_deadline) continue;
    std::unique_lock lock(mutex_);
    ++sleeping_count_;
    wakeup_.wait(lock, has_new_job);
    --sleeping_count_;
  }
}

void WorkerThreads::RunWorkerLoop(size_t worker) {
  Sequences seen_sequences = {};
  int caller_cpu = -1;
  while (!is_stopping_) {
    // Workers start at different jobs, and visit each in order, so that no caller is starved.
    const size_t job_count = used_job_count_;
    for (size_t offset = 0; offset < job_count; ++offset) {
      const size_t index = (worker + offset) % job_count;
      Job& job = jobs_[index];
      uint64_t state = job.state;
      if (state / kSequenceStep == seen_sequences[index]) continue;
      while ((state & kOpen) && !job.state.compare_exchange_weak(state, state + 1)) {
      }
      seen_sequences[index] = state / kSequenceStep;
      caller_cpu = job.caller_cpu.load(std::memory_order_relaxed);
      if (!(state & kOpen)) continue;
      RunTasks(job, worker);
      --job.state;
    }
    WaitForNewJob(seen_sequences, caller_cpu);
  }
}

}  // namespace tenon
