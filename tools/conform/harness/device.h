// RAII wrappers for a device, its contexts and its memory. Like the other wrappers, they throw a CheckOutcome on
// failure.
#pragma once

#include <map>
#include <string>

#include "core/backend/plugin_description.h"
#include "tenon/options.h"
#include "tenon/plugin_extensions.h"
#include "tools/conform/harness/call.h"
#include "tools/conform/harness/guarded_arguments.h"
#include "tools/conform/harness/test_thread_pool.h"

namespace tenon::conform {

struct NonCopyable {
  NonCopyable() = default;
  NonCopyable(const NonCopyable&) = delete;
  NonCopyable& operator=(const NonCopyable&) = delete;
};

std::vector<DeviceInfo> ListDevices(const TenonPlugin& table);

struct DeviceSetup {
  // Calls open_device. `thread_pool` must outlive the device.
  CallResult Open(TenonDevice*& handle) const;

  const TenonPlugin* table = nullptr;
  uint32_t index = 0;
  bool takes_fixed_shapes = false;
  Precision precision = Precision::kDefault;
  std::map<std::string, std::string> options;
  TestThreadPool thread_pool = TestThreadPool();
  HostMode host_mode = HostMode::kDefault;
};

class Device : NonCopyable {
 public:
  explicit Device(DeviceSetup setup);
  ~Device();

  const void* FindExtension(const char* name) const;

  const DeviceSetup setup;
  const TenonPlugin& table;
  TenonDevice* handle = nullptr;

  // Null where the device lacks one.
  const TenonMemoryExtension* memory = nullptr;
  const TenonFenceExtension* fences = nullptr;
  const TenonCacheExtension* cache = nullptr;
  const TenonCostExtension* cost = nullptr;
  const TenonOperatorExtension* operators = nullptr;
  const TenonStateExtension* state = nullptr;
};

class Context : NonCopyable {
 public:
  explicit Context(const Device& device);
  ~Context();

  const Device& device;
  TenonContext* handle = nullptr;
};

// An allocation from the memory extension.
class DeviceMemory : NonCopyable {
 public:
  DeviceMemory(const Context& context, uint32_t kind, uint64_t bytes);
  ~DeviceMemory();

  TenonBuffer GetSlice(uint64_t offset, uint64_t bytes) const {
    return {sizeof(TenonBuffer), handle_, offset, bytes, kind_};
  }

 private:
  const Context& context_;
  uint32_t kind_;
  void* handle_ = nullptr;
};

void Upload(const Context& context, const void* from, const TenonBuffer& to);
void Download(const Context& context, const TenonBuffer& from, void* to);

}  // namespace tenon::conform
