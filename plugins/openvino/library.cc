#include "library.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "tenon/plugin/failure.hpp"
#include "tenon/plugin/wheel.hpp"

namespace tenon::openvino {
namespace {

// The C API's enumerators and functions change between releases, and so does what the .tflite reader gets wrong.
constexpr std::string_view kSupportedRelease = "2026.5";

struct Version {
  const char* build_number;  // Such as "2026.5.1-22345-abcdef-releases/2026/5".
  const char* description;
};

// Never closed: the library's threads outlive its objects.
void* OpenSupportedLibrary(const std::string& path) {
  void* const handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!handle) throw plugin::Failure(TENON_UNSUPPORTED, "cannot load OpenVINO's library: " + std::string(dlerror()));
  const auto get_version = reinterpret_cast<ov::Status (*)(Version*)>(dlsym(handle, "ov_get_openvino_version"));
  const auto free_version = reinterpret_cast<void (*)(Version*)>(dlsym(handle, "ov_version_free"));
  Version version = {};
  if (!get_version || !free_version || get_version(&version) != 0) {
    throw plugin::Failure(TENON_UNSUPPORTED, "'" + path + "' reports no OpenVINO version; expected libopenvino_c.so");
  }
  const std::string build_number = version.build_number;
  free_version(&version);
  const std::string release(kSupportedRelease);
  if (build_number.starts_with(release + ".")) return handle;
  throw plugin::Failure(TENON_UNSUPPORTED, "OpenVINO's version is " + build_number + "; expected " + release +
                                               ". Run `pip install 'openvino==" + release + ".*'` to replace " + path);
}

// OpenVINO's messages have a line for each function that passed the error on. The cause is last.
std::string ShortenMessage(std::string message) {
  constexpr size_t kMaxLength = 400;
  std::ranges::replace(message, '\n', ' ');
  message.erase(message.find_last_not_of(' ') + 1);
  return message.size() > kMaxLength ? "..." + message.substr(message.size() - kMaxLength) : message;
}

}  // namespace

std::optional<std::string> FindLibrary() {
  if (const char* path = secure_getenv("TENON_OPENVINO_LIBRARY"); path && *path) return path;
  return plugin::FindWheelFile("openvino/libs", "libopenvino_c.so");
}

const Library& Library::Load(const std::string& path) {
  static std::mutex mutex;
  static auto& libraries = *new std::map<std::string, Library>;  // Models may outlive static destructors.
  const std::scoped_lock lock(mutex);
  if (!libraries.contains(path)) libraries.emplace(path, Library(path));
  return libraries.at(path);
}

Library::Library(const std::string& path) : handle_(OpenSupportedLibrary(path)), process_id_(getpid()) {
  ov::Status (*create_core)(ov::Core**) = FindSymbol("ov_core_create");
  CheckStatus(create_core(&core_), TENON_UNSUPPORTED);
}

Library::Symbol Library::FindSymbol(const char* name) const {
  if (void* address = dlsym(handle_, name)) return {address};
  throw plugin::Failure(TENON_UNSUPPORTED, "OpenVINO's library lacks " + std::string(name) + "; install it again");
}

void Library::CheckStatus(ov::Status status, int32_t failure_code) const {
  if (status == 0) return;
  const char* (*get_last_error)() = FindSymbol("ov_get_last_err_msg");
  void (*free_text)(const char*) = FindSymbol("ov_free");
  const Handle<const char> text(get_last_error(), free_text);
  const std::string message = ShortenMessage(text ? text.get() : "");
  const bool is_out_of_memory = message.contains("Failed to allocate") || message.contains("bad_alloc");
  throw plugin::Failure(is_out_of_memory ? TENON_OUT_OF_MEMORY : failure_code,
                        "OpenVINO failed with status " + std::to_string(status) + ": " + message);
}

void Library::RequireSameProcess() const {
  if (getpid() == process_id_) return;
  throw plugin::Failure(
      TENON_DEVICE_LOST,
      "OpenVINO's threads do not work after fork(). Compile the model only in the child, or start it with `spawn`.");
}

std::vector<std::string> Library::ListDevices() const {
  ov::Status (*get_devices)(const ov::Core*, ov::DeviceNames*) = FindSymbol("ov_core_get_available_devices");
  void (*free_devices)(ov::DeviceNames*) = FindSymbol("ov_available_devices_free");
  ov::DeviceNames devices = {};
  CheckStatus(get_devices(core_, &devices), TENON_FAILED);
  const Handle<ov::DeviceNames> owner(&devices, free_devices);
  return {devices.names, devices.names + devices.count};
}

}  // namespace tenon::openvino
