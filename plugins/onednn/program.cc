#include "program.h"

#include <ranges>

namespace tenon::onednn {
namespace {

class Instance : public plugin::Instance {
 public:
  explicit Instance(const Program& program) : program_(program), memory_(program.partition, program.buffers) {}

  // Generates and packs nothing.
  void Resize(plugin::Graph sized, TenonRequirements& requirements) override {
    steps_.clear();
    memory_.BeginResize(sized);
    for (const auto& [index, layer] : std::views::enumerate(program_.layers)) {
      const size_t workspace_bytes = layer.scratch_bytes() * program_.threads.worker_count;
      steps_.emplace_back(Im2Col(sized.node(index)), memory_.AddWorkspace(index, workspace_bytes));
    }
    memory_.FinishResize(requirements);
  }

  void Run(const TenonIo& io) override {
    memory_.BindBuffers(io);
    for (const auto& [index, step] : std::views::enumerate(steps_)) {
      plugin::ThrowIfCancelled(io);
      const plugin::Node node = program_.partition.node(index);
      program_.layers[index].Run(program_.threads, step.im2col, memory_.data(node.input(0)),
                                 memory_.data(node.output()), memory_.workspace(step.workspace));
    }
  }

 private:
  struct Step {
    Im2Col im2col;
    size_t workspace;
  };

  const Program& program_;
  plugin::HostMemoryPlan memory_;
  std::vector<Step> steps_;  // By node.
};

}  // namespace

std::unique_ptr<plugin::Instance> Program::Instantiate(plugin::Context& /*context*/) {
  return std::make_unique<Instance>(*this);
}

}  // namespace tenon::onednn
