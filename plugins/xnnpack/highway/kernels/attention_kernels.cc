// Compiles the attention kernels once for each instruction set.
#include "highway/kernels/attention_kernels.h"

#include <algorithm>
#include <cfloat>
#include <cstring>
#include <type_traits>

#define HWY_IS_DEBUG_BUILD 0
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#define HWY_TARGET_INCLUDE "highway/kernels/attention_kernels.cc"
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
#include "highway/kernels/attention_scores.inc"
// Tiles.
#include "highway/kernels/attention_narrow.inc"
#include "highway/kernels/attention_product.inc"
// The wide tile's two arithmetics.
#include "highway/kernels/attention_int16.inc"
#include "highway/kernels/attention_wide.inc"

constexpr AttentionKernels kAttentionKernels = {
    .wide = {kWideRows, MaskBits::kKeyCount, InitializeWideTile, AccumulateWideTile, WriteWideTile},
    .narrow = {kNarrowRows, kNarrowKeys, InitializeNarrowTile, AccumulateNarrowTile, WriteNarrowTile},
    .scan_mask = ScanMask,
#if HWY_ARCH_X86
    .quantize_block = QuantizeKeyBlock,
#endif
};

}  // namespace
}  // namespace tenon::xnnpack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
#include <cpuinfo.h>

namespace tenon::xnnpack {

AttentionKernels GetAttentionKernels([[maybe_unused]] const Kernels& kernels) {
#if HWY_TARGETS & HWY_AVX3
  if (kernels.lanes == N_AVX3::kLanes) {
    AttentionKernels avx512 = N_AVX3::kAttentionKernels;
    if (!cpuinfo_has_x86_avx512vnni()) avx512.quantize_block = nullptr;
    return avx512;
  }
#endif
#if HWY_TARGETS & HWY_AVX2
  return N_AVX2::kAttentionKernels;
#elif (HWY_TARGETS & HWY_NEON) && HWY_ARCH_ARM_A64
  return N_NEON::kAttentionKernels;
#else
  return {};
#endif
}

}  // namespace tenon::xnnpack
#endif
