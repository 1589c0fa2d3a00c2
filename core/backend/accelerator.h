// The interface between an accelerator and placement or the executor. It mirrors the plugin ABI, whose header has the
// contracts.
#pragma once

#include <boost/container/static_vector.hpp>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/backend/cancel_signal.h"
#include "core/graph/region.h"
#include "core/infer/sizes.h"
#include "tenon/plugin.h"

namespace tenon {

struct NodeSupport {
  bool accepted = false;
  uint32_t group = 0;
  std::string reason;
};

struct Requirement {
  boost::container::static_vector<uint32_t, TENON_MAX_MEMORY_KINDS> kinds = {TENON_MEMORY_HOST};
  uint64_t bytes = 0;
  uint64_t alignment = kHostAlignment;
  uint64_t padding = kHostPadding;
  Extents strides;  // In bytes. Empty means dense.
  int same_as_input = -1;
  int updated_input = -1;  // The input that this output can update in place.
};

struct Requirements {
  // Dense host tensors of the current sizes, and no scratch.
  void Reset(const Region& region, const GraphSizes& sizes);

  std::vector<Requirement> inputs;
  std::vector<Requirement> outputs;
  Requirement scratch;
};

// All 0 for a packed type.
Extents GetDenseByteStrides(DataType type, ExtentsView shape);

// Everything that a region's sizing depends on: two sizings with equal keys are the same to an accelerator.
void WriteSizeKey(const Region& region, const GraphSizes& sizes, std::vector<int64_t>& key);
// Returns whether `input` is a shape operand whose value is passed to the region at a resize.
bool IsKnownWhenSized(const Graph& graph, const Node& node, size_t input);

// Keeps what a run overwrites in one buffer.
class UndoLog {
 public:
  virtual Status SaveRegion(const TenonRegion& region) = 0;

 protected:
  ~UndoLog() = default;
};

struct Io {
  // Null unless `output` shares an input's buffer whose contents must survive a failure.
  UndoLog* GetUndoLog(size_t output) const { return output < undo_logs.size() ? undo_logs[output] : nullptr; }

  std::span<const TenonBuffer> inputs;
  std::span<const TenonBuffer> outputs;
  TenonBuffer scratch;
  CancelSignal& cancel_signal;  // To poll between nodes.
  std::span<UndoLog* const> undo_logs;
};

// One session's use of an accelerator. By default it has no memory of its own.
class Context : public std::enable_shared_from_this<Context> {
 public:
  virtual ~Context() = default;
  // Released with its last owner, which must be before the context is destroyed.
  virtual Result<std::shared_ptr<void>> Allocate(uint32_t kind, uint64_t bytes);
  virtual Status Upload(const void* from, const TenonBuffer& to);
  virtual Status Download(const TenonBuffer& from, void* to);
  // Between two device buffers. It may return before it has finished, which a Download waits for.
  virtual Status Copy(const TenonBuffer& from, const TenonRegion& from_region, const TenonBuffer& to,
                      const TenonRegion& to_region);
  // Frees temporary memory that was retained between runs.
  virtual void ReleaseWorkspace() {}
};

class Instance {
 public:
  virtual ~Instance() = default;
  // `requirements` is Reset on entry and valid on return. `sizes` does not change during the runs that follow.
  virtual Status Resize(const GraphSizes& sizes, Requirements& requirements) = 0;
  // An asynchronous instance may return early. Its buffers are then in use until Finish.
  virtual Status Start(const Io& io) = 0;
  virtual Status Finish() { return {}; }
  virtual bool is_asynchronous() const { return false; }
};

class Program {
 public:
  virtual ~Program() = default;
  virtual Result<std::unique_ptr<Instance>> Instantiate(Context& context) = 0;
};

class Accelerator {
 public:
  virtual ~Accelerator() = default;
  virtual const std::string& name() const = 0;
  // One result for each offered node.
  virtual Result<std::vector<NodeSupport>> Query(const Graph& graph, std::span<const NodeId> offered) = 0;
  // The graph and the accelerator outlive the program.
  virtual Result<std::shared_ptr<Program>> Compile(const Graph& graph, const Region& region) = 0;
  virtual Result<std::unique_ptr<Context>> CreateContext() = 0;
  // Starts an isolated plugin's process again if it has ended, and returns the number of restarts so far. Contexts
  // made before a restart stay lost, with their instances and memory; they may then be destroyed in any order.
  virtual int RestartIfLost() { return 0; }
};

}  // namespace tenon
