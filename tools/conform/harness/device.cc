#include "tools/conform/harness/device.h"

#include <vector>

namespace tenon::conform {
namespace {

template <class Table, class... Fields>
const Table* GetValidatedExtension(const Device& device, const char* name, Fields Table::*... required) {
  const auto* table = static_cast<const Table*>(device.FindExtension(name));
  if (!table || (table->struct_size >= sizeof(Table) && (... && (table->*required)))) return table;
  throw MakeRuleViolation(Rule::kExtensions, "the table of {} has a NULL entry, or a struct_size that is too small",
                          name);
}

}  // namespace

std::vector<DeviceInfo> ListDevices(const TenonPlugin& table) {
  struct List : TenonDeviceList {
    std::vector<DeviceInfo> devices;
  };
  const auto add = [](TenonDeviceList* self, const TenonDeviceInfo* device) {
    const bool is_complete = device->struct_size >= sizeof *device && device->name;
    static_cast<List*>(self)->devices.push_back(
        {is_complete ? device->name : "", device->driver ? device->driver : "", device->kind, device->flags});
  };
  List list = {{sizeof(TenonDeviceList), add}};
  Call("list_devices", table.list_devices, &list).RequireSuccess();
  return std::move(list.devices);
}

CallResult DeviceSetup::Open(TenonDevice*& handle) const {
  GuardedArguments arguments("the configuration", host_mode);
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : options) {
    keys.push_back(arguments.CopyText(key.c_str()));
    values.push_back(arguments.CopyText(value.c_str()));
  }
  const TenonDeviceConfig* config =
      arguments.CopyStruct(TenonDeviceConfig{.threads = &thread_pool,
                                             .option_keys = arguments.CopyArray(keys.data(), keys.size()),
                                             .option_values = arguments.CopyArray(values.data(), keys.size()),
                                             .option_count = static_cast<uint32_t>(keys.size()),
                                             .precision = static_cast<int32_t>(precision)});
  arguments.MakeReadOnly();
  return Call("open_device", table->open_device, index, config, &handle);
}

Device::Device(DeviceSetup device_setup) : setup(std::move(device_setup)), table(*setup.table) {
  using Memory = TenonMemoryExtension;
  using Operators = TenonOperatorExtension;
  setup.Open(handle).RequireSuccessOrDecline();
  memory = GetValidatedExtension(*this, TENON_EXTENSION_MEMORY, &Memory::allocate, &Memory::release, &Memory::upload,
                                 &Memory::download);
  fences =
      GetValidatedExtension(*this, TENON_EXTENSION_FENCES, &TenonFenceExtension::submit, &TenonFenceExtension::wait);
  cache = GetValidatedExtension(*this, TENON_EXTENSION_CACHE, &TenonCacheExtension::save, &TenonCacheExtension::load);
  cost = GetValidatedExtension<TenonCostExtension>(*this, TENON_EXTENSION_COST);
  operators = GetValidatedExtension(*this, TENON_EXTENSION_OPERATORS, &Operators::names, &Operators::infer);
  state = GetValidatedExtension(*this, TENON_EXTENSION_STATE, &TenonStateExtension::get_updated_input);
}

Device::~Device() {
  CallWithoutResult("close_device", [&] { table.close_device(handle); });
}

const void* Device::FindExtension(const char* name) const {
  const void* found = nullptr;
  if (table.find_extension) CallWithoutResult("find_extension", [&] { found = table.find_extension(handle, name); });
  return found;
}

Context::Context(const Device& device) : device(device) {
  if (device.table.create_context)
    Call("create_context", device.table.create_context, device.handle, &handle).RequireSuccessOrDecline();
}

Context::~Context() {
  if (device.table.create_context) CallWithoutResult("destroy_context", [&] { device.table.destroy_context(handle); });
}

DeviceMemory::DeviceMemory(const Context& context, uint32_t kind, uint64_t bytes) : context_(context), kind_(kind) {
  Call("allocate", context.device.memory->allocate, context.handle, kind, bytes, &handle_).RequireSuccessOrDecline();
}

DeviceMemory::~DeviceMemory() {
  CallWithoutResult("release", [&] { context_.device.memory->release(context_.handle, kind_, handle_); });
}

void Upload(const Context& context, const void* from, const TenonBuffer& to) {
  Call("upload", context.device.memory->upload, context.handle, from, &to).RequireSuccess();
}

void Download(const Context& context, const TenonBuffer& from, void* to) {
  Call("download", context.device.memory->download, context.handle, &from, to).RequireSuccess();
}

}  // namespace tenon::conform
