#include "core/batch/batch_builder.h"

#include <algorithm>
#include <ranges>

#include "core/base/errors.h"
#include "core/infer/bind.h"

namespace tenon::batching {
namespace {

Tensor MakeShapeTensor() { return {.name = "batch shape", .type = DataType::kInt32}; }

}  // namespace

Shape MakeForm(Shape sample_shape, Layout layout) {
  if (layout == Layout::kStacked) sample_shape.insert(sample_shape.begin(), 1);
  return sample_shape;
}

BatchBuilder::BatchBuilder(const Graph& sample_graph, std::span<const TensorId> batched_inputs, const Dim& batch_size)
    : sample_graph_(sample_graph),
      graph_{.name = sample_graph.name, .tensors = sample_graph.tensors, .inputs = sample_graph.inputs},
      first_batched_input_(batched_inputs.front()) {
  for (const TensorId id : batched_inputs) {
    DefineBatch(id, sample_shape(id));
    graph_.tensors[id] = sample_graph.tensors[id];
    graph_.tensors[id].shape->front() = batch_size;
    graph_.tensors[id].initial_data = {};  // It holds one sample.
  }
}

TensorId BatchBuilder::GetBatch(TensorId id, const Shape& form) {
  std::vector<View>& views = views_[id];
  if (!is_per_sample(id) && views.empty()) views.push_back(AddBroadcast(id));
  if (const auto view = std::ranges::find(views, form, &View::form); view != views.end()) return view->tensor;
  const TensorId source = views.empty() ? AddBlockTranspose(id, id, AddConstant({GetBlockCount(id)}), GetBatchSize())
                                        : views.front().tensor;
  views.push_back({AddOperator("RESHAPE", {source, AddReshapeTarget(id, form)}, MakeBatchTensor(id, form)), form});
  return views.back().tensor;
}

bool BatchBuilder::HasBatch(TensorId id, const Shape& form) const {
  return views_.contains(id) && std::ranges::contains(views_.at(id), form, &View::form);
}

// Gathers row 0 once for each sample. More accelerators run GATHER than BROADCAST_TO.
BatchBuilder::View BatchBuilder::AddBroadcast(TensorId id) {
  const Shape& shape = sample_shape(id);
  RecordExtentSources(id, shape, /*is_batch=*/false);
  const bool is_one_row = !shape.empty() && shape[0] == 1;
  const Shape form = MakeForm(shape, is_one_row ? Layout::kMerged : Layout::kStacked);
  const TensorId zero = AddConstant({0});
  const TensorId row = is_one_row ? id : AddOperator("EXPAND_DIMS", {id, zero}, MakeBatchTensor(id, form));
  const TensorId indices = AddOperator("FILL", {GetBatchSize(), zero}, MakeShapeTensor());
  return {AddOperator("GATHER", {row, indices}, MakeBatchTensor(id, form)), form};
}

int64_t BatchBuilder::GetBlockCount(TensorId id) const { return block_counts_.contains(id) ? block_counts_.at(id) : 1; }

TensorId BatchBuilder::GetInterleavedBatch(TensorId id, int64_t block_count) {
  if (block_count == 1) return GetBatch(id, Layout::kMerged);
  if (block_count == GetBlockCount(id)) return id;
  const Shape& form = sample_shape(id);
  const TensorId blocks =
      AddBlockTranspose(id, GetBatch(id, Layout::kMerged), GetBatchSize(), AddConstant({block_count}));
  return AddOperator("RESHAPE", {blocks, AddReshapeTarget(id, form)}, MakeBatchTensor(id, form));
}

// Views `batch`, which holds the batch of `id`, as [outer_extent,inner_extent,-1], and swaps the first two axes.
TensorId BatchBuilder::AddBlockTranspose(TensorId id, TensorId batch, TensorId outer_extent, TensorId inner_extent) {
  const TensorId target =
      AddOperator("CONCATENATION", {outer_extent, inner_extent, AddConstant({-1})}, MakeShapeTensor());
  const TensorId blocks = AddOperator("RESHAPE", {batch, target}, MakeBatchTensor(id, {}));
  return AddOperator("TRANSPOSE", {blocks, AddConstant({1, 0, 2})}, MakeBatchTensor(id, {}));
}

// A composite's label describes its function at one sample's shapes, so it is dropped.
void BatchBuilder::AddSharedNode(Node node) {
  node.composite = -1;
  graph_.nodes.push_back(std::move(node));
}

void BatchBuilder::AddBatchedNode(Node node, Layout layout) {
  for (const TensorId id : node.outputs) {
    DefineBatch(id, MakeForm(sample_graph_.tensors[id].shape.value_or(Shape()), layout));
  }
  AddSharedNode(std::move(node));
}

void BatchBuilder::AddBatchedNode(Node node, const Shape& form) {
  DefineBatch(node.outputs[0], form);
  AddSharedNode(std::move(node));
}

void BatchBuilder::AddInterleavedNode(Node node, int64_t block_count) {
  AddBatchedNode(std::move(node), Layout::kMerged);
  if (block_count == 1) return;
  for (const TensorId id : graph_.nodes.back().outputs) {
    block_counts_[id] = block_count;
    views_.erase(id);
  }
}

void BatchBuilder::DefineBatch(TensorId id, const Shape& form) {
  graph_.tensors[id] = MakeBatchTensor(id, form);
  per_sample_tensors_.insert(id);
  views_[id] = {{id, form}};
  RecordExtentSources(id, form, /*is_batch=*/true);
}

Tensor BatchBuilder::MakeBatchTensor(TensorId id, const Shape& form) const {
  const Tensor& sample = sample_graph_.tensors[id];
  // Per-channel scales name an axis of the sample. Other forms of such a tensor only pass to and from a sample loop.
  const bool keeps_quantization = !sample.quantization || sample.quantization->per_tensor() || sample.shape == form;
  return {.name = sample.name,
          .type = sample.type,
          .quantization = keeps_quantization ? sample.quantization : nullptr,
          .has_stored_rank = false};
}

TensorId BatchBuilder::AddOperator(const char* op, std::vector<TensorId> inputs, Tensor output, Attributes attributes) {
  const TensorId id = graph_.AddTensor(std::move(output));
  graph_.nodes.emplace_back(MakeBuiltinNode(op, std::move(inputs), {id}, sources_)).attributes = std::move(attributes);
  return id;
}

TensorId BatchBuilder::AddCast(TensorId id, DataType type) {
  return graph_.tensors[id].type == type ? id : AddOperator("CAST", {id}, {.name = "batch shape", .type = type});
}

TensorId BatchBuilder::AddConstant(const Extents& values) {
  const std::vector<int32_t> narrow(values.begin(), values.end());
  Result<SharedBytes> data = SharedBytes::CopyFrom(std::as_bytes(std::span(narrow)));
  if (!data.ok()) status_ = data.error();
  return graph_.AddTensor(MakeConstantTensor("batch constant", DataType::kInt32, Extents{std::ssize(values)},
                                             data.ok() ? *std::move(data) : SharedBytes()));
}

TensorId BatchBuilder::GetBatchSize() {
  if (batch_size_ == kNoTensor) batch_size_ = ReadExtent(first_batched_input_, 0);
  return batch_size_;
}

TensorId BatchBuilder::AddShape(const Shape& shape) {
  if (IsConstant(shape)) return AddConstant(ToExtents(shape));
  std::vector<TensorId> extents;
  for (const Dim& dim : shape) extents.push_back(GetExtent(dim));
  return AddOperator("CONCATENATION", std::move(extents), MakeShapeTensor());
}

TensorId BatchBuilder::AddBatchShape(const Shape& form) {
  const TensorId first =
      form[0] == 1 ? GetBatchSize() : AddOperator("MUL", {GetBatchSize(), GetExtent(form[0])}, MakeShapeTensor());
  if (form.size() == 1) return first;
  return AddOperator("CONCATENATION", {first, AddShape(Shape(form.begin() + 1, form.end()))}, MakeShapeTensor());
}

TensorId BatchBuilder::AddReshapeTarget(TensorId id, const Shape& form) {
  // Unless the element counts are proven equal, a wildcard could accept a batch whose samples do not fit `form`.
  const Dim count = ElementCount(form);
  if (!IsConstant(form) || count == 0 || count != ElementCount(sample_shape(id))) return AddBatchShape(form);
  Extents target = ToExtents(form);
  target[0] = -1;
  return AddConstant(target);
}

// The earliest source is kept, since reading the shape of an intermediate tensor may prevent its fusion.
void BatchBuilder::RecordExtentSources(TensorId id, const Shape& shape, bool is_batch) {
  for (const auto& [axis, dim] : std::views::enumerate(shape)) {
    if (!dim.is_constant()) extent_sources_.try_emplace(dim.ToString(), ExtentSource{id, axis, is_batch && axis == 0});
  }
}

TensorId BatchBuilder::GetExtent(const Dim& dim) {
  if (dim.is_constant()) return AddConstant({dim.value()});
  ExtentSource& source = extent_sources_.at(dim.ToString());
  if (source.extent != kNoTensor) return source.extent;
  source.extent = ReadExtent(source.tensor, source.axis);
  if (source.includes_batch)
    source.extent = AddOperator("FLOOR_DIV", {source.extent, GetBatchSize()}, MakeShapeTensor());
  return source.extent;
}

TensorId BatchBuilder::ReadExtent(TensorId id, int64_t axis) {
  const TensorId shape = AddOperator("SHAPE", {id}, MakeShapeTensor());
  return AddOperator("SLICE", {shape, AddConstant({axis}), AddConstant({1})}, MakeShapeTensor());
}

Result<Graph> BatchBuilder::Finish(std::vector<TensorId> outputs) && {
  TENON_TRY(status_);
  graph_.outputs = std::move(outputs);
  return std::move(graph_);
}

}  // namespace tenon::batching
