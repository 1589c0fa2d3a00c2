// Compiles the kernels once for each instruction set, and picks one set. Only Highway's headers are used: its library
// takes 4 ms to load.
#include "highway/kernels/kernels.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#define HWY_IS_DEBUG_BUILD 0
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#define HWY_TARGET_INCLUDE "highway/kernels/kernels.cc"
#include <hwy/foreach_target.h>
// These must follow it.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3 || (HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64)
HWY_BEFORE_NAMESPACE();
namespace tenon::xnnpack::HWY_NAMESPACE {
namespace {

#include "highway/kernels/vectors.inc"
// Each group builds on those before it.
#include "highway/kernels/summation.inc"
#include "highway/kernels/unary.inc"
// Kernels.
#include "highway/kernels/arithmetic.inc"
#include "highway/kernels/binary.inc"
#include "highway/kernels/depthwise.inc"
#include "highway/kernels/encoding.inc"
#include "highway/kernels/im2col.inc"
#include "highway/kernels/packing.inc"
#include "highway/kernels/pooling.inc"
#include "highway/kernels/reduction.inc"
#include "highway/kernels/resample.inc"
#include "highway/kernels/rows.inc"
#include "highway/kernels/winograd.inc"
// GEMM.
#include "highway/kernels/gemm.inc"

constexpr Kernels kKernels = {
    .lanes = kLanes,
    .panel_width = kPanelWidth,
    .int8_format = kInt8Format,
    .filters_integers = HWY_ARCH_X86,
    .pack = Pack,
    .sum_columns = SumColumns,
    .multiply = ComputeGemm,
    .encode = Encode,
    .to_float = ConvertToFloat,
    .from_float = ConvertFromFloat,
    .reduce = Reduce,
    .depthwise = Depthwise,
    .pool = Pool,
    .blend_rows = BlendRows,
    .blend_pixels = BlendPixels,
    .gather = Gather,
    .winograd_filter = WinogradFilter,
    .winograd_input = WinogradInput,
    .are_finite = AreFinite,
    .winograd_output = WinogradOutput,
    .unary = ComputeUnary,
    .binary = ComputeBinary,
    .short_softmax = ComputeShortSoftmax,
    .normalize = Normalize,
    .softmax = Softmax,
    .rotate = Rotate,
    .gate = Gate,
    .dots = ComputeDotProducts,
};

}  // namespace
}  // namespace tenon::xnnpack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
#include <cpuinfo.h>

namespace tenon::xnnpack {

namespace {

constexpr int64_t kAnyDepth = 1 << 15;

[[maybe_unused]] Kernels MakeKernelTable(Kernels kernels, const char* name, int64_t max_integer_gemm_depth,
                                         bool multiplies_bfloat = false) {
  kernels.name = name;
  kernels.max_integer_gemm_depth = max_integer_gemm_depth;
  kernels.multiplies_bfloat = multiplies_bfloat;
  return kernels;
}

const Kernels* ChooseKernels() {
  if (!cpuinfo_initialize()) return nullptr;
#if HWY_TARGETS & HWY_AVX3
  if (cpuinfo_has_x86_avx512bw() && cpuinfo_has_x86_avx512dq() && cpuinfo_has_x86_avx512vl()) {
    // XNNPACK's AMX kernels take 64 bytes of depth at a time, so shallower layers use the Highway kernels.
    static const Kernels kAvx512 =
        !cpuinfo_has_x86_avx512vnni()   ? MakeKernelTable(N_AVX3::kKernels, "AVX-512", 0)
        : !cpuinfo_has_x86_avx512bf16() ? MakeKernelTable(N_AVX3::kKernels, "AVX-512 VNNI", kAnyDepth)
        : !cpuinfo_has_x86_amx_int8()   ? MakeKernelTable(N_AVX3::kKernels, "AVX-512 BF16", kAnyDepth, true)
                                        : MakeKernelTable(N_AVX3::kKernels, "AVX-512 AMX", 64, true);
    return &kAvx512;
  }
#endif
#if HWY_TARGETS & HWY_AVX2
  // With instructions for dot products of bytes, XNNPACK is the faster.
  static const Kernels kAvxVnni = MakeKernelTable(N_AVX2::kKernels, "AVX-VNNI", 0);
  if (FindAvx2Kernels() && cpuinfo_has_x86_avxvnni()) return &kAvxVnni;
#endif
#if (HWY_TARGETS & HWY_NEON) && HWY_ARCH_ARM_A64
  static const Kernels kNeon = MakeKernelTable(N_NEON::kKernels, "NEON", 0);
  return &kNeon;
#else
  return FindAvx2Kernels();
#endif
}

}  // namespace

const Kernels* FindKernels() {
  static const Kernels* const kChosen = ChooseKernels();
  return kChosen;
}

const Kernels* FindAvx2Kernels() {
#if HWY_TARGETS & HWY_AVX2
  static const Kernels kAvx2 = MakeKernelTable(N_AVX2::kKernels, "AVX2", kAnyDepth);
  if (cpuinfo_initialize() && cpuinfo_has_x86_avx2() && cpuinfo_has_x86_fma3() && cpuinfo_has_x86_bmi2()) return &kAvx2;
#endif
  return nullptr;
}

}  // namespace tenon::xnnpack
#endif
