// The shapes that a graph's inputs may take: what the file or the user declares, and the check of each resize.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/graph/graph.h"
#include "core/shape/declaration.h"
#include "core/shape/symbols.h"

namespace tenon {

// An input or an output, as users name it.
struct Port {
  std::string name;         // The signature's name for it, or else the same as `tensor_name`.
  std::string tensor_name;  // Accepted as well.
  TensorId tensor;          // In the file's numbering.
};

// `side` is "input" or "output". The error lists the names.
Result<int> FindPort(std::span<const Port> ports, std::string_view name, std::string_view side);

// An axis that the file fixes and a declaration lets vary.
struct OpenedAxis {
  size_t input;
  size_t axis;
  int64_t stored_size;
  int64_t max_size;
};

class InputRules {
 public:
  // `declarations` are by input name, and replace what the file says.
  static Result<InputRules> Create(const Graph& graph, std::span<const Port> inputs,
                                   const std::map<std::string, std::string>& declarations);
  // Chooses the batched inputs, and gives their first axes one name. Fails if there are none.
  Status EnableBatching(const Graph& graph);

  // Sets the inputs' shapes, with a symbol for each dimension that may vary. An input of unknown rank gets none, and a
  // batched input gets the shape of one sample.
  void Declare(Graph& graph, Symbols& symbols) const;
  // These two require EnableBatching.
  std::vector<TensorId> ListBatchedTensors() const;
  Dim DeclareBatchSize(Symbols& symbols) const;

  std::vector<OpenedAxis> ListOpenedAxes() const;
  // "input 'image' is declared [n,224,224,3]".
  std::string DescribeDeclaration(size_t input) const;

  // Each input's shape as far as it is fixed, with kUnknown elsewhere. An input of unknown rank has one such axis.
  std::vector<Extents> GetFixedShapes() const;
  // Only declared dimensions may vary, within their bounds, and those of one name together.
  // Fails if a dimension is still kUnknown, unless `partial`.
  Status Check(std::span<const Extents> shapes, bool partial = false) const;

 private:
  Status CheckInput(size_t input, const Declaration& declaration, const Extents& shape, bool partial) const;
  Status CheckUnrankedInput(size_t input, const Extents& shape, bool partial) const;
  Status CheckNamesAgree(std::span<const Extents> shapes) const;

  bool IsBatchAxis(size_t input, size_t axis) const;
  Result<Declaration::Axis> MergeBatchAxes() const;

  std::vector<Port> inputs_;
  std::vector<Declaration> stored_declarations_;
  std::vector<Declaration> declarations_;
  std::vector<bool> has_rank_;  // False where neither the file nor a declaration gives the input's rank.
  std::vector<std::shared_ptr<const Quantization>> quantizations_;
  std::vector<size_t> batched_inputs_;
  bool has_names_ = false;
};

}  // namespace tenon
