// All that a model file holds, as loaded and before any rewrite.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/graph/graph.h"

namespace tenon {

// A named entry point, with its own names for its subgraph's inputs and outputs.
struct Signature {
  struct Port {
    std::string name;
    TensorId tensor;
  };

  std::string key;
  int subgraph = 0;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

struct ModelFile {
  SharedBytes bytes;  // Empty for a graph that was built in memory.
  std::string description;
  std::vector<std::shared_ptr<const Graph>> subgraphs;  // The first is the main one.
  std::vector<Signature> signatures;
  std::map<std::string, SharedBytes> metadata;
  std::vector<SharedBytes> external_files;  // The files that hold its external weights.
  // Those that have been prepared from it. Only ShareConstants uses this, under its lock.
  mutable std::vector<std::weak_ptr<const Graph>> prepared_graphs;
};

}  // namespace tenon
