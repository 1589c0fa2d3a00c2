// A compiled partition, and the context that a session runs it in.
#pragma once

#include "steps/constants.h"
#include "steps/step.h"
#include "tenon/plugin/buffers.hpp"

namespace tenon::xnnpack {

class Context : public plugin::Context {
 public:
  explicit Context(const TenonThreads& threads) : threads_(threads) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() override;

  Environment CreateStepEnvironment();

 private:
  const TenonThreads& threads_;
  std::vector<xnn_workspace*> workspaces_;
  size_t steps_ = 0;
};

class Program : public plugin::Program {
 public:
  Program(Graph partition, std::vector<Operation> operations, std::unique_ptr<PackedWeights> weights);

  std::unique_ptr<plugin::Instance> Instantiate(plugin::Context& context) override;

 private:
  Graph partition_;
  std::unique_ptr<PackedWeights> weights_;
  std::vector<Operation> operations_;
  plugin::BufferAssignment buffers_;
};

}  // namespace tenon::xnnpack
