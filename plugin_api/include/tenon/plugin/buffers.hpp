// Buffer assignment: which tensors of a partition share memory, how long each buffer is live, and where it is.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "tenon/plugin/arena.hpp"
#include "tenon/plugin/types.hpp"

namespace tenon::plugin {

// Memory for one tensor, or for several: its aliases, and results that are computed in place.
struct AssignedBuffer {
  enum class Kind : uint8_t { kScratch, kConstant, kInput, kOutput };

  Kind kind = Kind::kScratch;
  int32_t io_index = -1;  // Among the partition's inputs or outputs.
  int32_t tensor = -1;    // A tensor that it holds, of the largest size.
  int32_t first_step = 0;
  int32_t last_step = -1;  // Inclusive. -1 if no step uses the buffer and it holds no output.
  // The partition's input that it is an update of, and so could share the buffer of, or -1.
  int32_t updated_input = -1;
};

// When a step's output is its input with a part overwritten or appended, so that it can be computed in that input's
// memory.
enum class UpdateKind : uint8_t {
  kNever,
  kAtSomeSizes,  // A CONCATENATION whose earlier axes may have extent 1.
  kAlways,
};

// For the first operand of `node`, which must have the type and quantization of the output.
inline UpdateKind GetUpdateKind(Node node) {
  if (node.op() == "DYNAMIC_UPDATE_SLICE") return UpdateKind::kAlways;
  if (node.op() != "CONCATENATION" || node.Resolved("axis").empty()) return UpdateKind::kNever;
  UpdateKind kind = UpdateKind::kAlways;
  for (const int64_t dim : node.output().dims().first(node.Resolved("axis")[0])) {
    if (dim != 1) kind = std::min(kind, dim < 0 ? UpdateKind::kAtSomeSizes : UpdateKind::kNever);
  }
  return kind;
}

// Call AddStep or AddAlias for each step in execution order, then Finish. The result does not depend on sizes.
// A partition's outputs are computed directly in their own buffers wherever possible.
class BufferAssignment {
 public:
  using Kind = AssignedBuffer::Kind;
  using TensorIds = std::span<const int32_t>;

  explicit BufferAssignment(Graph partition)
      : BufferAssignment(partition.tensor_count(), partition.inputs(), partition.outputs()) {}
  BufferAssignment(size_t tensor_count, TensorIds inputs, TensorIds outputs)
      : outputs_(outputs.begin(), outputs.end()), buffer_indices_(tensor_count, -1) {
    for (size_t i = 0; i < inputs.size(); ++i) GetOrAddBuffer(inputs[i], Kind::kInput).io_index = static_cast<int>(i);
  }

  // Returns the id of a new tensor that is not in the graph.
  int32_t AddTemporary() {
    buffer_indices_.push_back(-1);
    return static_cast<int32_t>(buffer_indices_.size() - 1);
  }

  // Returns the step's index. An input that is neither the partition's nor an earlier output is a constant; -1 is
  // ignored. Several steps may write one tensor. `overwritable` lists inputs of the size of `outputs[0]` that the step
  // can compute it over; the first that is in scratch and dies at this step is used.
  int32_t AddStep(TensorIds inputs, TensorIds outputs, TensorIds overwritable = {}) {
    for (const int32_t input : inputs) {
      if (input >= 0) GetOrAddBuffer(input, Kind::kConstant).last_step = step_count_;
    }
    const bool is_first_write = !outputs.empty() && !has_buffer(outputs[0]);
    for (const int32_t output : outputs) GetOrAddBuffer(output, Kind::kScratch).last_step = step_count_;
    for (const int32_t candidate : overwritable) {
      // Every other operand in the same buffer must be overwritable too.
      const auto allows_overwrite = [&](int32_t input) {
        return input < 0 || buffer_index(input) != buffer_index(candidate) ||
               std::ranges::count(overwritable, input) == std::ranges::count(inputs, input);
      };
      if (is_first_write && std::ranges::all_of(inputs, allows_overwrite)) {
        in_place_candidates_.push_back({step_count_, buffer_index(candidate), buffer_index(outputs[0])});
      }
    }
    return step_count_++;
  }

  // Declares that the last step, whose inputs are `inputs`, is an update: it copies `input` to `output` unless they
  // have one address, and then changes or appends a part. It is then in place if `input` is not read afterwards.
  void MarkUpdate(TensorIds inputs, int32_t input, int32_t output, UpdateKind kind = UpdateKind::kAlways) {
    const auto shares_buffer = [&](int32_t other) { return other >= 0 && buffer_index(other) == buffer_index(input); };
    if (kind == UpdateKind::kNever || std::ranges::count_if(inputs, shares_buffer) != 1) return;
    in_place_candidates_.push_back({step_count_ - 1, buffer_index(input), buffer_index(output), kind});
  }

  // A step that computes nothing, because `output` has the bytes of `input`. Returns its index.
  int32_t AddAlias(int32_t input, int32_t output) {
    GetOrAddBuffer(input, Kind::kConstant);
    buffer_indices_[output] = buffer_indices_[input];
    return step_count_++;
  }

  void Finish() {
    for (const int32_t output : outputs_) GetOrAddBuffer(output, Kind::kScratch).last_step = step_count_;
    if (!in_place_candidates_.empty()) MergeInPlaceBuffers();
    for (int32_t index = 0; index < std::ssize(outputs_); ++index) {
      AssignedBuffer& buffer = buffers_[buffer_index(outputs_[index])];
      if (buffer.kind == Kind::kScratch) {
        buffer.kind = Kind::kOutput;
        buffer.io_index = index;
      } else {
        copied_outputs_.push_back(index);
      }
    }
  }

  std::span<const AssignedBuffer> buffers() const { return buffers_; }
  // False for a tensor that no step uses.
  bool has_buffer(int32_t tensor) const { return buffer_indices_[tensor] >= 0; }
  int32_t buffer_index(int32_t tensor) const { return buffer_indices_[tensor]; }
  const AssignedBuffer& buffer(int32_t tensor) const { return buffers_[buffer_indices_[tensor]]; }
  // The answer to the state extension's `get_updated_input`.
  int32_t GetUpdatedInput(uint32_t output) const { return buffer(outputs_[output]).updated_input; }
  // The `output` argument of SaveRegion for a step that updates `tensor`: -1 unless its buffer may be an input's.
  int32_t GetUpdatedOutput(int32_t tensor) const {
    return buffer(tensor).updated_input >= 0 ? buffer(tensor).io_index : -1;
  }
  // Indices of the partition's outputs that alias an input, a constant or another output. The plugin copies each from
  // its tensor's buffer after the last step.
  std::span<const int32_t> copied_outputs() const { return copied_outputs_; }

  // Replaces `blocks` with one for each buffer, for PlanArena. Scratch buffers have `get_bytes(tensor)` bytes, and the
  // others 0.
  template <class GetBytes>
  void FillArenaBlocks(std::vector<ArenaBlock>& blocks, const GetBytes& get_bytes) const {
    blocks.clear();
    for (const AssignedBuffer& buffer : buffers_) {
      const uint64_t bytes = buffer.kind == Kind::kScratch ? static_cast<uint64_t>(get_bytes(buffer.tensor)) : 0;
      blocks.push_back({bytes, buffer.first_step, std::max(buffer.first_step, buffer.last_step)});
    }
  }

  // Lets the host give an output that aliases an input the same buffer.
  void SetSameAsInput(TenonRequirements& requirements) const {
    for (const int32_t index : copied_outputs_) {
      const AssignedBuffer& source = buffer(outputs_[index]);
      if (source.kind == Kind::kInput) requirements.outputs[index]->same_as_input = source.io_index;
    }
  }

 private:
  struct InPlaceCandidate {
    int32_t step, input_buffer, output_buffer;
    UpdateKind update_kind = UpdateKind::kNever;
  };

  AssignedBuffer& GetOrAddBuffer(int32_t tensor, Kind kind) {
    if (!has_buffer(tensor)) {
      buffer_indices_[tensor] = static_cast<int32_t>(buffers_.size());
      buffers_.push_back({kind, -1, tensor, step_count_, -1});
    }
    return buffers_[buffer_indices_[tensor]];
  }

  void MergeInPlaceBuffers() {
    std::vector<int32_t> targets(buffers_.size());  // The buffer that each is merged into, which is never a later one.
    std::iota(targets.begin(), targets.end(), 0);
    for (const auto& [step, input, output, update_kind] : in_place_candidates_) {
      AssignedBuffer& target = buffers_[targets[input]];
      if (targets[output] != output || target.last_step != step) continue;
      const bool is_update = update_kind != UpdateKind::kNever;
      if (is_update && target.kind == Kind::kInput) buffers_[output].updated_input = target.io_index;
      if (target.kind != Kind::kScratch || update_kind == UpdateKind::kAtSomeSizes) continue;
      if (is_update) {
        target.tensor = buffers_[output].tensor;
      } else {
        target.updated_input = -1;
      }
      target.last_step = buffers_[output].last_step;
      targets[output] = targets[input];
    }
    int32_t kept_count = 0;
    for (int32_t index = 0; index < std::ssize(targets); ++index) {
      if (targets[index] == index) {
        buffers_[kept_count] = buffers_[index];
        targets[index] = kept_count++;
      } else {
        targets[index] = targets[targets[index]];
      }
    }
    buffers_.resize(kept_count);
    for (int32_t& index : buffer_indices_) index = index < 0 ? -1 : targets[index];
    in_place_candidates_.clear();
  }

  std::vector<int32_t> outputs_;
  std::vector<int32_t> buffer_indices_;  // By tensor.
  std::vector<AssignedBuffer> buffers_;
  std::vector<InPlaceCandidate> in_place_candidates_;
  std::vector<int32_t> copied_outputs_;
  int32_t step_count_ = 0;
};

// One instance's tensor addresses, for a plugin that computes on dense tensors in host memory. `assignment` is
// finished, has no temporaries, and outlives this object.
//
//   resize: BeginResize, AddWorkspace for each step that needs one, FinishResize.
//   run:    BindBuffers, the steps, CopyOutputs.
class HostMemoryPlan {
 public:
  HostMemoryPlan(Graph partition, const BufferAssignment& assignment)
      : partition_(partition), assignment_(&assignment), addresses_(partition.tensor_count()) {}

  void BeginResize(Graph sized) {
    bound_memory_.clear();
    assignment_->FillArenaBlocks(blocks_, [&](int32_t tensor) { return GetTensorBytes(sized.tensor(tensor)); });
    copied_bytes_.clear();
    for (const int32_t index : assignment_->copied_outputs()) {
      copied_bytes_.push_back(GetTensorBytes(sized.tensor(sized.outputs()[index])));
    }
  }

  // Reserves scratch that is live during `step` only, aligned to 64. Returns the argument for workspace().
  size_t AddWorkspace(int32_t step, uint64_t bytes) {
    blocks_.push_back({bytes, step, step});
    return blocks_.size() - 1;
  }

  // Every tensor and workspace gets `padding` readable bytes after it. At most 64, which is what constants have.
  void FinishResize(TenonRequirements& requirements, uint64_t padding = 0) {
    requirements.scratch->bytes = PlanArena(blocks_) + padding;
    requirements.scratch->alignment = 64;
    for (size_t i = 0; padding > 0 && i < partition_.inputs().size(); ++i) requirements.inputs[i]->padding = padding;
    for (size_t i = 0; padding > 0 && i < partition_.outputs().size(); ++i) requirements.outputs[i]->padding = padding;
    assignment_->SetSameAsInput(requirements);
  }

  // Recomputes the addresses only after a resize, or if a buffer has moved.
  void BindBuffers(const TenonIo& io) {
    bool has_moved = bound_memory_.empty();
    bound_memory_.resize(partition_.inputs().size() + partition_.outputs().size() + 1);
    size_t index = 0;
    const auto record_buffer = [&](const TenonBuffer* buffer) {
      has_moved |= std::exchange(bound_memory_[index++], buffer->memory) != buffer->memory;
    };
    std::for_each_n(io.inputs, partition_.inputs().size(), record_buffer);
    std::for_each_n(io.outputs, partition_.outputs().size(), record_buffer);
    record_buffer(io.scratch);
    scratch_ = static_cast<std::byte*>(io.scratch->memory);
    for (int32_t tensor = 0; has_moved && tensor < std::ssize(addresses_); ++tensor) {
      if (assignment_->has_buffer(tensor)) addresses_[tensor] = LocateTensor(tensor, io);
    }
  }

  // By tensor.
  void* const* addresses() const { return addresses_.data(); }
  // Null for an omitted operand.
  template <class T = void>
  T* data(Tensor tensor) const {
    return tensor ? static_cast<T*>(addresses_[tensor.id()]) : nullptr;
  }
  std::byte* workspace(size_t index) const { return scratch_ + blocks_[index].offset; }

  void CopyOutputs(const TenonIo& io) const {
    for (size_t i = 0; i < copied_bytes_.size(); ++i) {
      const int32_t index = assignment_->copied_outputs()[i];
      const void* const from = addresses_[partition_.outputs()[index]];
      void* const to = io.outputs[index]->memory;
      if (to != from && copied_bytes_[i] > 0) std::memcpy(to, from, copied_bytes_[i]);
    }
  }

 private:
  void* LocateTensor(int32_t tensor, const TenonIo& io) const {
    const AssignedBuffer& buffer = assignment_->buffer(tensor);
    switch (buffer.kind) {
      case AssignedBuffer::Kind::kInput: return io.inputs[buffer.io_index]->memory;
      case AssignedBuffer::Kind::kOutput: return io.outputs[buffer.io_index]->memory;
      case AssignedBuffer::Kind::kConstant: return const_cast<void*>(partition_.tensor(buffer.tensor).data<void>());
      default: return scratch_ + blocks_[assignment_->buffer_index(tensor)].offset;
    }
  }

  Graph partition_;
  const BufferAssignment* assignment_;
  std::vector<ArenaBlock> blocks_;      // One for each buffer, then the workspaces.
  std::vector<uint64_t> copied_bytes_;  // For each of the assignment's copied outputs.
  std::vector<void*> bound_memory_;     // The inputs, outputs and scratch that `addresses_` point into.
  std::vector<void*> addresses_;
  std::byte* scratch_ = nullptr;
};

}  // namespace tenon::plugin
