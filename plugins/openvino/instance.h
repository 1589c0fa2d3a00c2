// An inference request, which computes in the host's buffers.
#pragma once

#include "program.h"

namespace tenon::openvino {

class Instance : public plugin::Instance {
 public:
  explicit Instance(Program& program)
      : program_(program), library_(program.library()), request_(nullptr, library_.free_request) {}

  void Resize(plugin::Graph sized, TenonRequirements& requirements) override;
  void Run(const TenonIo& io) override;

 private:
  // An input or output of the model.
  struct Port {
    size_t buffer_index;  // In the TenonIo's inputs or outputs.
    ov::ElementType type;
    std::vector<int64_t> dims;
    int64_t element_count;
    Handle<ov::Tensor> tensor;
    void* bound_memory = nullptr;
  };

  std::vector<Port> MakePorts(plugin::Graph sized, const std::vector<int32_t>& model_tensors,
                              std::span<const int32_t> graph_tensors) const;
  void BindBuffers(std::vector<Port>& ports, const TenonBuffer* const* buffers,
                   decltype(Library::set_input) set_tensor);

  Program& program_;
  const Library& library_;
  std::shared_ptr<const CompiledGraph> compiled_;
  Handle<ov::InferRequest> request_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
};

}  // namespace tenon::openvino
