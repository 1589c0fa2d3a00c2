// Scopes that set and restore the calling thread's floating-point control state: rounding mode, flush-to-zero and
// exception masks. Reading the state is cheap and writing it is slow, so a scope writes only what differs.
#pragma once

#include <cstdint>

namespace tenon {

// Restores the state at the end of a scope, whatever a plugin has done to it.
class FloatControlGuard {
 public:
  FloatControlGuard() = default;
  FloatControlGuard(const FloatControlGuard&) = delete;
  FloatControlGuard& operator=(const FloatControlGuard&) = delete;
  ~FloatControlGuard() {
    if (ReadControl() != saved_control_) WriteControl(saved_control_);
  }

 protected:
#if defined(__x86_64__)
  // The x87 control word, which fegetround reads, above the control bits of MXCSR.
  static constexpr uint64_t kComputeControl = 0x037f'9fc0;
  static constexpr uint32_t kControlBits = 0xffc0;
  static uint64_t ReadControl() {
    uint16_t x87_control = 0;
    asm volatile("fnstcw %0" : "=m"(x87_control));
    return uint64_t{x87_control} << 16 | (__builtin_ia32_stmxcsr() & kControlBits);
  }
  static void WriteControl(uint64_t control) {
    const auto x87_control = static_cast<uint16_t>(control >> 16);
    asm volatile("fldcw %0" : : "m"(x87_control));
    __builtin_ia32_ldmxcsr((control & kControlBits) | (__builtin_ia32_stmxcsr() & ~kControlBits));
  }
#elif defined(__aarch64__)
  static constexpr uint64_t kComputeControl = 1 << 24;
  static uint64_t ReadControl() {
    uint64_t control = 0;
    asm volatile("mrs %0, fpcr" : "=r"(control));
    return control;
  }
  static void WriteControl(uint64_t control) { asm volatile("msr fpcr, %0" : : "r"(control)); }
#else
  static constexpr uint64_t kComputeControl = 0;
  static uint64_t ReadControl() { return 0; }
  static void WriteControl(uint64_t) {}
#endif

  const uint64_t saved_control_ = ReadControl();
};

// Sets the state in which models run: round to nearest, no traps, and denormal operands and results counted as zero,
// because arithmetic on them can be a hundred times slower.
class FlushDenormals : FloatControlGuard {
 public:
  FlushDenormals() {
    if (saved_control_ != kComputeControl) WriteControl(kComputeControl);
  }
};

}  // namespace tenon
