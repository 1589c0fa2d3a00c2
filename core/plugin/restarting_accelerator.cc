#include "core/plugin/restarting_accelerator.h"

#include "core/backend/events.h"
#include "core/base/errors.h"
#include "core/isolation/proxy.h"

namespace tenon {
namespace {

constexpr int kMaxRestartAttempts = 5;
// The attempts are counted again once this long has passed since the last one.
constexpr std::chrono::minutes kRestartCountExpiry(10);

// Keeps an object of one child process together with the device that must outlive it.
template <class Object>
struct DeviceObject {
  std::shared_ptr<PluginAccelerator> device;
  std::shared_ptr<Object> object;
};

// Instances and allocations share ownership of the real context, so a session may replace them in any order.
class RestartingContext : public Context {
 public:
  explicit RestartingContext(DeviceObject<Context> context) : context(std::move(context)) {}

  Result<std::shared_ptr<void>> Allocate(uint32_t kind, uint64_t bytes) override {
    TENON_ASSIGN(const std::shared_ptr<void> memory, context.object->Allocate(kind, bytes));
    struct Allocation {
      DeviceObject<Context> context;
      std::shared_ptr<void> memory;
    };
    return std::shared_ptr<void>(std::make_shared<Allocation>(Allocation{context, memory}), memory.get());
  }
  Status Upload(const void* from, const TenonBuffer& to) override { return context.object->Upload(from, to); }
  Status Download(const TenonBuffer& from, void* to) override { return context.object->Download(from, to); }

  const DeviceObject<Context> context;
};

class RestartingInstance : public Instance {
 public:
  RestartingInstance(DeviceObject<Context> context, std::shared_ptr<Program> program,
                     std::unique_ptr<Instance> instance)
      : context_(std::move(context)), program_(std::move(program)), instance_(std::move(instance)) {}

  Status Resize(const GraphSizes& sizes, Requirements& requirements) override {
    return instance_->Resize(sizes, requirements);
  }
  Status Start(const Io& io) override { return instance_->Start(io); }
  Status Finish() override { return instance_->Finish(); }
  bool is_asynchronous() const override { return instance_->is_asynchronous(); }

 private:
  const DeviceObject<Context> context_;
  const std::shared_ptr<Program> program_;
  const std::unique_ptr<Instance> instance_;
};

class RestartingProgram : public Program {
 public:
  RestartingProgram(const Graph& graph, Region region) : graph_(graph), region_(std::move(region)) {}

  Result<std::shared_ptr<Program>> GetOrCompile(const std::shared_ptr<PluginAccelerator>& device) {
    const std::scoped_lock compile_lock(compile_mutex_);
    if (compiled_ && compiled_->device == device) return compiled_->object;
    TENON_ASSIGN(std::shared_ptr<Program> program, device->Compile(graph_, region_));
    auto replaced = std::make_unique<DeviceObject<Program>>(DeviceObject<Program>{device, program});
    const std::scoped_lock publish_lock(publish_mutex_);
    compiled_.swap(replaced);
    return program;
  }

  Result<std::unique_ptr<Instance>> Instantiate(Context& wrapper) override {
    const DeviceObject<Context>& context = static_cast<RestartingContext&>(wrapper).context;
    TENON_ASSIGN(std::shared_ptr<Program> program, GetOrCompile(context.device));
    TENON_ASSIGN(std::unique_ptr<Instance> instance, program->Instantiate(*context.object));
    return std::make_unique<RestartingInstance>(context, std::move(program), std::move(instance));
  }

 private:
  const Graph& graph_;
  const Region region_;
  ForkResetMutex compile_mutex_;
  ForkDelayingMutex publish_mutex_;
  std::unique_ptr<DeviceObject<Program>> compiled_;
};

}  // namespace

RestartingAccelerator::RestartingAccelerator(std::shared_ptr<PluginAccelerator> first, Options options,
                                             uint64_t config_flags)
    : name_(first->name()), options_(std::move(options)), config_flags_(config_flags), current_(std::move(first)) {}

std::shared_ptr<PluginAccelerator> RestartingAccelerator::GetCurrent() {
  const std::scoped_lock lock(current_mutex_);
  return current_;
}

Result<std::vector<NodeSupport>> RestartingAccelerator::Query(const Graph& graph, std::span<const NodeId> offered) {
  return GetCurrent()->Query(graph, offered);
}

Result<std::shared_ptr<Program>> RestartingAccelerator::Compile(const Graph& graph, const Region& region) {
  auto program = std::make_shared<RestartingProgram>(graph, region);
  TENON_TRY(program->GetOrCompile(GetCurrent()));
  return program;
}

Result<std::unique_ptr<Context>> RestartingAccelerator::CreateContext() {
  const std::shared_ptr<PluginAccelerator> device = GetCurrent();
  TENON_ASSIGN(std::unique_ptr<Context> context, device->CreateContext());
  return std::make_unique<RestartingContext>(DeviceObject<Context>{device, std::move(context)});
}

int RestartingAccelerator::RestartIfLost() {
  if (const std::optional<std::string> note = TryRestart()) ReportEvent(options_, {Event::Kind::kNote, name_, *note});
  const std::scoped_lock lock(current_mutex_);
  return restart_count_;
}

std::optional<std::string> RestartingAccelerator::TryRestart() {
  const std::scoped_lock restart_lock(restart_mutex_);
  const std::shared_ptr<PluginAccelerator> lost = GetCurrent();
  const PluginDevice& lost_device = *lost->device();
  const std::optional<std::string> cause = isolation::FindLossCause(lost_device.handle);
  if (!cause) return std::nullopt;
  const auto now = std::chrono::steady_clock::now();
  if (now - last_attempt_time_ > kRestartCountExpiry) recent_attempt_count_ = 0;
  if (recent_attempt_count_ == kMaxRestartAttempts) return std::nullopt;
  last_attempt_time_ = now;
  const std::string attempt = fmt::format("attempt {} of {}", ++recent_attempt_count_, kMaxRestartAttempts);

  const auto device = PluginDevice::Open(lost_device.library, lost_device.index, options_, config_flags_);
  if (!device.ok()) return fmt::format("cannot restart '{}' ({}): {}", name_, attempt, device.error().message);
  auto restarted = std::make_shared<PluginAccelerator>(*device, options_);
  const std::scoped_lock lock(current_mutex_);
  current_ = std::move(restarted);
  ++restart_count_;
  return fmt::format("restarted '{}' ({}): {}", name_, attempt, *cause);
}

}  // namespace tenon
