#include "core/isolation/proxy_device.h"

#include "core/base/copy.h"
#include "core/base/errors.h"
#include "core/isolation/graph_message.h"
#include "core/isolation/proxy.h"
#include "core/isolation/proxy_instance.h"
#include "tenon/options.h"

namespace tenon::isolation {
namespace {

using plugin::Guard;

class ProxyProgram : public plugin::Program {
 public:
  // Loads the program from `saved` if it is set, and otherwise compiles it.
  ProxyProgram(Connection& child, const TenonGraph& partition, GraphConstants constants,
               std::optional<std::span<const std::byte>> saved)
      : child_(child), constants_(std::move(constants)) {
    wire::Buffer saved_buffer;
    if (saved) {
      saved_.emplace(child, saved->size(), SharedBlock::Access::kChildReads);
      CopyAll(*saved, saved_->data());
      saved_->UnmapFromApp();
      saved_buffer = {saved_->address_in_child(), 0, saved->size(), TENON_MEMORY_HOST};
    }
    Builder builder;
    handle_ = child
                  .Call(builder, CreateCompile(builder, WriteGraph(builder, partition, constants_),
                                               saved ? &saved_buffer : nullptr))
                  .handle;
  }
  ~ProxyProgram() override { child_.CallIgnoringErrors(wire::CreateDestroy, wire::Object::Program, handle_); }

  std::unique_ptr<plugin::Instance> Instantiate(plugin::Context& context) override {
    return std::make_unique<ProxyInstance>(static_cast<ProxyContext&>(context), handle_, constants_);
  }

  void Save(TenonWriter& writer) {
    const auto append = [&](std::span<const std::byte> chunk) { writer.append(&writer, chunk.data(), chunk.size()); };
    Builder builder;
    child_.Call(builder, wire::CreateSave(builder, handle_), {.on_saved = append});
  }

 private:
  Connection& child_;
  const GraphConstants constants_;
  std::optional<SharedBlock> saved_;
  uint64_t handle_ = 0;
};

constexpr TenonCacheExtension kCache = {
    sizeof(TenonCacheExtension),
    [](TenonProgram* program, TenonWriter* writer, TenonMessage* error) {
      return Guard(error, [&] { static_cast<ProxyProgram*>(program)->Save(*writer); });
    },
    [](TenonDevice* device, const TenonGraph* partition, const void* bytes, size_t count, TenonProgram** program,
       TenonMessage* error) {
      const std::span saved(static_cast<const std::byte*>(bytes), count);
      return Guard(error, [&] { *program = static_cast<ProxyDevice*>(device)->Load(*partition, saved).release(); });
    }};

TenonCode InferShapes(TenonDevice* device, const TenonGraph* single, TenonShape* outputs, TenonMessage* error) {
  return Guard(error, [&] { static_cast<ProxyDevice*>(device)->Infer(*single, outputs); });
}

std::unique_ptr<Connection> StartChild(const TenonDeviceConfig& config) {
  std::chrono::milliseconds timeout = Options().isolation_deadline;
  for (uint32_t i = 0; i < config.option_count; ++i) {
    if (config.option_keys[i] != std::string_view(kTimeoutOption)) continue;
    timeout = std::chrono::milliseconds(std::stoll(config.option_values[i]));
  }
  Result<std::unique_ptr<Connection>> child = Connection::Start(timeout);
  if (!child.ok()) throw plugin::Failure(TENON_FAILED, child.error().message);
  return *std::move(child);
}

}  // namespace

ProxyDevice::ProxyDevice(const std::string& file, uint32_t index, const TenonDeviceConfig& config)
    : child_(StartChild(config)), constants_(*child_) {
  Builder builder;
  std::vector<flatbuffers::Offset<flatbuffers::String>> keys;
  std::vector<flatbuffers::Offset<flatbuffers::String>> values;
  for (uint32_t i = 0; i < config.option_count; ++i) {
    if (config.option_keys[i] == std::string_view(kTimeoutOption)) continue;
    keys.push_back(builder.CreateString(config.option_keys[i]));
    values.push_back(builder.CreateString(config.option_values[i]));
  }
  const auto threads = static_cast<uint32_t>(config.threads->worker_count);

  const auto call = wire::CreateOpenDeviceDirect(builder, file.c_str(), index, threads, &keys, &values,
                                                 config.precision, config.flags);
  capabilities_ = child_->Call(builder, call).capabilities.value_or(DeviceCapabilities());
  operator_names_.reserve(capabilities_.operators.size() + 1);  // The list has an address even if it is empty.
  for (const std::string& name : capabilities_.operators) operator_names_.push_back(name.c_str());
  operators_ = {sizeof operators_, operator_names_.data(), operator_names_.size(), InferShapes};
}

ProxyDevice::~ProxyDevice() { child_->CallIgnoringErrors(wire::CreateDestroy, wire::Object::Device, 0); }

void ProxyDevice::Query(plugin::Graph graph, plugin::Verdicts verdicts) {
  const GraphConstants constants = constants_.Share(graph.raw());
  Builder builder;
  const Reply reply = child_->Call(builder, CreateQuery(builder, WriteGraph(builder, graph.raw(), constants)));
  for (const auto& [node, accepted, group, reason] : reply.node_support) {
    accepted ? verdicts.Accept(node, group) : verdicts.Decline(node, reason);
  }
}

std::unique_ptr<plugin::Program> ProxyDevice::Compile(plugin::Graph partition) {
  return std::make_unique<ProxyProgram>(*child_, partition.raw(), constants_.Share(partition.raw()), std::nullopt);
}

std::unique_ptr<plugin::Program> ProxyDevice::Load(const TenonGraph& partition, std::span<const std::byte> saved) {
  return std::make_unique<ProxyProgram>(*child_, partition, constants_.Share(partition), saved);
}

std::unique_ptr<plugin::Context> ProxyDevice::CreateContext() { return std::make_unique<ProxyContext>(*child_); }

void ProxyDevice::Infer(const TenonGraph& single, TenonShape* outputs) {
  const GraphConstants constants = constants_.Share(single);
  Builder builder;
  const Reply reply = child_->Call(builder, CreateInfer(builder, WriteGraph(builder, single, constants)));
  if (reply.shapes.size() != single.nodes[0]->output_count) {
    child_->FailWithProtocolError(
        fmt::format("expected {} output shapes, but received {}", single.nodes[0]->output_count, reply.shapes.size()));
  }
  CopyAll(reply.shapes, outputs);
}

const void* ProxyDevice::FindExtension(std::string_view name) {
  const std::pair<std::string_view, const void*> tables[] = {
      {TENON_EXTENSION_MEMORY, &ProxyContext::kMemory},
      {TENON_EXTENSION_FENCES, &ProxyInstance::kFences},
      {TENON_EXTENSION_CACHE, &kCache},
      {TENON_EXTENSION_COST, capabilities_.cost ? &*capabilities_.cost : nullptr},
      {TENON_EXTENSION_OPERATORS, &operators_},
  };
  for (const auto& [known, table] : tables) {
    if (known == name && std::ranges::contains(capabilities_.extensions, name)) return table;
  }
  return nullptr;
}

}  // namespace tenon::isolation
