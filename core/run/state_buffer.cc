#include "core/run/state_buffer.h"

#include <algorithm>
#include <ranges>

#include "core/base/errors.h"
#include "core/run/memory_usage.h"
#include "tenon/plugin/state.hpp"

namespace tenon {
namespace {

Status GrowAndKeep(HostBuffer& block, size_t bytes, size_t kept_bytes) {
  if (block.data() && bytes <= block.capacity()) return ReserveAndCharge(block, bytes);
  HostBuffer grown = block;
  TENON_TRY(grown.Reserve(bytes));
  std::copy_n(block.data(), kept_bytes, grown.data());
  block = std::move(grown);
  return {};
}

}  // namespace

bool IsRegionWithin(const TenonRegion& region, uint64_t buffer_bytes) {
  if (region.run_bytes == 0 || region.run_count == 0) return true;
  if (region.run_bytes > buffer_bytes || region.offset > buffer_bytes - region.run_bytes) return false;
  const uint64_t remaining_bytes = buffer_bytes - region.run_bytes - region.offset;
  return region.run_count == 1 ||
         (region.stride >= region.run_bytes && region.run_count - 1 <= remaining_bytes / region.stride);
}

StateBuffer* StateBuffer::Attach(HostBuffer& block, size_t protected_bytes) {
  block_ = &block;
  protected_bytes_ = protected_bytes;
  is_frozen = false;
  return this;
}

StateBuffer* StateBuffer::Attach(const ExternalBuffer& buffer, Context* context, size_t protected_bytes) {
  if (!context || !device_log_ || &device_log_->context() != context || buffer.space != external_.space) {
    device_log_.reset();
    if (context) device_log_.emplace(context->shared_from_this(), buffer.space.kind);
  }
  external_ = buffer;
  protected_bytes_ = protected_bytes;
  is_frozen = false;
  return this;
}

bool StateBuffer::CanHold(MemorySpace space, size_t bytes, size_t padding) const {
  return space == external_.space && bytes <= external_.bytes && padding <= external_.padding;
}

Status StateBuffer::Reserve(size_t bytes, size_t kept_bytes) {
  return block_ ? GrowAndKeep(*block_, bytes, std::max(kept_bytes, protected_bytes_)) : Status();
}

Status StateBuffer::SaveRegion(const TenonRegion& region) {
  if (region.run_bytes == 0 || region.run_count == 0) return {};
  if (const size_t capacity = block_ ? block_->capacity() : external_.bytes; !IsRegionWithin(region, capacity)) {
    return MakeError(ErrorCode::kInternal,
                     "save_region got {} runs of {} bytes at offset {} and stride {}, but the buffer has {} bytes",
                     region.run_count, region.run_bytes, region.offset, region.stride, capacity);
  }
  if (is_fully_saved_ || region.offset >= protected_bytes_) return {};
  // A loop may overwrite far more than the state's size, so a log that reaches that size ends with all of the state.
  const size_t log_bytes = saved_bytes_ + saved_regions_.size() * sizeof region;
  if (log_bytes + region.run_bytes * region.run_count < protected_bytes_) return AppendToLog(region);
  TENON_TRY(AppendToLog(MakePrefixRegion(protected_bytes_)));
  is_fully_saved_ = true;
  return {};
}

Status StateBuffer::AppendToLog(const TenonRegion& region) {
  const TenonRegion in_log = plugin::MakeDenseRegion(region, saved_bytes_);
  const size_t total_bytes = saved_bytes_ + region.run_bytes * region.run_count;
  if (device_log_) {
    TENON_TRY(device_log_->Reserve(total_bytes, saved_bytes_));
    TENON_TRY(device_log_->context().Copy(external_.ToAbiBuffer(), region, device_log_->buffer(), in_log));
  } else {
    TENON_TRY(GrowAndKeep(host_log_, total_bytes, saved_bytes_));
    plugin::CopyHostRegion(memory(), region, host_log_.data(), in_log);
  }
  saved_regions_.push_back(region);
  saved_bytes_ = total_bytes;
  return {};
}

void StateBuffer::Commit() {
  saved_regions_.clear();
  saved_bytes_ = 0;
  is_fully_saved_ = is_frozen = false;
}

Status StateBuffer::RollBack() {
  Status status;
  for (const TenonRegion& region : saved_regions_ | std::views::reverse) {
    saved_bytes_ -= region.run_bytes * region.run_count;
    const TenonRegion in_log = plugin::MakeDenseRegion(region, saved_bytes_);
    if (!device_log_) {
      plugin::CopyHostRegion(host_log_.data(), in_log, memory(), region);
    } else if (status.ok()) {
      status = device_log_->context().Copy(device_log_->buffer(), in_log, external_.ToAbiBuffer(), region);
    }
  }
  if (device_log_ && !saved_regions_.empty() && status.ok())
    status = WaitForCopies(device_log_->context(), device_log_->buffer());
  Commit();
  return status;
}

void StateBuffer::ReleaseMemory() {
  saved_regions_.shrink_to_fit();
  host_log_ = {};
  device_log_.reset();
}

}  // namespace tenon
