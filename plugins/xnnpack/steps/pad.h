// PAD and PADV2. XNNPACK's has static amounts, rejects an empty input, and is slow on few channels.
#pragma once

#include <array>

#include "steps/step.h"

namespace tenon::xnnpack {

// Its plan is the index of its node.
class PadStep : public PlannedStep<uint32_t> {
 public:
  using PlannedStep::PlannedStep;
  size_t Resize(Graph sized) override;
  void Run(const Memory& memory) override;

 private:
  // Strides are in bytes.
  struct Axis {
    int64_t before, count, after, from_stride, to_stride;
  };

  std::byte* Fill(int64_t bytes, std::byte* to) const;
  // Writes entries `begin` to `end` of one axis of the output.
  void Write(const Axis* axis, int64_t begin, int64_t end, const std::byte* from, std::byte* to) const;

  int32_t input_ = -1, output_ = -1;
  std::vector<Axis> axes_;  // Innermost first. One that is not padded is merged into the next.
  std::array<std::byte, 256> filler_ = {};
};

}  // namespace tenon::xnnpack
