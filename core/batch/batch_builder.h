// Builds the graph that runs a whole batch, beside the graph that runs one sample.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/graph/graph.h"
#include "tenon/result.h"

namespace tenon::batching {

// A batch is its samples, one after another in memory, so its layouts are reshapes of one another. For a sample of
// shape [a,b], they are:
enum class Layout : uint8_t {
  kMerged,   // [batch*a,b], which keeps the rank.
  kStacked,  // [batch,a,b]
};

// A form is any shape that holds one sample's elements. The batch has that shape, with axis 0 multiplied by the batch
// size.
Shape MakeForm(Shape sample_shape, Layout layout);

// Tensors keep their indices from the sample graph. A shared tensor is unchanged. A per-sample tensor holds the whole
// batch, in the form that its producer chose.
class BatchBuilder {
 public:
  // `sample_graph` has its shapes inferred, and must outlive the builder. `batched_inputs` must not be empty.
  BatchBuilder(const Graph& sample_graph, std::span<const TensorId> batched_inputs, const Dim& batch_size);

  const Graph& sample_graph() const { return sample_graph_; }
  const Shape& sample_shape(TensorId id) const { return *sample_graph_.tensors[id].shape; }
  const Tensor& tensor(TensorId id) const { return graph_.tensors[id]; }
  bool is_per_sample(TensorId id) const { return per_sample_tensors_.contains(id); }
  TensorId first_batched_input() const { return first_batched_input_; }

  // Returns a tensor that holds the batch of `id` in `form`. A shared tensor is repeated for each sample.
  TensorId GetBatch(TensorId id, const Shape& form);
  TensorId GetBatch(TensorId id, Layout layout) { return GetBatch(id, MakeForm(sample_shape(id), layout)); }
  // For a per-sample tensor, when the form is irrelevant.
  TensorId GetAnyBatch(TensorId id) { return GetBlockCount(id) == 1 ? id : GetBatch(id, Layout::kMerged); }
  // Whether GetBatch would add no node.
  bool HasBatch(TensorId id, const Shape& form) const;

  // SPACE_TO_BATCH_ND orders axis 0 by block first, then by sample. A tensor in that order is interleaved; it has the
  // merged layout's shape. The block count of any other tensor is 1.
  int64_t GetBlockCount(TensorId id) const;
  TensorId GetInterleavedBatch(TensorId id, int64_t block_count);

  // The file's nodes that the nodes added next stand for.
  void SetSources(std::vector<int32_t> sources) { sources_ = std::move(sources); }
  // These take a node whose inputs are tensors of the batched graph, and whose outputs are the sample graph's.
  void AddSharedNode(Node node);
  void AddBatchedNode(Node node, Layout layout);
  void AddBatchedNode(Node node, const Shape& form);
  void AddInterleavedNode(Node node, int64_t block_count);

  // Adds a builtin operator, and returns its output.
  TensorId AddOperator(const char* op, std::vector<TensorId> inputs, Tensor output, Attributes attributes = {});
  // Returns `id`, converted if it has another type.
  TensorId AddCast(TensorId id, DataType type);
  // These return int32 vectors.
  TensorId AddConstant(const Extents& values);
  TensorId GetBatchSize();
  TensorId AddShape(const Shape& shape);  // Of dimensions that per-sample tensors have.
  TensorId AddBatchShape(const Shape& form);
  // The RESHAPE operand that gives the batch of `id` that form.
  TensorId AddReshapeTarget(TensorId id, const Shape& form);

  // A tensor with the name, type and quantization of `id`, for a batch in `form`.
  Tensor MakeBatchTensor(TensorId id, const Shape& form) const;

  // The graph's shapes must be inferred again.
  Result<Graph> Finish(std::vector<TensorId> outputs) &&;

 private:
  struct View {
    TensorId tensor;
    Shape form;
  };
  // An axis whose extent gives a sample's dimension at run time.
  struct ExtentSource {
    TensorId tensor;
    int64_t axis;
    bool includes_batch;
    TensorId extent = kNoTensor;  // Once it has been read.
  };

  void DefineBatch(TensorId id, const Shape& form);
  void RecordExtentSources(TensorId id, const Shape& shape, bool is_batch);
  View AddBroadcast(TensorId id);
  TensorId AddBlockTranspose(TensorId id, TensorId batch, TensorId outer_extent, TensorId inner_extent);
  TensorId GetExtent(const Dim& dim);
  TensorId ReadExtent(TensorId id, int64_t axis);

  const Graph& sample_graph_;
  Graph graph_;
  TensorId first_batched_input_;
  TensorId batch_size_ = kNoTensor;
  std::vector<int32_t> sources_;
  std::set<TensorId> per_sample_tensors_;
  std::map<TensorId, std::vector<View>> views_;
  std::map<TensorId, int64_t> block_counts_;
  std::map<std::string, ExtentSource> extent_sources_;  // By the dimension's expression.
  Status status_;                                       // An error, which Finish returns.
};

}  // namespace tenon::batching
