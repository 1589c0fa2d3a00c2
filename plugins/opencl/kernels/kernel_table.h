// The kernels. Each is a program of its own, so that a model pays to build only those that it uses.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "kernels/parameters.h"

namespace tenon::opencl {

enum Kernel : uint8_t {
  kBinary,
  kConvolve,
  kCopy,
  kDepthwise,
  kGather,
  kNormalize,
  kPack,
  kPool,
  kReduce,
  kResize,
  kRoundLevels,
  kSoftmax,
  kTranspose,
  kUnary,
  kKernelCount,
};

// A kernel's arguments are its number of work-items, its parameters, then a buffer and an offset for each operand.
struct Signature {
  const char* name;  // Of the function, and of its file.
  size_t parameter_bytes;
  int operands;
};

inline constexpr int kMaxOperands = 4;

inline constexpr std::array<Signature, kKernelCount> kSignatures = {{
    {"binary", sizeof(BinaryParameters), 3},
    {"convolve", sizeof(ConvolveParameters), 4},
    {"copy", sizeof(VectorizedLoopNest), 2},
    {"depthwise", sizeof(DepthwiseParameters), 4},
    {"gather", sizeof(GatherParameters), 4},
    {"normalize_rows", sizeof(NormalizeParameters), 4},
    {"pack", sizeof(PackParameters), 2},
    {"pool", sizeof(PoolParameters), 2},
    {"reduce", sizeof(ReduceParameters), 2},
    {"resize", sizeof(ResizeParameters), 2},
    {"round_levels", sizeof(RoundParameters), 4},
    {"softmax", sizeof(SoftmaxParameters), 2},
    {"transpose", sizeof(TransposeParameters), 2},
    {"unary", sizeof(UnaryParameters), 2},
}};

class KernelSet {
 public:
  constexpr KernelSet(std::initializer_list<Kernel> kernels = {}) {
    for (const Kernel kernel : kernels) bits_ |= 1U << kernel;
  }
  void Add(KernelSet others) { bits_ |= others.bits_; }

  template <class Visit>
  void ForEach(Visit visit) const {
    for (uint8_t kernel = 0; kernel < kKernelCount; ++kernel) {
      if ((bits_ >> kernel & 1) != 0) visit(static_cast<Kernel>(kernel));
    }
  }

 private:
  uint32_t bits_ = 0;
};

// All that is fixed when the kernels are built. None of it depends on a tensor's shape.
struct Tuning {
  int group_size;
  int reduction_group_size;  // Work-items that share a row of a reduction, through local memory.
  int tile_rows;             // The part of a GEMM that one work-item keeps in registers.
  int tile_columns;          // 8 or 16.
  bool wide_loads;           // A GEMM reads four terms of a row at once.
  bool uses_fp16_gemm = false;
  bool correctly_rounded = false;  // Division and square root, which OpenCL otherwise allows 2.5 and 3 ulp.
};

}  // namespace tenon::opencl
