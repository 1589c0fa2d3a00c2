#include "program/program.h"

#include <xnnpack.h>

#include "program/instance.h"
#include "xnn/status.h"

namespace tenon::xnnpack {

Context::~Context() { std::ranges::for_each(workspaces_, xnn_release_workspace); }

// XNNPACK searches a list of a workspace's users whenever one leaves, so a huge model is spread over several.
Environment Context::CreateStepEnvironment() {
  constexpr size_t kStepsPerWorkspace = 1024;
  if (steps_ == workspaces_.size() * kStepsPerWorkspace) {
    workspaces_.reserve(workspaces_.size() + 1);
    xnn_workspace* created = nullptr;
    CheckXnnStatus(xnn_create_workspace(&created), "create a workspace");
    workspaces_.push_back(created);
  }
  ++steps_;
  return {threads_, workspaces_.back()};
}

Program::Program(Graph partition, std::vector<Operation> operations, std::unique_ptr<PackedWeights> weights)
    : partition_(partition), weights_(std::move(weights)), operations_(std::move(operations)), buffers_(partition) {
  for (const Operation& operation : operations_) {
    if (operation.instantiate) {
      buffers_.AddStep(operation.inputs, operation.outputs, operation.overwritable);
      if (operation.update_kind != plugin::UpdateKind::kNever)
        buffers_.MarkUpdate(operation.inputs, operation.inputs[0], operation.outputs[0], operation.update_kind);
    } else {
      buffers_.AddAlias(operation.inputs[0], operation.outputs[0]);
    }
  }
  buffers_.Finish();
}

std::unique_ptr<plugin::Instance> Program::Instantiate(plugin::Context& context) {
  return std::make_unique<Instance>(partition_, operations_, buffers_, static_cast<Context&>(context));
}

}  // namespace tenon::xnnpack
