// A model's subgraphs and signatures as its file stores them, before shape inference and rewrites.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tenon/data_type.h"

namespace tenon {

struct StoredTensor {
  std::string name;
  DataType type = DataType::kFloat32;
  std::vector<int64_t> shape;
  std::vector<int64_t> shape_signature;              // As `shape`, but -1 where a dimension may vary.
  std::shared_ptr<const Quantization> quantization;  // May be null.
  bool is_variable = false;
  std::optional<std::span<const std::byte>> data;  // Set for constants. Valid while the Model exists.
};

// Operands are indices into StoredGraph::tensors, or -1 for an omitted optional operand.
struct StoredNode {
  std::string op;
  std::vector<int> inputs;
  std::vector<int> outputs;
};

struct StoredGraph {
  std::vector<StoredTensor> tensors;
  std::vector<StoredNode> nodes;
  std::vector<int> inputs;  // Indices into `tensors`.
  std::vector<int> outputs;
};

struct StoredSignature {
  struct Port {
    std::string name;
    int tensor = 0;  // Index into the subgraph's tensors.
  };

  std::string key;
  int subgraph = 0;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

}  // namespace tenon
