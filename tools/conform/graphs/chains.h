// Graphs of several nodes: the patterns that plugins fuse, every pair of common operators, and random networks.
#pragma once

#include <functional>

#include "tools/conform/graphs/graph_text.h"

namespace tenon::conform {

std::span<const Case> GetPatternCases();
std::span<const Case> GetCompositeCases();
// Graphs whose outputs are updates of their inputs, or only resemble one.
std::span<const Case> GetUpdateCases();
std::span<const Case> GetPairCases();
// Graphs with enough nodes, inputs and outputs to overflow a fixed-size array.
std::span<const Case> GetManyNodeCases();

// Builds chains and diamonds with several outputs, adding each node for which `is_accepted` returns true. Returns "" if
// there is none.
std::string MakeRandomNetwork(const Encoding& encoding, Random& random,
                              const std::function<bool(const std::string&)>& is_accepted);

}  // namespace tenon::conform
