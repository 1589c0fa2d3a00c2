// Writes the ABI's function table for a C++20 plugin. Derive from Device, Program and Instance, then:
//
//   extern "C" const TenonPlugin* tenon_plugin_entry(const TenonHost* host) {
//     return tenon::plugin::Export<AcmeDevice>(host, "acme", "1.0");
//   }
//
// plugin.h states each call's contract. To fail, throw a Failure. The other headers in tenon/plugin/ are optional
// helpers; this header does not include them, so their names cannot clash with a plugin's own.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/plugin.h"
#include "tenon/plugin/failure.hpp"
#include "tenon/plugin/graph.hpp"
#include "tenon/plugin_extensions.h"

// Hidden, so that two plugins in one process never share these definitions.
#pragma GCC visibility push(hidden)

// The ABI leaves these to the plugin. Here they are the bases of the classes below.
struct TenonDevice {};
struct TenonProgram {};
struct TenonContext {};
struct TenonInstance {};

namespace tenon::plugin {

// Set by Export.
inline const TenonHost* host = nullptr;

struct DeviceInfo {
  std::string name;
  std::string driver;
  int32_t kind = TENON_DEVICE_CPU;
  uint32_t flags = 0;
};

class Verdicts {
 public:
  explicit Verdicts(TenonVerdicts& raw) : raw_(&raw) {}
  void Accept(uint32_t node, uint32_t group = 0) const { raw_->accept(raw_, node, group); }
  void Decline(uint32_t node, const std::string& reason) const { raw_->decline(raw_, node, reason.c_str()); }

 private:
  TenonVerdicts* raw_;
};

class Context : public TenonContext {
 public:
  virtual ~Context() = default;
};

class Instance : public TenonInstance {
 public:
  virtual ~Instance() = default;
  virtual void Resize(Graph sized, TenonRequirements& requirements) = 0;
  virtual void Run(const TenonIo& io) = 0;
};

class Program : public TenonProgram {
 public:
  virtual ~Program() = default;
  // `context` is what this device's CreateContext made.
  virtual std::unique_ptr<Instance> Instantiate(Context& context) = 0;
};

// Also needs `static std::vector<DeviceInfo> List()`, and a constructor from (uint32_t index, const
// TenonDeviceConfig&). To map a vendor SDK's exceptions to codes in every call, also declare:
//
//   using VendorException = acme::Error;
//   static Failure TranslateException(const acme::Error& error);
class Device : public TenonDevice {
 public:
  virtual ~Device() = default;
  virtual void Query(Graph graph, Verdicts verdicts) = 0;
  virtual std::unique_ptr<Program> Compile(Graph partition) = 0;
  virtual std::unique_ptr<Context> CreateContext() { return std::make_unique<Context>(); }
  // tenon/plugin/extensions.hpp builds the tables.
  virtual const void* FindExtension(std::string_view /*name*/) { return nullptr; }
};

// Calls `body(worker, index)` for each index below `count`, on the host's threads. `body` must not throw.
template <class Body>
void ParallelFor(const TenonThreads& threads, size_t count, Body body) {
  const TenonTask task = [](void* erased, size_t worker, size_t index) {
    (*static_cast<Body*>(erased))(worker, index);
  };
  threads.parallel_for(&threads, count, task, &body);
}

// Call between the nodes of a run. Throws a Failure with TENON_CANCELLED if the app has cancelled the run.
inline void ThrowIfCancelled(const TenonIo& io) {
  if (io.struct_size > offsetof(TenonIo, is_cancelled) && io.is_cancelled && io.is_cancelled(&io)) {
    throw Failure(TENON_CANCELLED, "the run was cancelled");
  }
}

namespace detail {

template <class DeviceType>
TenonCode ListDevices(TenonDeviceList* devices, TenonMessage* error) {
  return Guard(error, [&] {
    for (const DeviceInfo& device : DeviceType::List()) {
      const TenonDeviceInfo raw = {sizeof raw, device.name.c_str(), device.driver.c_str(), device.kind, device.flags};
      devices->add(devices, &raw);
    }
  });
}

template <class DeviceType>
TenonCode OpenDevice(uint32_t index, const TenonDeviceConfig* config, TenonDevice** device, TenonMessage* error) {
  return Guard(error, [&] { *device = new DeviceType(index, *config); });
}

template <class Class, class Handle>
void Destroy(Handle* handle) {
  delete static_cast<Class*>(handle);
}

inline TenonCode Query(TenonDevice* device, const TenonGraph* graph, TenonVerdicts* verdicts, TenonMessage* error) {
  return Guard(error, [&] { static_cast<Device*>(device)->Query(Graph(*graph), Verdicts(*verdicts)); });
}

inline TenonCode Compile(TenonDevice* device, const TenonGraph* graph, TenonProgram** program, TenonMessage* error) {
  return Guard(error, [&] { *program = static_cast<Device*>(device)->Compile(Graph(*graph)).release(); });
}

inline TenonCode CreateContext(TenonDevice* device, TenonContext** context, TenonMessage* error) {
  return Guard(error, [&] { *context = static_cast<Device*>(device)->CreateContext().release(); });
}

inline TenonCode CreateInstance(TenonProgram* program, TenonContext* context, TenonInstance** instance,
                                TenonMessage* error) {
  return Guard(error, [&] {
    *instance = static_cast<Program*>(program)->Instantiate(*static_cast<Context*>(context)).release();
  });
}

inline TenonCode Resize(TenonInstance* instance, const TenonGraph* sized, TenonRequirements* requirements,
                        TenonMessage* error) {
  return Guard(error, [&] { static_cast<Instance*>(instance)->Resize(Graph(*sized), *requirements); });
}

inline TenonCode Run(TenonInstance* instance, const TenonIo* io, TenonMessage* error) {
  return Guard(error, [&] { static_cast<Instance*>(instance)->Run(*io); });
}

inline const void* FindExtension(TenonDevice* device, const char* name) {
  return static_cast<Device*>(device)->FindExtension(name);
}

template <class DeviceType>
void RethrowTranslated() {
  try {
    throw;
  } catch (const typename DeviceType::VendorException& exception) {
    throw DeviceType::TranslateException(exception);
  }
}

}  // namespace detail

template <class DeviceType>
const TenonPlugin* Export(const TenonHost* host_api, const char* name, const char* version, uint64_t flags = 0) {
  host = host_api;
  if constexpr (requires { typename DeviceType::VendorException; }) {
    detail::rethrow_translated = detail::RethrowTranslated<DeviceType>;
  }
  static const TenonPlugin kPlugin = {
      .struct_size = sizeof(TenonPlugin),
      .abi_major = TENON_ABI_MAJOR,
      .abi_minor = TENON_ABI_MINOR,
      .name = name,
      .version = version,
      .flags = flags,
      .list_devices = detail::ListDevices<DeviceType>,
      .open_device = detail::OpenDevice<DeviceType>,
      .close_device = detail::Destroy<Device>,
      .query = detail::Query,
      .compile = detail::Compile,
      .destroy_program = detail::Destroy<Program>,
      .create_context = detail::CreateContext,
      .destroy_context = detail::Destroy<Context>,
      .create_instance = detail::CreateInstance,
      .destroy_instance = detail::Destroy<Instance>,
      .resize = detail::Resize,
      .run = detail::Run,
      .find_extension = detail::FindExtension,
  };
  return &kPlugin;
}

}  // namespace tenon::plugin

#pragma GCC visibility pop
