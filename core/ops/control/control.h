// The operators that core runs itself. Their shapes come from infer/control_flow.cc, and run/control.cc runs them.
#pragma once

#include <cstdint>
#include <functional>

#include "core/graph/graph.h"

namespace tenon {

enum class Control : uint8_t {
  kNone,
  kBranch,          // IF and STABLEHLO_CASE: input 0 selects the body; the rest are its arguments.
  kWhile,           // The bodies are the condition and the loop body.
  kCallOnce,        // Its attribute "variable" marks that it has run.
  kReadVariable,    // Inputs: a handle and, for a variable tensor, its initial value.
  kAssignVariable,  // A handle and a value.
  kSampleLoop,      // Runs its body for each index of axis 0 of its first "stacked_input_count" inputs.
  kIdentity,        // A copy, for an output that would otherwise have no memory of its own.
};

inline constexpr const char* kSampleLoopOperator = "tenon.for_each_sample";

// `node` must be bound.
Control GetControlKind(const Node& node);

// For a control node's output: the input whose shape it always has, or -1.
int64_t GetShapeSource(const Node& node, size_t output);
void SetShapeSources(Node& node, const Extents& sources);
// Whether the shape of `output` is known only after the node has run.
bool HasRunTimeShape(const Graph& graph, const Node& node, size_t output);

// Applies `transform` to copies of a control node's bodies, since other nodes may share the originals.
void TransformBodies(Node& node, const std::function<void(Graph&)>& transform);

}  // namespace tenon
