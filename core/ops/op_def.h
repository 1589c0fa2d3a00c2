// The definition of an operator: its operands, its one shape rule, and its reference kernel.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/base/errors.h"
#include "core/ops/type_set.h"

namespace tenon {

class KernelContext;
class ShapeContext;

struct Operand {
  enum class Role : uint8_t { kData, kFloat, kBias, kState, kTyped, kShapeOnly };

  const char* name;
  Role role;
  TypeSet types;
  bool optional = false;
  bool repeated = false;
  bool decides_shape = false;

  // May be omitted, as -1 or by ending the list early.
  Operand Optional() const;
  // Matches one or more tensors. At most one operand of a list repeats.
  Operand Repeated() const;
  // The shape rule may read its values. If those come from data, the node is data-dependent.
  Operand DecidesShape() const;
};

// One of the operator's `types`. All its Data operands, outputs included, are stored as the same one.
Operand Data(const char* name);
// A float or quantized tensor whose type is independent of the Data operands; typically weights.
Operand Real(const char* name);
// Optional. If it is an integer, its scale is the first Data input's times the first Real input's.
Operand Bias();
// A float or quantized tensor that the kernel updates and that persists between runs.
Operand State(const char* name);
// Always passed to the kernel unconverted.
Operand Typed(const char* name, TypeSet types);
// Integers of any width.
Operand Indices(const char* name);
// Integers that the shape rule reads: sizes, axes, bounds.
Operand Sizes(const char* name);
// A tensor whose values are never read.
Operand ShapeOnly(const char* name);

// How the kernel sees Data, Real, Bias and State operands. Conversion is done for it, in node_kernel.cc.
enum class OperandConversion : uint8_t {
  kFloat,            // Quantized and 16-bit float operands appear as float32.
  kLookupTable,      // As kFloat, for a function of each element of one input: 8-bit values are looked up in a table.
  kOrderPreserving,  // As kFloat, but quantized operands appear as stored if their quantizations are equal.
  kDataMovement,     // Elements of any size appear as stored, unless their quantizations differ.
  kView,             // Output 0 is input 0's bytes under another shape, so there is no kernel.
  kNone,             // Everything appears as stored.
};

constexpr bool ComputesInFloat(OperandConversion operand_conversion) {
  return operand_conversion <= OperandConversion::kOrderPreserving;
}

enum class Effects : uint8_t {
  kNone,
  kRandom,   // Nondeterministic, so it is never constant-folded.
  kControl,  // Runs subgraphs or touches variables. Core does that itself, and offers it to no accelerator.
};

struct OpDef {
  std::string name;
  TypeSet types;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;  // A node has one more for each State input: the updated value.
  OperandConversion operand_conversion = OperandConversion::kFloat;
  Effects effects = Effects::kNone;
  // Checks all that the kernel relies on, and sets the output shapes; for symbolic and concrete sizes alike.
  std::function<Status(ShapeContext&)> infer;
  // Not called when every output is empty. Absent if only a plugin could run the operator.
  std::function<Status(KernelContext&)> evaluate;
};

// These take a bound node, one whose `def` is set.
const Operand& GetInputOperand(const Node& node, size_t index);
const Operand& GetOutputOperand(const Node& node, size_t index);
// The inputs that it updates, in the order of the outputs that carry the updates.
Extents GetStateInputs(const Node& node);
// Checks the operand counts and types against the node's definition.
Status CheckOperands(const Graph& graph, const Node& node);

}  // namespace tenon
