#include "core/cache/shape_specialization_cache.h"

#include <algorithm>

#include "core/base/errors.h"

namespace tenon {
namespace {

class InstancePerShape : public Instance {
 public:
  InstancePerShape(ShapeSpecializationCache& programs, Context& context) : programs_(programs), context_(context) {}

  Status Resize(const GraphSizes& sizes, Requirements& requirements) override {
    instance_.reset();
    TENON_ASSIGN(program_, programs_.GetOrCompile(sizes));
    TENON_ASSIGN(instance_, program_->Instantiate(context_));
    return instance_->Resize(sizes, requirements);
  }
  Status Start(const Io& io) override { return instance_->Start(io); }
  Status Finish() override { return instance_ ? instance_->Finish() : Status(); }
  bool is_asynchronous() const override { return instance_ && instance_->is_asynchronous(); }

 private:
  ShapeSpecializationCache& programs_;
  Context& context_;
  std::shared_ptr<Program> program_;  // Stays alive here after it has been evicted.
  std::unique_ptr<Instance> instance_;
};

}  // namespace

Result<std::unique_ptr<Instance>> ShapeSpecializationCache::Instantiate(Context& context) {
  return std::make_unique<InstancePerShape>(*this, context);
}

ShapeSpecializationCache::Compiled ShapeSpecializationCache::GetOrCompile(const GraphSizes& sizes) {
  std::vector<int64_t> key;
  WriteSizeKey(region_, sizes, key);
  const std::shared_ptr<Entry> entry = GetOrCreateEntry(std::move(key));
  const std::scoped_lock lock(entry->mutex);
  // An out-of-memory error may be transient, so it is retried. Other errors are cached.
  if (!entry->result || (!entry->result->ok() && entry->result->error().code == ErrorCode::kOutOfMemory)) {
    Compiled result = compile_(region_, sizes);
    const std::scoped_lock publish_lock(mutex_);
    entry->result = std::move(result);
  }
  return *entry->result;
}

std::shared_ptr<ShapeSpecializationCache::Entry> ShapeSpecializationCache::GetOrCreateEntry(std::vector<int64_t> key) {
  std::list<std::shared_ptr<Entry>> evicted;  // Destroyed once the lock is free, since that calls the plugin.
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(entries_, [&](const auto& entry) { return entry->key == key; });
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
  } else {
    entries_.emplace_front(std::make_shared<Entry>())->key = std::move(key);
  }
  std::shared_ptr<Entry> entry = entries_.front();
  if (entries_.size() > kept_shapes_) evicted.splice(evicted.end(), entries_, std::prev(entries_.end()));
  return entry;
}

}  // namespace tenon
