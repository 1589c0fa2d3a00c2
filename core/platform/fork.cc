#include "core/platform/fork.h"

#include <pthread.h>

namespace tenon {
namespace {

int fork_generation = 1;

// Held for reading by each thread that holds a ForkDelayingMutex, and for writing during a fork.
pthread_rwlock_t fork_lock = PTHREAD_RWLOCK_INITIALIZER;
// A plugin's constructor may fork while the loader's mutex is held. That fork must not wait for itself.
thread_local int held_mutex_count = 0;

[[gnu::constructor]] void RegisterForkLockHandlers() {
  const auto prepare = [] {
    if (held_mutex_count == 0) pthread_rwlock_wrlock(&fork_lock);
  };
  const auto resume_parent = [] {
    if (held_mutex_count == 0) pthread_rwlock_unlock(&fork_lock);
  };
  const auto resume_child = [] {
    ++fork_generation;
    pthread_rwlock_init(&fork_lock, nullptr);  // The child's thread has another ID, so it cannot unlock.
    if (held_mutex_count > 0) pthread_rwlock_rdlock(&fork_lock);
  };
  pthread_atfork(prepare, resume_parent, resume_child);
}

}  // namespace

int GetForkGeneration() { return fork_generation; }

void ForkDelayingMutex::lock() {
  if (held_mutex_count++ == 0) pthread_rwlock_rdlock(&fork_lock);
  mutex_.lock();
}

void ForkDelayingMutex::unlock() {
  mutex_.unlock();
  if (--held_mutex_count == 0) pthread_rwlock_unlock(&fork_lock);
}

void ForkResetMutex::lock() {
  while (owner_generation_.exchange(fork_generation) == fork_generation) owner_generation_.wait(fork_generation);
}

void ForkResetMutex::unlock() {
  owner_generation_ = 0;
  owner_generation_.notify_one();
}

}  // namespace tenon
