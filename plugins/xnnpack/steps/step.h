// A partition runs as a sequence of steps. An Operation is what all sessions share of one; a Step is one session's.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "steps/operands.h"
#include "steps/workers.h"
#include "tenon/plugin/buffers.hpp"

struct xnn_workspace;

namespace tenon::xnnpack {

// The addresses for one run. Each has 64 readable bytes after its contents.
struct Memory {
  void* const* tensors;  // By index.
  std::byte* scratch;    // The running step's, aligned to 64.
  const TenonIo& io;     // To poll for cancellation.
  int32_t updated_output = -1;  // For plugin::SaveRegion.
  // Set by RoundedInputStep for the step that it wraps, which reads it as the tensor kRoundedInput.
  void* rounded_input = nullptr;
  static constexpr int32_t kRoundedInput = -2;

  template <class T = float>
  T* data(int32_t tensor) const {
    return static_cast<T*>(tensor >= 0 ? tensors[tensor] : tensor == kRoundedInput ? rounded_input : nullptr);
  }
};

// For workers, which must not throw.
inline bool IsCancelled(const TenonIo& io) {
  TenonMessage unused;
  return plugin::Guard(&unused, [&] { plugin::ThrowIfCancelled(io); }) != TENON_OK;
}

class Step {
 public:
  virtual ~Step() = default;
  // Returns the bytes of scratch that a run needs. Neither call comes while all of the step's outputs are empty.
  virtual size_t Resize(Graph sized) = 0;
  virtual void Run(const Memory& memory) = 0;
};

// What a session's steps share.
struct Environment {
  const TenonThreads& threads;
  xnn_workspace* workspace;
};

// A step that follows a plan made at compile, on the host's threads.
template <class Plan>
class PlannedStep : public Step {
 public:
  PlannedStep(const Environment& environment, const Plan& plan) : plan_(plan), workers_(environment.threads) {}

 protected:
  const Plan& plan_;
  Workers workers_;
};

struct Operation {
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
  // Inputs of the output's size, whose memory the step can overwrite with it.
  std::vector<int32_t> overwritable;
  // Null if the output aliases the input.
  std::function<std::unique_ptr<Step>(const Environment&)> instantiate;
  // Whether the output is an update of the first input.
  plugin::UpdateKind update_kind = plugin::UpdateKind::kNever;
};

// An `instantiate` that makes a StepType from the environment and `plan`. The plan outlives the step.
template <class StepType, class Plan>
auto MakeStepFactory(Plan plan) {
  return [plan = std::move(plan)](const Environment& environment) -> std::unique_ptr<Step> {
    return std::make_unique<StepType>(environment, plan);
  };
}

}  // namespace tenon::xnnpack
