// Gives a plugin its nodes as a .tflite model. tenon/plugin_tflite.h states the contract.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "tenon/plugin/query.hpp"
#include "tenon/plugin_tflite.h"

#pragma GCC visibility push(hidden)

namespace tenon::plugin {

inline const TenonTfliteExtension& GetTfliteExtension() {
  const bool has_extensions = host->struct_size > offsetof(TenonHost, find_extension);
  if (const void* table = has_extensions ? host->find_extension(TENON_TFLITE_EXTENSION) : nullptr) {
    return *static_cast<const TenonTfliteExtension*>(table);
  }
  throw Failure(TENON_UNSUPPORTED, "the host lacks the extension " TENON_TFLITE_EXTENSION "; update Tenon");
}

// Why the node cannot be written. `graph` need not be sized, and the answer holds at every size.
inline UnsupportedReason CheckTfliteExport(Graph graph, uint32_t node_index) {
  TenonMessage reason;
  if (GetTfliteExtension().check_node(&graph.raw(), node_index, &reason) == TENON_OK) return {};
  return reason.text;
}

struct TfliteExportOptions {
  std::span<const uint32_t> nodes = {};  // Ascending indices. Empty selects every node.
  uint32_t flags = 0;
  int32_t placeholder_extent = 1;
};

class TfliteModel {
 public:
  explicit TfliteModel(Graph graph, const TfliteExportOptions& options = {}) {
    const TenonTfliteRequest request = {sizeof request,       &graph.raw(),
                                        options.nodes.data(), static_cast<uint32_t>(options.nodes.size()),
                                        options.flags,        options.placeholder_extent};
    const TenonTfliteModel* model = nullptr;
    TenonMessage error;
    const TenonCode code = GetTfliteExtension().create_model(&request, &model, &error);
    if (code != TENON_OK) throw Failure(code, error.text);
    raw_.reset(model);
  }

  std::span<const std::byte> bytes() const { return {static_cast<const std::byte*>(raw_->data), raw_->bytes}; }
  // Indices into the graph's tensors.
  std::span<const int32_t> inputs() const { return {raw_->inputs, raw_->input_count}; }
  std::span<const int32_t> outputs() const { return {raw_->outputs, raw_->output_count}; }
  // For each operator, an index into the graph's nodes.
  std::span<const uint32_t> operator_nodes() const { return {raw_->operator_nodes, raw_->operator_count}; }

 private:
  struct Deleter {
    void operator()(const TenonTfliteModel* model) const { GetTfliteExtension().destroy_model(model); }
  };

  std::unique_ptr<const TenonTfliteModel, Deleter> raw_;
};

}  // namespace tenon::plugin

#pragma GCC visibility pop
