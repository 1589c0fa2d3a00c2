#include "tools/plugin_host/server.h"

#include <atomic>
#include <cstdio>
#include <numeric>

#include "core/base/memory.h"
#include "core/cache/packed_weights.h"
#include "core/plugin/plugin_device.h"
#include "tenon/plugin/failure.hpp"
#include "tools/plugin_host/received_graph.h"
#include "tools/plugin_host/shared_pages.h"

namespace tenon::isolation {
namespace {

struct Program {
  explicit Program(const wire::Graph& graph) : partition(graph) {}

  ReceivedGraph partition;
  std::vector<std::byte> request;  // `partition` points into it.
  PackedWeights weights;
  TenonProgram* handle = nullptr;
};

struct Instance {
  TenonInstance* handle = nullptr;
  HostBuffer scratch;
};

struct SharedFlagIo : TenonIo {
  static int32_t IsCancelled(const TenonIo* self) { return static_cast<const SharedFlagIo*>(self)->cancel_flag.load(); }

  std::atomic_ref<int32_t> cancel_flag;
};

// Calls an ABI function whose last parameter is its TenonMessage. A failure goes to the app as it is.
template <class Function, class... Args>
void Forward(Function function, Args... arguments) {
  TenonMessage message = {};
  const TenonCode code = function(arguments..., &message);
  if (code != TENON_OK) throw plugin::Failure(code, {message.text, strnlen(message.text, sizeof message.text)});
}

template <class Outcome>
void ThrowIfError(const Outcome& outcome, TenonCode code) {
  if (!outcome.ok()) throw plugin::Failure(code, outcome.error().message);
}

const PluginLibrary& LoadPlugin(const flatbuffers::String& path) {
  const Result<const PluginLibrary*> library = PluginLibrary::LoadWithoutTrial(path.str());
  ThrowIfError(library, TENON_INVALID_INPUT);
  return **library;
}

PluginDescription Describe(const wire::Describe& call) {
  Result<PluginDescription> description = DescribePlugin(LoadPlugin(*call.path()), call.open_devices());
  ThrowIfError(description, TENON_FAILED);
  return *std::move(description);
}

uint64_t Share(const wire::Share& call, const FileDescriptor& file) {
  const Result<void*> pages = MapShared(call, file);
  ThrowIfError(pages, TENON_OUT_OF_MEMORY);
  return ToHandle(*pages);
}

std::vector<const char*> GetCStrings(const flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>& texts) {
  std::vector<const char*> pointers;
  for (const flatbuffers::String* text : texts) pointers.push_back(text->c_str());
  return pointers;
}

template <class Pointer, class T>
std::vector<Pointer> GetElementPointers(std::vector<T>& values) {
  std::vector<Pointer> pointers(values.size());
  std::iota(pointers.begin(), pointers.end(), values.data());
  return pointers;
}

}  // namespace

struct Server::Exchange {
  const Channel& channel;
  std::vector<std::byte> request;
  FileDescriptor attached;
  Reply reply;
};

void Server::Serve(const Channel& channel) {
  while (true) {
    Exchange exchange = {.channel = channel, .attached = FileDescriptor()};
    auto request = channel.Receive(FLATBUFFERS_MAX_BUFFER_SIZE - 1, Channel::kNever, &exchange.attached);
    if (!request.ok()) return;
    exchange.request = *std::move(request);
    try {
      constexpr flatbuffers::uoffset_t kMaxDepth = 8;
      const auto* bytes = reinterpret_cast<const uint8_t*>(exchange.request.data());
      if (!flatbuffers::Verifier(bytes, exchange.request.size(), kMaxDepth, UINT32_MAX)
               .VerifyBuffer<wire::Request>(nullptr)) {
        throw plugin::Failure(TENON_FAILED,
                              "the app and tenon-plugin-host are of different versions. Install both again.");
      }
      Dispatch(*flatbuffers::GetRoot<wire::Request>(bytes), exchange);
    } catch (const plugin::Failure& failure) {
      exchange.reply = {failure.code(), failure.what()};
    } catch (const std::bad_alloc&) {
      exchange.reply = {TENON_OUT_OF_MEMORY, "the plugin's process is out of memory"};
    }
    if (!channel.Send(EncodeReply(exchange.reply), Channel::kNever).ok()) return;
  }
}

void Server::Dispatch(const wire::Request& request, Exchange& exchange) {
  using wire::Call;
  const FloatControlGuard guard;
  switch (request.call_type()) {
    case Call::NONE:
    case Call::Handshake: return;
    case Call::Share: exchange.reply.handle = Share(*request.call_as_Share(), exchange.attached); return;
    case Call::Unshare: return UnmapShared(*request.call_as_Unshare());
    case Call::Load: LoadPlugin(*request.call_as_Load()->path()); return;
    case Call::Describe: exchange.reply.plugin = Describe(*request.call_as_Describe()); return;
    case Call::OpenDevice: return OpenDevice(*request.call_as_OpenDevice(), exchange);
    case Call::Query: return Query(*request.call_as_Query(), exchange);
    case Call::Infer: return Infer(*request.call_as_Infer(), exchange);
    case Call::Compile: return Compile(*request.call_as_Compile(), exchange);
    case Call::Save: return Save(*request.call_as_Save(), exchange);
    case Call::CreateContext: return CreateContext(exchange);
    case Call::CreateInstance: return CreateInstance(*request.call_as_CreateInstance(), exchange);
    case Call::Resize: return Resize(*request.call_as_Resize(), exchange);
    case Call::Run: return Run(*request.call_as_Run(), exchange);
    case Call::Wait: return Forward(extensions_.fences->wait, FromHandle<TenonFence>(request.call_as_Wait()->fence()));
    case Call::Allocate: return Allocate(*request.call_as_Allocate(), exchange);
    case Call::Release: {
      const wire::Release& call = *request.call_as_Release();
      return extensions_.memory->release(FromHandle<TenonContext>(call.context()), call.kind(),
                                         FromHandle(call.memory()));
    }
    case Call::Transfer: return Transfer(*request.call_as_Transfer());
    case Call::Destroy: return Destroy(*request.call_as_Destroy());
  }
}

void Server::OpenDevice(const wire::OpenDevice& call, Exchange& exchange) {
  const PluginLibrary& library = LoadPlugin(*call.path());
  ThrowIfError(library.ListDevices(), TENON_FAILED);  // Plugins expect `list_devices` before `open_device`.
  table_ = library.table;
  const std::vector<const char*> keys = GetCStrings(*call.option_keys());
  const std::vector<const char*> values = GetCStrings(*call.option_values());
  const TenonDeviceConfig config = {sizeof config,
                                    &threads_.emplace(ThreadPool::GetShared(static_cast<int>(call.threads()))),
                                    keys.data(),
                                    values.data(),
                                    call.option_keys()->size(),
                                    call.precision(),
                                    call.flags()};
  Forward(table_.open_device, call.index(), &config, &device_);
  extensions_.FindExtensions(table_, device_);
  exchange.reply.capabilities = extensions_.GetCapabilities();
}

void Server::Query(const wire::Query& call, Exchange& exchange) const {
  struct NodeSupportCollector : TenonVerdicts {
    std::vector<Reply::NodeSupport>& node_support;
  };
  const auto accept = [](TenonVerdicts* self, uint32_t node, uint32_t group) {
    static_cast<NodeSupportCollector*>(self)->node_support.push_back({node, true, group});
  };
  const auto decline = [](TenonVerdicts* self, uint32_t node, const char* reason) {
    static_cast<NodeSupportCollector*>(self)->node_support.push_back({.node = node, .reason = reason ? reason : ""});
  };
  NodeSupportCollector collector = {{sizeof(TenonVerdicts), accept, decline}, exchange.reply.node_support};
  Forward(table_.query, device_, ReceivedGraph(*call.graph()).raw(), &collector);
}

void Server::Infer(const wire::Infer& call, Exchange& exchange) const {
  const ReceivedGraph single(*call.graph());
  exchange.reply.shapes.resize(single.raw()->nodes[0]->output_count);
  Forward(extensions_.operators->infer, device_, single.raw(), exchange.reply.shapes.data());
}

void Server::Compile(const wire::Compile& call, Exchange& exchange) const {
  auto program = std::make_unique<Program>(*call.graph());
  PackingScope scope(program->weights, *program->partition.raw(), {});  // A child serves one device.
  if (const wire::Buffer* saved = call.saved()) {
    Forward(extensions_.cache->load, device_, program->partition.raw(), FromHandle(saved->memory()), saved->bytes(),
            &program->handle);
  } else {
    Forward(table_.compile, device_, program->partition.raw(), &program->handle);
  }
  ThrowIfError(scope.Publish(), TENON_FAILED);
  program->request = std::move(exchange.request);
  exchange.reply.handle = ToHandle(program.release());
}

void Server::Save(const wire::Save& call, Exchange& exchange) const {
  struct Writer : TenonWriter {
    const Channel& channel;
  };
  const auto append = [](TenonWriter* self, const void* bytes, size_t count) {
    constexpr size_t kChunkBytes = size_t{1} << 20;
    const auto* first = static_cast<const std::byte*>(bytes);
    for (size_t done = 0; done < count; done += kChunkBytes) {
      const Reply chunk = {.saved = {first + done, first + std::min(count, done + kChunkBytes)}};
      if (!static_cast<Writer*>(self)->channel.Send(EncodeReply(chunk), Channel::kNever).ok()) return;
    }
  };
  Writer writer = {{sizeof(TenonWriter), append}, exchange.channel};
  Forward(extensions_.cache->save, FromHandle<Program>(call.program())->handle, &writer);
}

void Server::CreateContext(Exchange& exchange) const {
  TenonContext* context = nullptr;
  if (table_.create_context) Forward(table_.create_context, device_, &context);
  exchange.reply.handle = ToHandle(context);
}

void Server::CreateInstance(const wire::CreateInstance& call, Exchange& exchange) const {
  auto instance = std::make_unique<Instance>();
  Forward(table_.create_instance, FromHandle<Program>(call.program())->handle, FromHandle<TenonContext>(call.context()),
          &instance->handle);
  exchange.reply.handle = ToHandle(instance.release());
}

void Server::Resize(const wire::Resize& call, Exchange& exchange) const {
  const ReceivedGraph sized(*call.graph());
  for (const wire::Requirement* offered : *call.requirements())
    exchange.reply.requirements.push_back(FromWire(*offered));
  const auto pointers = GetElementPointers<TenonRequirement*>(exchange.reply.requirements);
  TenonRequirements requirements = {sizeof requirements, pointers.data(), &pointers[sized.raw()->input_count],
                                    pointers.back()};
  Forward(table_.resize, FromHandle<Instance>(call.instance())->handle, sized.raw(), &requirements);
}

void Server::Run(const wire::Run& call, Exchange& exchange) const {
  const FlushDenormals flushed;  // As for a run in the app.
  Instance& instance = *FromHandle<Instance>(call.instance());
  std::vector<TenonBuffer> buffers;
  for (const auto* side : {call.inputs(), call.outputs()}) {
    for (const wire::Buffer* buffer : *side) buffers.push_back(FromWire(*buffer));
  }
  TenonBuffer scratch = FromWire(*call.scratch());
  if (scratch.kind == TENON_MEMORY_HOST) {
    ThrowIfError(instance.scratch.Reserve(scratch.bytes + call.padding(), call.alignment()), TENON_OUT_OF_MEMORY);
    scratch.memory = instance.scratch.data();
  }
  const auto pointers = GetElementPointers<const TenonBuffer*>(buffers);
  const SharedFlagIo io = {
      {sizeof(TenonIo), pointers.data(), pointers.data() + call.inputs()->size(), &scratch, SharedFlagIo::IsCancelled},
      std::atomic_ref(*FromHandle<int32_t>(call.cancel_flag()))};
  if (!call.submit()) return Forward(table_.run, instance.handle, &io);
  TenonFence* fence = nullptr;
  Forward(extensions_.fences->submit, instance.handle, &io, &fence);
  exchange.reply.handle = ToHandle(fence);
}

void Server::Allocate(const wire::Allocate& call, Exchange& exchange) const {
  void* memory = nullptr;
  Forward(extensions_.memory->allocate, FromHandle<TenonContext>(call.context()), call.kind(), call.bytes(), &memory);
  exchange.reply.handle = ToHandle(memory);
}

void Server::Transfer(const wire::Transfer& call) const {
  auto* context = FromHandle<TenonContext>(call.context());
  const TenonBuffer buffer = FromWire(*call.buffer());
  if (call.upload()) return Forward(extensions_.memory->upload, context, FromHandle(call.address()), &buffer);
  Forward(extensions_.memory->download, context, &buffer, FromHandle(call.address()));
}

void Server::Destroy(const wire::Destroy& call) const {
  switch (call.object()) {
    case wire::Object::Device:
      table_.close_device(device_);
      std::fflush(nullptr);  // The app kills this process next.
      return;
    case wire::Object::Program:
      return table_.destroy_program(std::unique_ptr<Program>(FromHandle<Program>(call.handle()))->handle);
    case wire::Object::Instance:
      return table_.destroy_instance(std::unique_ptr<Instance>(FromHandle<Instance>(call.handle()))->handle);
    case wire::Object::Context:
      if (table_.create_context) table_.destroy_context(FromHandle<TenonContext>(call.handle()));
  }
}

}  // namespace tenon::isolation
