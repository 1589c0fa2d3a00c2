// Slices, concatenations, splits and block shuffles, as strided copies. XNNPACK's have static bounds, or are slower.
#pragma once

#include <array>
#include <cstring>

#include "steps/step.h"
#include "tenon/plugin/state.hpp"

namespace tenon::xnnpack {

// Copies kBytes to 2 * kBytes, as two chunks that may overlap. Returns false for any other `bytes`.
template <int64_t kBytes>
bool CopyFromBothEnds(const std::byte* from, int64_t bytes, std::byte* to) {
  if (bytes < kBytes || bytes > 2 * kBytes) return false;
  std::memcpy(to, from, kBytes);
  std::memcpy(to + bytes - kBytes, from + bytes - kBytes, kBytes);
  return true;
}

// Returns the end of what it wrote. For a few bytes, a call to memcpy would cost more than the copy.
inline std::byte* CopyBytes(const std::byte* from, int64_t bytes, std::byte* to) {
  const bool is_short = CopyFromBothEnds<16>(from, bytes, to) || CopyFromBothEnds<8>(from, bytes, to) ||
                        CopyFromBothEnds<4>(from, bytes, to) || CopyFromBothEnds<2>(from, bytes, to);
  if (!is_short && bytes > 0) std::memcpy(to, from, bytes);
  return to + bytes;
}

// Offsets and strides are in bytes.
struct CopyRegion {
  struct Axis {
    int64_t count, from_stride, to_stride;
  };

  int32_t from = -1, to = -1;
  int64_t from_offset = 0, to_offset = 0;
  int64_t run_bytes = 0;                  // Contiguous on both sides.
  std::array<Axis, TENON_MAX_RANK> axes;  // Innermost first.
  int rank = 0;

  // Repeats all that the region holds so far.
  void Repeat(Axis axis);
};

struct CopyPlan {
  uint32_t node;
  void (*describe)(Node sized, std::vector<CopyRegion>& regions);
};

void DescribeSlice(Node sized, std::vector<CopyRegion>& regions);
void DescribeConcatenation(Node sized, std::vector<CopyRegion>& regions);
void DescribeSplit(Node sized, std::vector<CopyRegion>& regions);
void DescribeBlockShuffle(Node sized, std::vector<CopyRegion>& regions);

// The tensor to split. SPLIT has its axis first.
inline Tensor GetSplitInput(Node node) { return node.input(node.op() == "SPLIT" ? 1 : 0); }

class CopyStep : public PlannedStep<CopyPlan> {
 public:
  using PlannedStep::PlannedStep;
  size_t Resize(Graph sized) override;
  void Run(const Memory& memory) override;

 private:
  std::vector<CopyRegion> regions_;
};

// DYNAMIC_UPDATE_SLICE. The plan is the node's index.
class UpdateSliceStep : public PlannedStep<uint32_t> {
 public:
  using PlannedStep::PlannedStep;
  size_t Resize(Graph sized) override;
  void Run(const Memory& memory) override;

 private:
  int32_t input_ = -1, update_ = -1, start_ = -1, output_ = -1;
  int64_t tensor_bytes_ = 0;
  plugin::SliceUpdate slice_;
};

}  // namespace tenon::xnnpack
