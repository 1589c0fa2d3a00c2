// Elementwise operators on the Highway kernels, which cost less than an XNNPACK runtime to create, resize and call.
#pragma once

#include <array>
#include <optional>

#include "highway/kernels/kernels.h"
#include "steps/step.h"

namespace tenon::xnnpack {

struct UnaryPlan {
  const Kernels* kernels;
  std::optional<UnaryOp> parameters;  // QUANTIZE has none.
  int32_t input, output;
  ElementFormat input_format, output_format;  // If the input is 8-bit, so is the output.
};

class UnaryStep : public PlannedStep<UnaryPlan> {
 public:
  using PlannedStep::PlannedStep;
  size_t Resize(Graph sized) override;
  void Run(const Memory& memory) override;

 private:
  void ComputeRange(const Memory& memory, int64_t begin, int64_t end) const;

  int64_t count_ = 0;
};

struct BinaryPlan {
  const Kernels* kernels;
  BinaryParameters parameters;
  std::array<int32_t, 2> inputs;
  int32_t output;
  Element element;
  ActivationBounds bounds;
};

class BinaryStep : public PlannedStep<BinaryPlan> {
 public:
  using PlannedStep::PlannedStep;
  size_t Resize(Graph sized) override;
  void Run(const Memory& memory) override;

 private:
  // Computes `rows` by `columns` of the output, within one iteration of the outer loops.
  void RunPart(const Memory& memory, int64_t row, int64_t rows, int64_t column, int64_t columns) const;

  int64_t row_count_ = 0;
  plugin::LoopNest<2> loops_;  // Columns, rows, then the outer axes.
};

}  // namespace tenon::xnnpack
