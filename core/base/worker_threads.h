// The worker threads of a thread pool.
//
// A job never waits for a thread that has not begun on it. In a pool that does, each job takes a whole time slice
// whenever another thread occupies a core, as NumPy's BLAS does for its first 50 ms.
#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "core/base/thread_pool.h"
#include "core/platform/fork.h"

namespace tenon {

class WorkerThreads {
 public:
  // `thread_count` includes the calling thread, which is worker 0 of its own job. If a worker thread fails to start,
  // the other threads execute its index range.
  explicit WorkerThreads(size_t thread_count);
  WorkerThreads(const WorkerThreads&) = delete;
  WorkerThreads& operator=(const WorkerThreads&) = delete;
  ~WorkerThreads();

  // Returns false, having run nothing, if called from a task or while kMaxJobCount jobs are running. Threads: any.
  bool TryRun(size_t count, ThreadPool::Task task, void* argument);
  // False in a forked child, which has none of the threads.
  bool is_in_this_process() const { return fork_generation_ == GetForkGeneration(); }

 private:
  static constexpr size_t kMaxJobCount = 16;
  // `Job::state` holds the number of workers in the job, then kOpen, then a sequence number.
  static constexpr uint64_t kOpen = uint64_t{1} << 16, kSequenceStep = kOpen << 1;

  // A worker starts on its own indices, so that from job to job it keeps to the same part of the data.
  struct alignas(64) IndexRange {
    std::atomic<size_t> next;
    size_t end;
  };

  // The caller that claims it writes the non-atomic fields before it sets kOpen. A worker reads them only while it is
  // counted in `state`, and can join only while kOpen is set.
  struct Job {
    alignas(64) std::atomic<uint64_t> state = 0;
    std::atomic<int> caller_cpu = -1;
    ThreadPool::Task task = nullptr;
    void* argument = nullptr;
    std::vector<IndexRange> ranges;
    alignas(64) std::atomic_flag is_claimed;  // Apart from the cache line that workers poll.
  };

  using Sequences = std::array<uint64_t, kMaxJobCount>;

  static void RunTasks(Job& job, size_t worker);
  Job* ClaimJob();
  void WakeSleepingWorkers();
  void WaitForNewJob(const Sequences& seen_sequences, int caller_cpu);
  void RunWorkerLoop(size_t worker);

  std::array<Job, kMaxJobCount> jobs_;
  const int fork_generation_ = GetForkGeneration();
  std::atomic<size_t> used_job_count_ = 1;  // Workers poll only the jobs that have ever been claimed.
  std::atomic<bool> is_stopping_ = false;
  std::atomic<int> sleeping_count_ = 0;
  std::mutex mutex_;
  std::condition_variable wakeup_;
  std::vector<std::thread> threads_;
};

}  // namespace tenon
