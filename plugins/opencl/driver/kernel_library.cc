#include "driver/kernel_library.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <tuple>

namespace tenon::opencl {
namespace {

struct Source {
  std::string_view name;
  std::string_view text;
};

constexpr Source kSources[] = {
#include "kernel_sources.inc"
};

std::string GetKernelSource(Kernel kernel) {
  std::string text;
  for (const std::string_view name : {"parameters", "common", "tiles", kSignatures[kernel].name}) {
    text += std::ranges::find(kSources, name, &Source::name)->text;
  }
  return text;
}

// Some drivers count warnings on the app's stderr, hence -w.
std::string MakeBuildOptions(const Tuning& tuning) {
  std::string options = "-cl-std=CL1.2 -cl-denorms-are-zero -w";
  for (const auto& [macro, value] : {std::pair<const char*, int>{"GROUP_SIZE", tuning.group_size},
                                     {"REDUCTION_GROUP_SIZE", tuning.reduction_group_size},
                                     {"TILE_ROWS", tuning.tile_rows},
                                     {"TILE_COLUMNS", tuning.tile_columns},
                                     {"WIDE_LOADS", tuning.wide_loads},
                                     {"FP16_GEMM", tuning.uses_fp16_gemm}}) {
    options += std::string(" -D") + macro + "=" + std::to_string(value);
  }
  if (tuning.correctly_rounded) options += " -cl-fp32-correctly-rounded-divide-sqrt";
  return options;
}

struct Registry {
  std::mutex mutex;
  std::map<std::tuple<cl_device_id, cl_context, std::string>, std::weak_ptr<KernelLibrary>> libraries;
  std::vector<std::shared_ptr<KernelLibrary>> permanent;
};

}  // namespace

std::shared_ptr<KernelLibrary> KernelLibrary::GetOrCreate(const Settings& settings) {
  // Never destroyed: at exit, a driver may be gone first.
  static Registry& registry = *new Registry;
  const std::lock_guard lock(registry.mutex);
  std::erase_if(registry.libraries, [](const auto& entry) { return entry.second.expired(); });
  auto& entry = registry.libraries[{settings.device(), settings.context(), MakeBuildOptions(settings.tuning)}];
  std::shared_ptr<KernelLibrary> library = entry.lock();
  if (library && library->IsContextUsable()) return library;
  std::erase(registry.permanent, library);
  entry = library = std::make_shared<KernelLibrary>(settings);
  if (!settings.context()) registry.permanent.push_back(library);
  return library;
}

KernelLibrary::KernelLibrary(const Settings& settings)
    : device_(settings.device),
      context_(settings.context() ? settings.context : cl::Context(settings.device)),
      tuning_(settings.tuning) {}

bool KernelLibrary::IsContextUsable() const {
  try {
    return !is_lost_ && cl::CommandQueue(context_, device_).finish() == CL_SUCCESS;
  } catch (const cl::Error&) {
    return false;
  }
}

cl::Program KernelLibrary::GetOrBuildProgram(Kernel kernel, std::span<const std::byte> binary) {
  const std::lock_guard lock(mutex_);
  if (programs_[kernel]()) return programs_[kernel];
  const auto* const bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const cl::Program program =
      binary.empty() ? cl::Program(context_, GetKernelSource(kernel))
                     : cl::Program(context_, {device_}, {std::vector<unsigned char>(bytes, bytes + binary.size())});
  try {
    program.build({device_}, MakeBuildOptions(tuning_).c_str());
  } catch (const cl::BuildError&) {
    throw Failure(TENON_FAILED, std::string("the driver cannot build the kernel '") + kSignatures[kernel].name +
                                    "': " + program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device_));
  }
  return programs_[kernel] = program;
}

std::vector<unsigned char> KernelLibrary::GetBinary(Kernel kernel) {
  const cl::Program program = GetOrBuildProgram(kernel);
  const std::lock_guard lock(mutex_);  // PoCL compiles more as it answers.
  const std::vector<cl::Device> devices = program.getInfo<CL_PROGRAM_DEVICES>();
  return program.getInfo<CL_PROGRAM_BINARIES>().at(std::ranges::find(devices, device_) - devices.begin());
}

}  // namespace tenon::opencl
