// Compiles the dynamic-range kernels once for each instruction set, and picks one set.
#include "highway/kernels/dynamic_range.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <type_traits>
#include <utility>

#define HWY_IS_DEBUG_BUILD 0
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#define HWY_TARGET_INCLUDE "highway/kernels/dynamic_range.cc"
#include <hwy/foreach_target.h>
// This must follow it.
#include <hwy/highway.h>

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
HWY_BEFORE_NAMESPACE();
namespace tenon::xnnpack::HWY_NAMESPACE {
namespace {

#include "highway/kernels/vectors.inc"
// Each builds on those before it.
#include "highway/kernels/dynamic_range_arithmetic.inc"
// Kernels.
#include "highway/kernels/dynamic_range_gemm.inc"
#include "highway/kernels/dynamic_range_rows.inc"

template <class Arithmetic>
constexpr DynamicRangeKernels kKernelsOf = {.panel_width = kTileWidth,
                                            .tile_rows = Arithmetic::kTileRows,
                                            .chunk_bytes = ChunkLayout<Arithmetic>::kRowBytes,
                                            .quantize = QuantizeRows<Arithmetic>,
                                            .multiply = MultiplyPanels<Arithmetic>};

// Indexed by whether the CPU has VNNI, then by whether the weights are int4.
constexpr DynamicRangeKernels kKernels[2][2] = {{kKernelsOf<Int8Arithmetic>, kKernelsOf<Int4Arithmetic>},
                                                {kKernelsOf<Int8VnniArithmetic>, kKernelsOf<Int4VnniArithmetic>}};

}  // namespace
}  // namespace tenon::xnnpack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
#include <cpuinfo.h>

namespace tenon::xnnpack {

const DynamicRangeKernels* FindDynamicRangeKernels([[maybe_unused]] const Kernels& kernels,
                                                   [[maybe_unused]] bool is_int4) {
#if HWY_TARGETS & HWY_AVX3
  if (kernels.lanes == N_AVX3::kLanes) return &N_AVX3::kKernels[cpuinfo_has_x86_avx512vnni()][is_int4];
#endif
#if HWY_TARGETS & HWY_AVX2
  if (kernels.lanes == N_AVX2::kLanes) {
    return &N_AVX2::kKernels[&kernels != FindAvx2Kernels() && cpuinfo_has_x86_avxvnni()][is_int4];
  }
#endif
  return nullptr;
}

}  // namespace tenon::xnnpack
#endif
