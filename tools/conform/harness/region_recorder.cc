#include "tools/conform/harness/region_recorder.h"

#include <ranges>

#include "core/run/state_buffer.h"
#include "tenon/plugin/state.hpp"

namespace tenon::conform {
namespace {

// The TenonIo is a guarded copy, so the callback cannot find the recorder through it.
thread_local RegionRecorder* current_recorder = nullptr;

}  // namespace

RegionRecorder::RegionRecorder(const Context& context, Binding& binding, size_t input_count, size_t failing_call)
    : context_(context),
      binding_(binding),
      outputs_(binding.buffers.begin() + input_count, binding.buffers.end() - 1),
      failing_call_(failing_call) {
  binding.save_region = SaveRegion;
  current_recorder = this;
}

RegionRecorder::~RegionRecorder() { current_recorder = nullptr; }

TenonCode RegionRecorder::SaveRegion(const TenonIo* /*io*/, uint32_t output, const TenonRegion* region) {
  if (!current_recorder) return TENON_FAILED;  // Called on another thread.
  if (current_recorder->call_count++ >= current_recorder->failing_call_) return TENON_OUT_OF_MEMORY;
  try {
    current_recorder->Record(output, *region);
    return TENON_OK;
  } catch (const CheckOutcome& outcome) {
    current_recorder->violation_ = outcome;
    return TENON_FAILED;
  }
}

void RegionRecorder::Record(uint32_t output, const TenonRegion& region) {
  if (output >= outputs_.size() || !IsRegionWithin(region, outputs_[output].bytes)) {
    throw MakeRuleViolation(
        Rule::kSavedRegions,
        "save_region got {} runs of {} bytes at offset {} and stride {}, which are not within output {}",
        region.run_count, region.run_bytes, region.offset, region.stride, output);
  }
  const uint64_t bytes = region.run_bytes * region.run_count;
  if (bytes == 0 || !binding_.SharesInputBuffer(output)) return;
  saved_bytes += bytes;
  const TenonBuffer& buffer = outputs_[output];
  const TenonRegion dense = plugin::MakeDenseRegion(region);
  SavedRegion& saved = saved_regions_.emplace_back(output, region, std::vector<std::byte>(bytes));
  if (buffer.kind == TENON_MEMORY_HOST) return plugin::CopyHostRegion(buffer.memory, region, saved.bytes.data(), dense);
  const TenonBuffer log = saved.on_device.emplace(context_, buffer.kind, bytes).GetSlice(0, bytes);
  Call("copy", context_.device.state->copy, context_.handle, &buffer, &region, &log, &dense).RequireSuccess();
}

void RegionRecorder::RequireValidCalls() const {
  if (violation_) throw CheckOutcome(*violation_);
}

void RegionRecorder::Undo(size_t output, std::span<std::byte> bytes) const {
  for (const SavedRegion& saved : saved_regions_ | std::views::reverse) {
    if (saved.output != output || !IsRegionWithin(saved.region, bytes.size())) continue;
    std::vector<std::byte> contents = saved.bytes;
    if (saved.on_device) Download(context_, saved.on_device->GetSlice(0, contents.size()), contents.data());
    plugin::CopyHostRegion(contents.data(), plugin::MakeDenseRegion(saved.region), bytes.data(), saved.region);
  }
}

}  // namespace tenon::conform
