#include "core/base/memory_budget.h"

#include <algorithm>
#include <utility>

#include "core/base/errors.h"
#include "core/base/limit_name.h"

namespace tenon {
namespace {

thread_local const MemoryBudget* budget_in_scope = nullptr;

}  // namespace

MemoryBudget::Scope::Scope(const MemoryBudget& budget) : outer_(std::exchange(budget_in_scope, &budget)) {}

MemoryBudget::Scope::~Scope() { budget_in_scope = outer_; }

Result<MemoryBudget::Reservation> MemoryBudget::Reservation::Reserve(size_t required_bytes, size_t preferred_bytes,
                                                                     const Reservation* replaced) {
  Reservation reservation;
  reservation.bytes_ = preferred_bytes;
  if (!budget_in_scope) return reservation;
  Account& account = *budget_in_scope->account_;
  const size_t used = account.used - (replaced && replaced->account_.get() == &account ? replaced->bytes_ : 0);
  const size_t free_bytes = account.limit - std::min(used, account.limit);
  if (required_bytes > free_bytes) {
    account.was_exceeded = true;
    return MakeError(ErrorCode::kLimitExceeded,
                     "{} bytes are needed beside the {} in use, which is over the limit of {}. Use a smaller input, or "
                     "raise {}.",
                     required_bytes, used, account.limit, FormatLimitName("memory_bytes"));
  }
  if (preferred_bytes > free_bytes / 4) reservation.bytes_ = required_bytes;
  reservation.account_ = budget_in_scope->account_;
  account.used += reservation.bytes_;
  return reservation;
}

void MemoryBudget::Reservation::Release() {
  if (account_) std::exchange(account_, nullptr)->used -= bytes_;
}

bool MemoryBudget::ChargeBytes(size_t bytes) {
  Result<Reservation> reservation = Reservation::Reserve(bytes, bytes, nullptr);
  if (reservation.ok()) reservation->account_ = nullptr;  // So that it is never released.
  return reservation.ok();
}

void MemoryBudget::StopTracking(const std::shared_ptr<void>& owner) {
  if (auto* deleter = std::get_deleter<BufferDeleter>(owner)) deleter->reservation.Release();
}

Status MemoryBudget::Charge(const std::shared_ptr<void>& owner, size_t bytes) {
  auto* deleter = std::get_deleter<BufferDeleter>(owner);
  if (!deleter || (deleter->reservation.account_ && deleter->reservation.bytes_ >= bytes)) return {};
  TENON_ASSIGN(Reservation replacement, Reservation::Reserve(bytes, bytes, &deleter->reservation));
  std::swap(deleter->reservation.account_, replacement.account_);
  std::swap(deleter->reservation.bytes_, replacement.bytes_);
  return {};
}

}  // namespace tenon
