#include "core/plugin/host.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "core/base/errors.h"
#include "core/base/text.h"
#include "core/cache/packed_weights.h"
#include "core/export/tflite_extension.h"
#include "core/ops/quantization.h"
#include "core/ops/type_set.h"
#include "core/platform/mapped_pages.h"
#include "core/plugin/plugin_memory.h"
#include "tenon/plugin/failure.hpp"

namespace tenon {
namespace {

void Log(int32_t level, const char* text) {
  static const bool kVerbose = std::getenv("TENON_LOG") != nullptr;
  if (text && (kVerbose || level >= TENON_LOG_WARNING)) std::fprintf(stderr, "tenon: %s\n", EscapeText(text).c_str());
}

TenonCode Expand(const TenonTensor* constant, float* values) {
  const bool is_number =
      constant->type >= 0 && constant->type < kDataTypeCount &&
      (kRealTypes | kIntegers | kPackedIntegers).Contains(TypeSet::Unquantized(DataType(constant->type)));
  if (!constant->data || !is_number) return TENON_UNSUPPORTED;
  TenonMessage unused;
  return plugin::Guard(&unused, [&] {
    const uint32_t count = constant->scale_count;
    const Quantization quantization = {{constant->scales, constant->scales + count},
                                       {constant->zero_points, constant->zero_points + count},
                                       constant->quantized_axis,
                                       static_cast<int>(constant->block_size)};
    const TensorView stored = {static_cast<DataType>(constant->type), ExtentsView(constant->dims, constant->rank),
                               static_cast<const std::byte*>(constant->data), count > 0 ? &quantization : nullptr};
    ToFloat(stored, 0, std::span(values, stored.count()));
  });
}

void DoneWith(const void* data, size_t bytes) { DropMappedPages({static_cast<const std::byte*>(data), bytes}); }

const void* FindHostExtension(const char* name) {
  return std::strcmp(name, TENON_TFLITE_EXTENSION) == 0 ? &GetTfliteExportApi() : nullptr;
}

void ParallelFor(const TenonThreads* self, size_t count, TenonTask task, void* argument) {
  static_cast<const AbiThreads*>(self)->pool->ParallelFor(count, task, argument);
}

}  // namespace

const TenonHost& GetHostApi() {
  static constexpr TenonHost kHost = {sizeof(TenonHost),    TENON_ABI_MAJOR,     TENON_ABI_MINOR,  Log,
                                      AllocatePluginMemory, ReleasePluginMemory, Expand,           DoneWith,
                                      FindPackedWeights,    CreatePackedWeights, FindHostExtension};
  return kHost;
}

AbiThreads::AbiThreads(std::shared_ptr<ThreadPool> threads)
    : TenonThreads{sizeof(TenonThreads), threads->size(), ParallelFor}, pool(std::move(threads)) {}

Error ConvertPluginError(TenonCode code, const TenonMessage& message) {
  std::string text = EscapeText({message.text, strnlen(message.text, sizeof message.text)});
  if (text.empty()) text = fmt::format("the plugin returned error code {} without a message", code);
  switch (code) {
    case TENON_UNSUPPORTED: return {ErrorCode::kUnsupported, text};
    case TENON_INVALID_INPUT: return {ErrorCode::kInvalidInput, text};
    case TENON_OUT_OF_MEMORY: return {ErrorCode::kOutOfMemory, text};
    case TENON_DEVICE_LOST: return {ErrorCode::kDeviceLost, text};
    // The executor discards the error of a run that was cancelled, so this message is reported only for other runs.
    case TENON_CANCELLED: return {ErrorCode::kInternal, "the plugin returned TENON_CANCELLED without a cancellation"};
    default: return {ErrorCode::kInternal, text};
  }
}

}  // namespace tenon
