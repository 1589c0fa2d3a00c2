#include "core/plugin/plugin_program.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/plugin/plugin_memory.h"
#include "core/plugin/requirements.h"

namespace tenon {
namespace {

class PluginContext : public Context {
 public:
  PluginContext(const PluginDevice& device, TenonContext* handle) : device_(device), handle_(handle) {}
  ~PluginContext() override {
    if (device_.table.create_context) InvokePlugin(device_.table.destroy_context, handle_);
  }

  TenonContext* handle() const { return handle_; }

  Result<std::shared_ptr<void>> Allocate(uint32_t kind, uint64_t bytes) override {
    if (!device_.memory) return Context::Allocate(kind, bytes);
    void* memory = nullptr;
    TENON_TRY(CallPlugin(device_.memory->allocate, handle_, kind, bytes, &memory));
    return std::shared_ptr<void>(
        memory, [this, kind](void* held) { InvokePlugin(device_.memory->release, handle_, kind, held); });
  }
  Status Upload(const void* from, const TenonBuffer& to) override {
    return device_.memory ? CallPlugin(device_.memory->upload, handle_, from, &to) : Context::Upload(from, to);
  }
  Status Download(const TenonBuffer& from, void* to) override {
    return device_.memory ? CallPlugin(device_.memory->download, handle_, &from, to) : Context::Download(from, to);
  }
  Status Copy(const TenonBuffer& from, const TenonRegion& from_region, const TenonBuffer& to,
              const TenonRegion& to_region) override {
    if (!device_.state || !device_.state->copy) return Context::Copy(from, from_region, to, to_region);
    return CallPlugin(device_.state->copy, handle_, &from, &from_region, &to, &to_region);
  }

 private:
  const PluginDevice& device_;
  TenonContext* handle_;
};

// A TenonIo whose callbacks reach core's Io.
struct HostIo : TenonIo {
  static int32_t IsCancelled(const TenonIo* self) {
    return static_cast<const HostIo*>(self)->io.cancel_signal.Poll() ? 1 : 0;
  }

  static TenonCode SaveRegion(const TenonIo* raw, uint32_t output, const TenonRegion* region) noexcept try {
    const auto& self = *static_cast<const HostIo*>(raw);
    UndoLog* const undo_log = self.io.GetUndoLog(output);
    if (undo_log && self.save_status.ok()) self.save_status = undo_log->SaveRegion(*region);
    return self.save_status.ok() ? TENON_OK : TENON_FAILED;
  } catch (const std::bad_alloc&) {
    return TENON_OUT_OF_MEMORY;
  }

  const Io& io;
  Status& save_status;  // The first failure of SaveRegion, which says more than the plugin's error.
};

class PluginInstance : public Instance {
 public:
  PluginInstance(const PluginDevice& device, const Graph& graph, const Region& region, TenonInstance* handle)
      : device_(device),
        region_(region),
        handle_(handle),
        sized_(graph, region),
        buffers_(region.inputs.size() + region.outputs.size()) {}
  ~PluginInstance() override {
    static_cast<void>(PluginInstance::Finish());
    InvokePlugin(device_.table.destroy_instance, handle_);
  }

  Status Resize(const GraphSizes& sizes, Requirements& requirements) override {
    TENON_TRY(Finish());
    sized_.Size(sizes);
    TENON_TRY(CallPluginWithinLimit(device_.table.resize, handle_, &sized_.raw(), requirements_.Offer(region_, sizes)));
    TENON_TRY(requirements_.Accept(region_, sizes, device_.memory != nullptr, requirements));
    for (uint32_t index = 0; device_.state && index < requirements.outputs.size(); ++index) {
      Requirement& output = requirements.outputs[index];
      if (device_.state->copy || std::ranges::count(output.kinds, TENON_MEMORY_HOST) == std::ssize(output.kinds))
        output.updated_input = InvokePlugin(device_.state->get_updated_input, handle_, index);
    }
    return {};
  }

  Status Start(const Io& io) override {
    TENON_TRY(Finish());
    const auto outputs = buffers_.begin() + std::ssize(io.inputs);
    std::iota(buffers_.begin(), outputs, io.inputs.data());
    std::iota(outputs, buffers_.end(), io.outputs.data());
    Status save_status;
    const HostIo raw = {{sizeof(TenonIo), buffers_.data(), buffers_.data() + io.inputs.size(), &io.scratch,
                         HostIo::IsCancelled, HostIo::SaveRegion},
                        io,
                        save_status};
    const Status status = device_.fences ? Submit(raw) : CallPluginWithinLimit(device_.table.run, handle_, &raw);
    return save_status.ok() ? status : save_status;
  }

  Status Finish() override { return fence_ ? CallPlugin(device_.fences->wait, *std::exchange(fence_, {})) : Status(); }
  bool is_asynchronous() const override { return device_.fences != nullptr; }

 private:
  Status Submit(const TenonIo& io) {
    TenonFence* fence = nullptr;
    TENON_TRY(CallPluginWithinLimit(device_.fences->submit, handle_, &io, &fence));
    fence_ = fence;
    return {};
  }

  const PluginDevice& device_;
  const Region& region_;
  TenonInstance* handle_;
  GraphView sized_;
  AbiRequirements requirements_;
  std::vector<const TenonBuffer*> buffers_;
  std::optional<TenonFence*> fence_;
};

}  // namespace

Result<std::unique_ptr<Context>> CreatePluginContext(const PluginDevice& device) {
  TenonContext* handle = nullptr;
  if (device.table.create_context)
    TENON_TRY(CallPluginWithinLimit(device.table.create_context, device.handle, &handle));
  return std::make_unique<PluginContext>(device, handle);
}

PluginProgram::PluginProgram(const PluginDevice& device, const Graph& graph, const Region& region,
                             const GraphSizes* sizes, PackingSettings packing)
    : device_(device), graph_(graph), region_(region), view_(graph, region), packing_(packing) {
  if (sizes) view_.Size(*sizes);
}

PluginProgram::~PluginProgram() {
  if (handle_) InvokePlugin(device_.table.destroy_program, *handle_);
}

Status PluginProgram::Compile() {
  PackingScope scope(weights_, view_.raw(), packing_);
  TenonProgram* handle = nullptr;
  TENON_TRY(CallPlugin(device_.table.compile, device_.handle, &view_.raw(), &handle));
  handle_ = handle;
  return scope.Publish();
}

Status PluginProgram::Load(SharedBytes saved) {
  PackingScope scope(weights_, view_.raw(), packing_);
  TenonProgram* handle = nullptr;
  TENON_TRY(CallPlugin(device_.cache->load, device_.handle, &view_.raw(), saved.data(), saved.size(), &handle));
  handle_ = handle;
  saved_ = std::move(saved);
  static_cast<void>(scope.Publish());  // The program has loaded, whether or not its weights can be stored.
  return {};
}

Status PluginProgram::Save(const CacheDirectory::Append& append) const {
  struct Writer : TenonWriter {
    const CacheDirectory::Append& target;
  };
  const auto forward = [](TenonWriter* self, const void* bytes, size_t count) {
    static_cast<Writer*>(self)->target({static_cast<const std::byte*>(bytes), count});
  };
  Writer writer = {{sizeof(TenonWriter), forward}, append};
  return CallPlugin(device_.cache->save, *handle_, &writer);
}

Result<std::unique_ptr<Instance>> PluginProgram::Instantiate(Context& context) {
  TenonInstance* instance = nullptr;
  TENON_TRY(CallPluginWithinLimit(device_.table.create_instance, *handle_,
                                  static_cast<PluginContext&>(context).handle(), &instance));
  return std::make_unique<PluginInstance>(device_, graph_, region_, instance);
}

}  // namespace tenon
