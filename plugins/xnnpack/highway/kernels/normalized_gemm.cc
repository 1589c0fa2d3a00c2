// Compiles the normalized GEMM for AVX2 and AVX-512. On NEON, neither arithmetic is faster than FMA.
#include "highway/kernels/normalized_gemm.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <type_traits>
#include <utility>

#define HWY_IS_DEBUG_BUILD 0
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#define HWY_TARGET_INCLUDE "highway/kernels/normalized_gemm.cc"
#include <hwy/foreach_target.h>
// This must follow it.
#include <hwy/highway.h>

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
HWY_BEFORE_NAMESPACE();
namespace tenon::xnnpack::HWY_NAMESPACE {
namespace {

#include "highway/kernels/vectors.inc"
// Each builds on those before it.
#include "highway/kernels/normalized_operands.inc"
// Arithmetics.
#include "highway/kernels/normalized_inner_product.inc"
#include "highway/kernels/normalized_int16.inc"
// GEMM.
#include "highway/kernels/normalized_tiles.inc"

template <class Arithmetic>
constexpr NormalizedGemm kNormalizedGemm = {.panel_width = kPairWidth,
                                            .tile_rows = Arithmetic::kTileRows,
                                            .value_bytes = Arithmetic::kValueBytes,
                                            .encode_rows = EncodeRows<Arithmetic>,
                                            .encode_panels = EncodePanels<Arithmetic>,
                                            .multiply = MultiplyNormalized<Arithmetic>,
                                            .measure_row = MeasureRow};

constexpr NormalizedGemm kInt16Gemm = kNormalizedGemm<Int16Arithmetic>;
constexpr NormalizedGemm kInnerProductGemm = kNormalizedGemm<InnerProductArithmetic>;

}  // namespace
}  // namespace tenon::xnnpack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
#include <cpuinfo.h>

namespace tenon::xnnpack {

const NormalizedGemm* FindInt16Gemm([[maybe_unused]] const Kernels& kernels) {
#if HWY_TARGETS & HWY_AVX3
  // Without VNNI, the multiplications and the additions share the two ports that FMA would use.
  if (kernels.lanes == N_AVX3::kLanes && cpuinfo_has_x86_avx512vnni()) return &N_AVX3::kInt16Gemm;
#endif
#if HWY_TARGETS & HWY_AVX2
  if (kernels.lanes == N_AVX2::kLanes) return &N_AVX2::kInt16Gemm;
#endif
  return nullptr;
}

const NormalizedGemm* FindInnerProductGemm([[maybe_unused]] const Kernels& kernels) {
  // From Zen 3 on, which introduced VAES, AMD's cores issue two additions beside two FMAs in each cycle.
  if (cpuinfo_get_core(0)->vendor != cpuinfo_vendor_amd || !cpuinfo_has_x86_vaes()) return nullptr;
#if HWY_TARGETS & HWY_AVX3
  if (kernels.lanes == N_AVX3::kLanes) return &N_AVX3::kInnerProductGemm;
#endif
#if HWY_TARGETS & HWY_AVX2
  if (kernels.lanes == N_AVX2::kLanes) return &N_AVX2::kInnerProductGemm;
#endif
  return nullptr;
}

}  // namespace tenon::xnnpack
#endif
