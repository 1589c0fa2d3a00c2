#include "core/isolation/reply.h"

#include "core/base/errors.h"
#include "core/isolation/wire.h"

namespace tenon::isolation {
namespace {

using flatbuffers::Offset;

// ---- Encoding ----

template <class T, class Encode>
auto EncodeAll(Builder& builder, const std::vector<T>& values, Encode encode) {
  std::vector<decltype(encode(builder, values[0]))> encoded(values.size());
  std::ranges::transform(values, encoded.begin(), [&](const T& value) { return encode(builder, value); });
  return builder.CreateVector(encoded);
}

Offset<wire::NodeSupport> EncodeNodeSupport(Builder& builder, const Reply::NodeSupport& support) {
  return wire::CreateNodeSupport(builder, support.node, support.accepted, support.group,
                                 builder.CreateString(support.reason));
}

Offset<wire::DeviceCapabilities> EncodeCapabilities(Builder& builder, const DeviceCapabilities& capabilities) {
  const TenonCostExtension source = capabilities.cost.value_or(TenonCostExtension{});
  const wire::Cost cost(source.operations_per_second, source.bytes_per_second, source.transfer_bytes_per_second,
                        source.seconds_per_node, source.seconds_per_partition);
  return CreateDeviceCapabilities(builder, builder.CreateVectorOfStrings(capabilities.extensions),
                                  capabilities.cost ? &cost : nullptr,
                                  builder.CreateVectorOfStrings(capabilities.operators));
}

Offset<wire::Device> EncodeDevice(Builder& builder, const DeviceDescription& device) {
  return CreateDevice(builder, builder.CreateString(device.info.name), builder.CreateString(device.info.driver),
                      device.info.kind, device.info.flags, EncodeCapabilities(builder, device.capabilities),
                      builder.CreateString(device.error));
}

Offset<wire::Plugin> EncodePlugin(Builder& builder, const PluginDescription& plugin) {
  return CreatePlugin(builder, builder.CreateString(plugin.name), builder.CreateString(plugin.version), plugin.flags,
                      EncodeAll(builder, plugin.devices, EncodeDevice));
}

// ---- Decoding ----

// The verifier lets any field be absent, any struct be misaligned, and many fields share one long text or list.
class Decoder {
 public:
  explicit Decoder(size_t message_bytes) : remaining_budget_(static_cast<int64_t>(message_bytes)) {}

  bool is_over_budget() const { return remaining_budget_ < 0; }

  Reply Read(const wire::Reply* reply) {
    Reply read = {.code = reply->code(),
                  .message = Read(reply->message()),
                  .handle = reply->handle(),
                  .node_support = ReadAll<Reply::NodeSupport>(reply->node_support()),
                  .shapes = ReadAll<TenonShape>(reply->shapes()),
                  .requirements = ReadAll<TenonRequirement>(reply->requirements())};
    if (reply->plugin()) read.plugin = Read(reply->plugin());
    if (reply->capabilities()) read.capabilities = Read(reply->capabilities());
    if (const auto* saved = reply->saved()) {
      const auto* first = reinterpret_cast<const std::byte*>(saved->data());
      read.saved.assign(first, first + saved->size());
    }
    return read;
  }

 private:
  template <class Struct>
  static Struct CopyAligned(const Struct* stored) {
    Struct copy;
    std::memcpy(static_cast<void*>(&copy), static_cast<const void*>(stored), sizeof copy);
    return copy;
  }

  // A well-formed message decodes to no more bytes than it contains.
  bool ConsumeBudget(size_t bytes) { return (remaining_budget_ -= static_cast<int64_t>(bytes)) >= 0; }

  template <class T, class List>
  std::vector<T> ReadAll(const List* list) {
    std::vector<T> values;
    if (!list || !ConsumeBudget(list->size() * sizeof(flatbuffers::uoffset_t))) return values;
    for (flatbuffers::uoffset_t i = 0; i < list->size(); ++i) values.push_back(Read(list->Get(i)));
    return values;
  }

  std::string Read(const flatbuffers::String* text) { return text && ConsumeBudget(text->size()) ? text->str() : ""; }
  static TenonRequirement Read(const wire::Requirement* stored) { return FromWire(CopyAligned(stored)); }

  static TenonShape Read(const wire::Shape* stored) {
    const wire::Shape source = CopyAligned(stored);
    TenonShape shape = {.rank = source.rank()};
    std::copy_n(source.dims()->data(), TENON_MAX_RANK, shape.dims);
    return shape;
  }

  Reply::NodeSupport Read(const wire::NodeSupport* support) {
    return {support->node(), support->accepted(), support->group(), Read(support->reason())};
  }

  DeviceCapabilities Read(const wire::DeviceCapabilities* source) {
    if (!source) return {};
    DeviceCapabilities capabilities = {.extensions = ReadAll<std::string>(source->extensions()),
                                       .operators = ReadAll<std::string>(source->operators())};
    if (!source->cost()) return capabilities;
    const wire::Cost cost = CopyAligned(source->cost());
    capabilities.cost = {sizeof(TenonCostExtension),       cost.operations_per_second(), cost.bytes_per_second(),
                         cost.transfer_bytes_per_second(), cost.seconds_per_node(),      cost.seconds_per_partition()};
    return capabilities;
  }

  DeviceDescription Read(const wire::Device* device) {
    return {{Read(device->name()), Read(device->driver()), device->kind(), device->flags()},
            Read(device->capabilities()),
            Read(device->error())};
  }

  PluginDescription Read(const wire::Plugin* plugin) {
    return {Read(plugin->name()), Read(plugin->version()), plugin->flags(),
            ReadAll<DeviceDescription>(plugin->devices())};
  }

  int64_t remaining_budget_;
};

}  // namespace

std::vector<std::byte> EncodeReply(const Reply& reply) {
  std::vector<wire::Shape> shapes;
  shapes.reserve(reply.shapes.size());
  for (const TenonShape& shape : reply.shapes) shapes.emplace_back(flatbuffers::make_span(shape.dims), shape.rank);
  std::vector<wire::Requirement> requirements(reply.requirements.size());
  std::ranges::transform(reply.requirements, requirements.begin(), [](const auto& each) { return ToWire(each); });

  Builder builder;
  const auto* saved = reinterpret_cast<const uint8_t*>(reply.saved.data());
  FinishReplyBuffer(
      builder,
      CreateReply(builder, reply.code, builder.CreateString(reply.message), reply.handle,
                  reply.plugin ? EncodePlugin(builder, *reply.plugin) : 0,
                  reply.capabilities ? EncodeCapabilities(builder, *reply.capabilities) : 0,
                  EncodeAll(builder, reply.node_support, EncodeNodeSupport), builder.CreateVectorOfStructs(shapes),
                  builder.CreateVectorOfStructs(requirements), builder.CreateVector(saved, reply.saved.size())));
  const std::span<const std::byte> bytes = GetFinishedBytes(builder);
  return {bytes.begin(), bytes.end()};
}

Result<Reply> DecodeReply(std::span<const std::byte> bytes) {
  if (bytes.size() > kMaxReplyBytes)
    return MakeInvalidInputError("the reply has {} bytes; expected at most {}", bytes.size(), kMaxReplyBytes);
  // The verifier checks alignment only relative to the start of the buffer.
  const std::vector<std::byte> aligned(bytes.begin(), bytes.end());
  constexpr flatbuffers::uoffset_t kMaxDepth = 8;
  const auto max_tables = static_cast<flatbuffers::uoffset_t>(bytes.size() / sizeof(flatbuffers::soffset_t));
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(aligned.data()), aligned.size(), kMaxDepth,
                                 max_tables);
  if (!wire::VerifyReplyBuffer(verifier)) return MakeInvalidInputError("the reply does not follow the schema");

  Decoder decoder(bytes.size());
  Reply reply = decoder.Read(wire::GetReply(aligned.data()));
  if (decoder.is_over_budget())
    return MakeInvalidInputError("the reply decodes to more than its {} bytes, because fields share data",
                                 bytes.size());
  if (reply.plugin) TENON_TRY(CheckPluginName(reply.plugin->name));
  return reply;
}

}  // namespace tenon::isolation
