// What LiteRT's builtin kernels run: their types, ranks and quantizations, and the operator version of each.
#pragma once

#include <array>
#include <optional>

#include "core/export/model.h"
#include "schema/model_generated.h"

namespace tenon::exporter {

// What a kernel requires of quantized operands.
enum class ScaleRule : uint8_t {
  kAny,      // One scale for each tensor.
  kSame,     // The same scale and zero point throughout, or none.
  kUnit,     // The output's range is [0, 1).
  kSigned,   // The output's range is [-1, 1).
  kLog,      // The output's range is (-16, 0].
  kWeights,  // Input 1 is the weights, which have their own rules.
  kIgnored,  // It handles stored values of any type, so its operands are never converted.
};

struct Kernel {
  std::string_view op;
  // For data of float32, int32, int64, bool, uint8, int8 and int16; 0 if the kernel lacks the type.
  std::array<uint8_t, 7> versions;
  ScaleRule scale_rule = ScaleRule::kAny;
  uint8_t max_rank = TENON_MAX_RANK;
  uint8_t data_input = 0;  // The input whose type selects the version.
};

std::optional<schema::Builtin> FindBuiltinCode(std::string_view op);
// Null for a custom operator, and for a builtin that is not written as itself.
const Kernel* FindKernel(std::string_view op);
// 0 if the kernel lacks the type.
int GetVersionForType(const Kernel& kernel, const Tensor& data);
// The version that LiteRT's converter would give the operator. Fails if no kernel runs it.
int SelectVersion(const Model& model, const Operator& op);

}  // namespace tenon::exporter
