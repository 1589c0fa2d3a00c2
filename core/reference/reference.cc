#include "core/reference/reference.h"

#include <algorithm>
#include <ranges>

#include "core/ops/custom_op.h"
#include "core/ops/in_place.h"
#include "core/ops/node_kernel.h"
#include "core/reference/overwritten_regions.h"
#include "tenon/plugin/buffers.hpp"

namespace tenon {
namespace {

using BufferKind = plugin::AssignedBuffer::Kind;

struct ReferenceContext : Context {
  explicit ReferenceContext(ThreadPool& threads) : workspace(threads) {}
  void ReleaseWorkspace() override { workspace = Workspace(workspace.threads()); }

  Workspace workspace;
};

plugin::UpdateKind GetUpdateKind(const Graph& graph, const Node& node) {
  if (node.op != "CONCATENATION") return plugin::UpdateKind::kAlways;
  const std::optional<Shape>& shape = graph.tensors[node.outputs[0]].shape;
  return shape && AppendsAtEnd(node, ToExtents(*shape)) ? plugin::UpdateKind::kAlways
                                                        : plugin::UpdateKind::kAtSomeSizes;
}

// Its tensor indices are positions in `tensors`, so that its size does not depend on the rest of the graph.
struct ReferenceProgram : Program {
  struct Call {
    NodeId node;
    NodeKernel kernel;
    std::vector<int32_t> inputs;
    std::vector<int32_t> outputs;
  };

  explicit ReferenceProgram(const Region& region)
      : tensors(region.tensors),
        outputs(GetIndices(region.outputs)),
        buffers(tensors.size(), GetIndices(region.inputs), outputs) {}

  std::vector<int32_t> GetIndices(const std::vector<TensorId>& ids) const;
  Status Compile(const Graph& graph, const Region& region);
  Result<std::unique_ptr<Instance>> Instantiate(Context& context) override;

  const std::vector<TensorId> tensors;
  const std::vector<int32_t> outputs;
  plugin::BufferAssignment buffers;
  std::vector<Call> calls;  // Of the nodes that are not views.
};

std::vector<int32_t> ReferenceProgram::GetIndices(const std::vector<TensorId>& ids) const {
  const auto get_index = [&](TensorId id) {
    return id == kNoTensor ? -1 : static_cast<int32_t>(std::ranges::lower_bound(tensors, id) - tensors.begin());
  };
  return ids | std::views::transform(get_index) | std::ranges::to<std::vector>();
}

Status ReferenceProgram::Compile(const Graph& graph, const Region& region) {
  for (const NodeId id : region.nodes) {
    const Node& node = graph.nodes[id];
    TENON_ASSIGN(NodeKernel kernel, NodeKernel::Create(graph, node));
    Call call = {id, std::move(kernel), GetIndices(node.inputs), GetIndices(node.outputs)};
    if (call.kernel.is_view()) {
      buffers.AddAlias(call.inputs[0], call.outputs[0]);
      continue;
    }
    buffers.AddStep(call.inputs, call.outputs);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (const TensorId updated = FindUpdatedTensor(graph, node, i); updated != kNoTensor)
        buffers.MarkUpdate(call.inputs, GetIndices({updated})[0], call.outputs[i], GetUpdateKind(graph, node));
    }
    calls.push_back(std::move(call));
  }
  buffers.Finish();
  return {};
}

class ReferenceInstance : public Instance {
 public:
  ReferenceInstance(const ReferenceProgram& program, Workspace& workspace)
      : program_(program), buffers_(program.buffers), workspace_(workspace), counters_(program.calls.size()) {}

  Status Resize(const GraphSizes& sizes, Requirements& requirements) override {
    sizes_ = &sizes;
    buffers_.FillArenaBlocks(blocks_, [&](int32_t tensor) { return sizes.bytes(program_.tensors[tensor]); });
    requirements.scratch.bytes = plugin::PlanArena(blocks_);
    for (auto&& [requirement, tensor] : std::views::zip(requirements.outputs, program_.outputs)) {
      const plugin::AssignedBuffer& buffer = buffers_.buffer(tensor);
      if (buffer.kind == BufferKind::kInput) requirement.same_as_input = buffer.io_index;
      requirement.updated_input = buffer.updated_input;
    }
    return {};
  }

  Status Start(const Io& io) override {
    for (size_t step = 0; step < program_.calls.size(); ++step) {
      if (step > 0) TENON_TRY(io.cancel_signal.Check());
      const ReferenceProgram::Call& call = program_.calls[step];
      inputs_.assign(call.inputs.size(), {});
      for (size_t i = 0; i < call.inputs.size(); ++i) {
        if (call.inputs[i] >= 0) inputs_[i] = GetView(call.inputs[i], io);
      }
      outputs_.clear();
      for (const int32_t tensor : call.outputs) outputs_.push_back(GetView(tensor, io));
      if (!io.undo_logs.empty()) TENON_TRY(SaveOverwrittenOutputs(call, io));
      TENON_TRY(call.kernel.Run(inputs_, outputs_, sizes_->resolved(call.node), workspace_, counters_[step]));
    }
    for (const int32_t output : buffers_.copied_outputs()) {
      const TensorView source = GetView(program_.outputs[output], io);
      auto* const target = static_cast<std::byte*>(io.outputs[output].memory);
      if (target != source.data) std::copy_n(source.data, source.bytes(), target);
    }
    return {};
  }

 private:
  Status SaveOverwrittenOutputs(const ReferenceProgram::Call& call, const Io& io) const {
    for (const int32_t tensor : call.outputs) {
      const int32_t output = buffers_.GetUpdatedOutput(tensor);
      if (UndoLog* const undo_log = output < 0 ? nullptr : io.GetUndoLog(output))
        TENON_TRY(SaveOverwrittenRegions(sizes_->graph().nodes[call.node], inputs_, *undo_log));
    }
    return {};
  }

  MutableTensorView GetView(int32_t tensor, const Io& io) const {
    return sizes_->View(program_.tensors[tensor], static_cast<std::byte*>(GetAddress(tensor, io)));
  }

  void* GetAddress(int32_t tensor, const Io& io) const {
    const plugin::AssignedBuffer& buffer = buffers_.buffer(tensor);
    switch (buffer.kind) {
      case BufferKind::kInput: return io.inputs[buffer.io_index].memory;
      case BufferKind::kOutput: return io.outputs[buffer.io_index].memory;
      case BufferKind::kConstant: return const_cast<std::byte*>(sizes_->value(program_.tensors[buffer.tensor]));
      default: return static_cast<std::byte*>(io.scratch.memory) + blocks_[buffers_.buffer_index(tensor)].offset;
    }
  }

  const ReferenceProgram& program_;
  const plugin::BufferAssignment& buffers_;
  Workspace& workspace_;
  const GraphSizes* sizes_ = nullptr;
  std::vector<plugin::ArenaBlock> blocks_;  // By buffer.
  std::vector<uint64_t> counters_;
  std::vector<TensorView> inputs_;
  std::vector<MutableTensorView> outputs_;
};

Result<std::unique_ptr<Instance>> ReferenceProgram::Instantiate(Context& context) {
  return std::make_unique<ReferenceInstance>(*this, static_cast<ReferenceContext&>(context).workspace);
}

class Reference : public Accelerator {
 public:
  explicit Reference(std::shared_ptr<ThreadPool> threads) : threads_(std::move(threads)) {}

  const std::string& name() const override { return name_; }

  Result<std::vector<NodeSupport>> Query(const Graph& graph, std::span<const NodeId> offered) override {
    std::vector<NodeSupport> node_support;
    for (const NodeId id : offered) {
      const Node& node = graph.nodes[id];
      const bool has_kernel = ReferenceCanRun(node);
      node_support.push_back(
          {has_kernel, 0, has_kernel ? "" : "Tenon has no such operator. " + DescribeHowToProvide(node)});
    }
    return node_support;
  }

  Result<std::shared_ptr<Program>> Compile(const Graph& graph, const Region& region) override {
    auto program = std::make_shared<ReferenceProgram>(region);
    TENON_TRY(program->Compile(graph, region));
    return program;
  }

  Result<std::unique_ptr<Context>> CreateContext() override { return std::make_unique<ReferenceContext>(*threads_); }

 private:
  const std::string name_{kReferenceName};
  std::shared_ptr<ThreadPool> threads_;
};

}  // namespace

bool ReferenceCanRun(const Node& node) {
  return node.def->evaluate || node.def->operand_conversion == OperandConversion::kView;
}

std::shared_ptr<Accelerator> MakeReference(std::shared_ptr<ThreadPool> threads) {
  return std::make_shared<Reference>(std::move(threads));
}

}  // namespace tenon
