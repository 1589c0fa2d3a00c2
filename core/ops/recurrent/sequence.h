// The driver shared by recurrent operators: time and batch layout, and unrolling in one or two directions.
#pragma once

#include <cmath>
#include <span>

#include "core/ops/op.h"
#include "core/ops/support/weights.h"

namespace tenon::ops {

// The index of an absent operand. Adding a small offset gives another out-of-range index.
inline constexpr int kNoOperand = 1 << 16;

enum class Unrolling : uint8_t {
  kOneStep,         // Input 0 is [batch, features].
  kForwards,        // It is [time, batch, features] or, without time_major, [batch, time, features].
  kBothDirections,  // The same, with a second cell that runs backwards.
};

// What one cell reads. An auxiliary input with weights feeds both cells; without, it is the backward one's input.
struct Direction {
  bool backward = false;
  int input = 0;
  int auxiliary = kNoOperand;
};

// One cell's traversal of its sequence. Steps are numbered in execution order.
class Pass {
 public:
  static Result<Pass> Create(const KernelContext& op, const Direction& direction, bool time_major);

  const Direction& direction() const { return direction_; }
  int64_t steps() const { return steps_; }
  int64_t batch() const { return batch_; }

  // One step of an input, as [batch, features].
  Matrix Read(int input, int64_t step) const { return GetStepRows(ReadAll(input), step); }
  // Every step of an input at once, in the order stored.
  Matrix ReadAll(int input) const;
  // One step's rows of a matrix that has one for each of ReadAll's.
  Matrix GetStepRows(const Matrix& all, int64_t step) const;
  // Takes [batch, units].
  void Write(int64_t step, std::span<const float> values) const;
  // Like the free function, but it rounds each row first if the weights are dynamic-range.
  void AccumulateWeightedRows(const Matrix& rows, int weights, std::span<float> sums) const;

 private:
  Pass(const KernelContext& op, const Direction& direction, bool time_major);

  int64_t GetFirstRow(int64_t step) const;
  int64_t GetRowStride() const { return time_major_ ? 1 : steps_; }

  const KernelContext& op_;
  Direction direction_;
  bool time_major_;
  int64_t steps_;
  int64_t batch_;
  std::span<float> rounded_rows_;
};

struct Cell {
  // Checks one direction's operands, and gives its number of output units.
  Result<Dim> (*check)(ShapeContext& op, const Direction& direction, const Dim& batch);
  Status (*run)(KernelContext& op, const Pass& pass);
  // In the bidirectional operator.
  int auxiliary_input = kNoOperand;
  int auxiliary_weights = kNoOperand;
};

OpDef MakeRecurrentOp(const char* name, Unrolling unrolling, const Cell& cell, std::vector<Operand> inputs);

// A state may have any shape that holds `size` values for each sequence.
Status RequireState(const ShapeContext& op, int state, const Dim& batch, const Dim& size);

inline float Logistic(float value) { return 1 / (1 + std::exp(-value)); }

}  // namespace tenon::ops
