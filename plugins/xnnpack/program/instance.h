// One session's steps for a program: sizes them, lays out their tensors in the host's scratch, and runs them in order.
#pragma once

#include "program/program.h"
#include "steps/step.h"
#include "tenon/plugin/buffers.hpp"

namespace tenon::xnnpack {

class Instance : public plugin::Instance {
 public:
  Instance(Graph partition, std::span<const Operation> operations, const plugin::BufferAssignment& buffers,
           Context& context);

  void Resize(Graph sized, TenonRequirements& requirements) override;
  void Run(const TenonIo& io) override;
  int32_t GetUpdatedInput(uint32_t output) const { return buffers_.GetUpdatedInput(output); }

 private:
  struct ActiveStep {
    Step* step;
    size_t workspace;  // Index in `memory_plan_`.
    int32_t updated_output;
  };

  std::span<const Operation> operations_;
  const plugin::BufferAssignment& buffers_;
  std::vector<std::unique_ptr<Step>> steps_;  // By operation.
  std::vector<ActiveStep> active_steps_;      // Those with a non-empty output at the current size.
  plugin::HostMemoryPlan memory_plan_;
};

}  // namespace tenon::xnnpack
