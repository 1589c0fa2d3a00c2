#include "core/isolation/proxy.h"

#include <array>
#include <atomic>

#include "core/base/errors.h"
#include "core/base/text.h"
#include "core/isolation/proxy_device.h"
#include "core/platform/file_io.h"

namespace tenon::isolation {
namespace {

struct RealPlugin {
  std::string file;
  std::string stamp;
  PluginDescription description;
};

TenonCode ListDevices(const RealPlugin& real, TenonDeviceList* devices) {
  for (const DeviceDescription& device : real.description.devices) {
    const DeviceInfo& info = device.info;
    const TenonDeviceInfo raw = {sizeof raw, info.name.c_str(), info.driver.c_str(), info.kind, info.flags};
    devices->add(devices, &raw);
  }
  return TENON_OK;
}

TenonCode OpenDevice(const RealPlugin& real, uint32_t index, const TenonDeviceConfig* config, TenonDevice** device,
                     TenonMessage* error) {
  return plugin::Guard(error, [&] {
    // Another build would cache its programs under this build's key.
    if (GetFileStamp(real.file) != real.stamp) {
      throw plugin::Failure(TENON_FAILED, "the plugin's file has just been replaced. Compile the model again.");
    }
    *device = new ProxyDevice(real.file, index, *config);
  });
}

// Two calls of the ABI take no handle, so each proxy needs functions of its own to know which plugin is meant.
constexpr size_t kMaxProxies = 256;
std::array<const RealPlugin*, kMaxProxies> real_plugins;
std::atomic<size_t> proxy_count;

struct SlotFunctions {
  decltype(TenonPlugin::list_devices) list_devices;
  decltype(TenonPlugin::open_device) open_device;
};

template <size_t kSlot>
constexpr SlotFunctions kSlotFunctions = {
    [](TenonDeviceList* devices, TenonMessage*) { return ListDevices(*real_plugins[kSlot], devices); },
    [](uint32_t index, const TenonDeviceConfig* config, TenonDevice** device, TenonMessage* error) {
      return OpenDevice(*real_plugins[kSlot], index, config, device, error);
    }};

template <size_t... kSlots>
SlotFunctions GetSlotFunctions(size_t slot, std::index_sequence<kSlots...>) {
  static constexpr SlotFunctions kAll[] = {kSlotFunctions<kSlots>...};
  return kAll[slot];
}

}  // namespace

Result<PluginDescription> DescribeInChild(const std::string& file, bool open_devices,
                                          std::chrono::milliseconds timeout) {
  TENON_ASSIGN(const std::unique_ptr<Connection> child, Connection::Start(timeout));
  try {
    Reply reply = child->CallWith(wire::CreateDescribeDirect, file.c_str(), open_devices);
    if (!reply.plugin) child->FailWithProtocolError("the plugin description is missing");
    return *std::move(reply.plugin);
  } catch (const plugin::Failure& failure) {
    if (failure.code() == TENON_INVALID_INPUT) return MakeInvalidInputError("{}", EscapeText(failure.what()));
    return MakeError(ErrorCode::kDeviceLost, "cannot use the plugin {}: {}", QuoteText(file),
                     EscapeText(failure.what()));
  }
}

Result<TenonPlugin> MakeProxy(const std::string& file, std::chrono::milliseconds timeout) {
  std::string stamp = GetFileStamp(file);
  TENON_ASSIGN(PluginDescription description, DescribeInChild(file, /*open_devices=*/false, timeout));
  const size_t slot = proxy_count++;
  if (slot >= kMaxProxies) {
    return MakeError(ErrorCode::kLimitExceeded, "a process can isolate only {} different plugin files", kMaxProxies);
  }
  const RealPlugin* real = real_plugins[slot] = new RealPlugin{file, std::move(stamp), std::move(description)};
  const SlotFunctions functions = GetSlotFunctions(slot, std::make_index_sequence<kMaxProxies>());
  namespace calls = plugin::detail;
  return TenonPlugin{
      .struct_size = sizeof(TenonPlugin),
      .abi_major = TENON_ABI_MAJOR,
      .abi_minor = TENON_ABI_MINOR,
      .name = real->description.name.c_str(),
      .version = real->description.version.c_str(),
      .flags = real->description.flags,
      .list_devices = functions.list_devices,
      .open_device = functions.open_device,
      .close_device = calls::Destroy<plugin::Device>,
      .query = calls::Query,
      .compile = calls::Compile,
      .destroy_program = calls::Destroy<plugin::Program>,
      .create_context = calls::CreateContext,
      .destroy_context = calls::Destroy<plugin::Context>,
      .create_instance = calls::CreateInstance,
      .destroy_instance = calls::Destroy<plugin::Instance>,
      .resize = calls::Resize,
      .run = calls::Run,
      .find_extension = calls::FindExtension,
  };
}

std::optional<std::string> FindLossCause(TenonDevice* device) {
  return static_cast<ProxyDevice*>(device)->FindLossCause();
}

}  // namespace tenon::isolation
