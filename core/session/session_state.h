// The implementation of Session.
#pragma once

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "core/base/memory_budget.h"
#include "core/session/bindings.h"
#include "core/session/compilation.h"

namespace tenon {

// Later members use earlier ones, so they must be destroyed first.
struct Session::State {
  State(std::shared_ptr<const Compilation> compilation, std::shared_ptr<Variables> variables);
  ~State();

  Status Resize(std::span<const Extents> new_shapes);
  // Fails, naming the input and the axis, while a dimension is unset.
  Status RequireSized();
  Status Run();
  Result<TensorData> GetInput(int input);
  Status SetInput(int input, std::span<const std::byte> bytes, std::shared_ptr<void> owner);
  // Waits for an asynchronous run, unless this is that run's own thread.
  State& WaitForPendingRun();
  // True in a forked child if a thread of the parent was resizing or running the session, whose state is then
  // inconsistent.
  bool IsInterruptedByFork() const;
  Status CheckNotInterruptedByFork() const;

  const std::shared_ptr<const Compilation> compilation;
  const PreparedGraph& prepared_graph;
  const std::shared_ptr<Variables> variables;
  const MemoryBudget budget;
  ExecutionContext context;
  GraphRunner runner;
  Bindings bindings;

  std::vector<Extents> shapes;  // Of the inputs, with kUnknown where unset.
  std::vector<Extents> proposed_shapes;
  bool has_run = false;  // The outputs hold a run's results.

  static constexpr int kIdle = 0;
  std::atomic<int> busy_generation = kIdle;  // The fork generation of the resize or run in progress.

  std::thread async_thread;
  int async_thread_generation = 0;
  Status async_result;
  static thread_local const State* current_async_state;  // The session whose asynchronous run this thread executes.

 private:
  Status RunWithFallbacks();
  // Restores the variables and the bound state after `cause`. Fails if a device can no longer restore its state.
  Status RollBack(const Error& cause);
  void ReleaseMemory(bool is_running);
  // Calls `operation` within the budget. If it lacks memory, releases the buffers of earlier shapes and retries once.
  template <class Operation>
  Status CallWithinBudget(bool is_running, const Operation& operation);
};

PlanInfo DescribePlan(Session::State& state);
void ClearTimings(GraphRunner& runner);
// For a dense tensor in host memory.
BufferRequirements GetHostRequirements(const GraphSizes& sizes, TensorId tensor);

}  // namespace tenon
