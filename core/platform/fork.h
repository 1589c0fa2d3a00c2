// Locks that a forked child cannot find held. The child has only the thread that called fork, so a std::mutex that
// another thread held at that moment stays locked forever.
#pragma once

#include <atomic>
#include <mutex>

namespace tenon {

// 1 in the first process, and one more in the child of each fork. Reading it costs no system call.
int GetForkGeneration();

// A fork waits until no other thread holds one, so the child finds the guarded data consistent. For critical sections
// that never wait for the app.
class ForkDelayingMutex {
 public:
  void lock();
  void unlock();

 private:
  std::mutex mutex_;
};

// Unlocked in a forked child, whichever thread held it. Serializes long work, such as a compile, whose result is then
// published under a ForkDelayingMutex.
class ForkResetMutex {
 public:
  void lock();
  void unlock();

 private:
  std::atomic<int> owner_generation_ = 0;  // 0 if unlocked.
};

}  // namespace tenon
