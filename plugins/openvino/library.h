// OpenVINO's C library, opened at run time, and the part of its API that the plugin calls.
#pragma once

#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace tenon::openvino {

// The types of OpenVINO 2026.5's C API.
namespace ov {

struct Core;
struct CompiledModel;
struct InferRequest;
struct Tensor;
using Status = int;
enum class ElementType : int { kBoolean = 1, kFloat32 = 4, kInt32 = 9, kInt64 = 10 };

struct Shape {
  int64_t rank;
  int64_t* dims;
};

struct Property {
  const char* key;
  const char* value;
};

struct DeviceNames {
  char** names;
  size_t count;
};

}  // namespace ov

// Leaks the object in a forked child, where freeing it could wait for threads that are gone.
template <class Object>
class Deleter {
 public:
  Deleter(void (*free)(Object*)) : free_(free) {}
  void operator()(Object* object) const {
    if (getpid() == process_id_) free_(object);
  }

 private:
  void (*free_)(Object*);
  pid_t process_id_ = getpid();
};

// Owns an object of the C API.
template <class Object>
using Handle = std::unique_ptr<Object, Deleter<Object>>;

// The path in TENON_OPENVINO_LIBRARY, or else the library of an installed wheel.
std::optional<std::string> FindLibrary();

class Library {
 public:
  // Loads each path once, for the life of the process. Fails if the version is not the one declared here.
  static const Library& Load(const std::string& path);

  // Throws a Failure with OpenVINO's message, unless `status` is success.
  void CheckStatus(ov::Status status, int32_t failure_code) const;
  // Throws in a child that was forked after the library was loaded, where its threads and their locks are gone.
  void RequireSameProcess() const;
  ov::Core* core() const { return core_; }
  // OpenVINO's names, such as "GPU.0". Listing them loads their drivers.
  std::vector<std::string> ListDevices() const;

 private:
  // Converts to whichever function pointer it initializes.
  struct Symbol {
    template <class Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }

    void* address;
  };

  explicit Library(const std::string& path);
  Symbol FindSymbol(const char* name) const;

  void* handle_;  // Precedes the functions, which are initialized from it.
  ov::Core* core_ = nullptr;
  pid_t process_id_;

 public:
  ov::Status (*compile_model)(const ov::Core*, const char* path, const char* device, size_t property_count,
                              const ov::Property*,
                              ov::CompiledModel**) = FindSymbol("ov_core_compile_model_from_file_props");
  void (*free_model)(ov::CompiledModel*) = FindSymbol("ov_compiled_model_free");
  ov::Status (*create_request)(const ov::CompiledModel*,
                               ov::InferRequest**) = FindSymbol("ov_compiled_model_create_infer_request");
  void (*free_request)(ov::InferRequest*) = FindSymbol("ov_infer_request_free");
  ov::Status (*wrap_tensor)(ov::ElementType, ov::Shape, void* data,
                            ov::Tensor**) = FindSymbol("ov_tensor_create_from_host_ptr");
  void (*free_tensor)(ov::Tensor*) = FindSymbol("ov_tensor_free");
  ov::Status (*set_input)(ov::InferRequest*, size_t index,
                          const ov::Tensor*) = FindSymbol("ov_infer_request_set_input_tensor_by_index");
  ov::Status (*set_output)(ov::InferRequest*, size_t index,
                           const ov::Tensor*) = FindSymbol("ov_infer_request_set_output_tensor_by_index");
  ov::Status (*get_element_count)(const ov::Tensor*, size_t*) = FindSymbol("ov_tensor_get_size");
  ov::Status (*infer)(ov::InferRequest*) = FindSymbol("ov_infer_request_infer");
};

}  // namespace tenon::openvino
