// Caps the sum of many allocations, which a model can make large while keeping each one small.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

#include "tenon/result.h"

namespace tenon {

// While a Scope lives, every HostBuffer that its thread grows is counted against the budget, until it is freed.
class MemoryBudget {
 public:
  struct Account {
    const size_t limit;
    std::atomic<size_t> used = 0;  // Buffers may be freed on any thread, and after the budget.
    bool was_exceeded = false;
  };

  class Scope {
   public:
    explicit Scope(const MemoryBudget& budget);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    const MemoryBudget* outer_;
  };

  // Some bytes of the budget in scope, if there is one.
  class Reservation {
   public:
    // Reserves `preferred_bytes` if the remaining budget allows, otherwise `required_bytes`. `replaced` (nullable) is a
    // reservation that the caller releases next; its bytes count as available.
    static Result<Reservation> Reserve(size_t required_bytes, size_t preferred_bytes, const Reservation* replaced);
    Reservation() = default;
    Reservation(Reservation&&) = default;
    ~Reservation() { Release(); }

    void Release();
    size_t bytes() const { return bytes_; }

   private:
    friend class MemoryBudget;

    std::shared_ptr<Account> account_;
    size_t bytes_ = 0;
  };

  explicit MemoryBudget(size_t bytes) : account_(std::make_shared<Account>(bytes)) {}

  // Permanently counts memory that is not a HostBuffer's. Returns false if that would exceed the budget in scope.
  static bool ChargeBytes(size_t bytes);
  // Stops counting the HostBuffer whose owner is `owner`, until Charge is called on it.
  static void StopTracking(const std::shared_ptr<void>& owner);
  // Ensures that at least `bytes` of that buffer are counted, or fails with kLimitExceeded.
  static Status Charge(const std::shared_ptr<void>& owner, size_t bytes);

  bool was_exceeded() const { return account_->was_exceeded; }

 private:
  std::shared_ptr<Account> account_;
};

// The deleter of a HostBuffer's owner. It holds the reservation so that std::get_deleter can find it.
struct BufferDeleter {
  void operator()(void*) const {}

  std::shared_ptr<void> memory;
  MemoryBudget::Reservation reservation;
  size_t populated_bytes = 0;  // The prefix of the buffer that has been reserved for writing.
};

}  // namespace tenon
