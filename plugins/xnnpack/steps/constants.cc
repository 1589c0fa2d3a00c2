#include "steps/constants.h"

namespace tenon::xnnpack {

HostBytes AllocateFromHost(size_t bytes) {
  HostBytes memory(static_cast<std::byte*>(plugin::host->allocate(bytes)));
  if (!memory) throw std::bad_alloc();
  return memory;
}

void ReleaseConstantPages(Tensor constant) { plugin::host->done_with(constant.data<void>(), GetTensorBytes(constant)); }

FloatValues::FloatValues(Tensor constant) {
  if (!constant) return;
  if (IsFloat(constant)) {
    stored_ = constant.data<float>();
    return;
  }
  // Kernels may read a little past the end.
  expanded_.resize(constant.count() + 16);
  if (const TenonCode code = plugin::host->expand(&constant.raw(), expanded_.data()); code != TENON_OK) {
    throw Failure(code, "cannot dequantize constant '" + std::string(constant.name()) + "' to float32");
  }
}

}  // namespace tenon::xnnpack
