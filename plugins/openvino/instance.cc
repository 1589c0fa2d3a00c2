#include "instance.h"

#include <algorithm>
#include <limits>
#include <ranges>

namespace tenon::openvino {
namespace {

ov::ElementType GetElementType(plugin::Tensor tensor) {
  switch (tensor.type()) {
    case TENON_BOOL: return ov::ElementType::kBoolean;
    case TENON_INT32: return ov::ElementType::kInt32;
    case TENON_INT64: return ov::ElementType::kInt64;
    default: return ov::ElementType::kFloat32;
  }
}

// Negative infinity does not count: attention masks hold it, and OpenVINO computes those correctly.
bool HasNanOrPositiveInfinity(std::span<const float> values) {
  int found = 0;
  for (const float value : values) found |= !(value < std::numeric_limits<float>::infinity());  // Vectorizes.
  return found != 0;
}

}  // namespace

void Instance::Resize(plugin::Graph sized, TenonRequirements& requirements) {
  library_.RequireSameProcess();
  if (std::shared_ptr<const CompiledGraph> compiled = program_.GetOrCompile(sized); compiled != compiled_) {
    compiled_.reset();
    library_.CheckStatus(library_.create_request(compiled->model.get(), std::out_ptr(request_)), TENON_UNSUPPORTED);
    compiled_ = std::move(compiled);
  }
  inputs_ = MakePorts(sized, compiled_->inputs, sized.inputs());
  outputs_ = MakePorts(sized, compiled_->outputs, sized.outputs());
  // OpenVINO's own tensors are aligned to a cache line, and its kernels may load whole vectors.
  constexpr uint64_t kVectorBytes = 64;
  for (const auto list : {std::span(requirements.inputs, sized.inputs().size()),
                          std::span(requirements.outputs, sized.outputs().size())}) {
    for (TenonRequirement* requirement : list) requirement->alignment = requirement->padding = kVectorBytes;
  }
}

void Instance::Run(const TenonIo& io) {
  plugin::ThrowIfCancelled(io);
  library_.RequireSameProcess();
  for (const Port& input : inputs_) {
    const auto* values = static_cast<const float*>(io.inputs[input.buffer_index]->memory);
    if (input.type == ov::ElementType::kFloat32 && HasNanOrPositiveInfinity(std::span(values, input.element_count))) {
      throw plugin::Failure(
          TENON_UNSUPPORTED,
          "an input holds NaN or +infinity, which OpenVINO's activations, pools and softmax would turn into numbers");
    }
  }
  BindBuffers(inputs_, io.inputs, library_.set_input);
  BindBuffers(outputs_, io.outputs, library_.set_output);
  library_.CheckStatus(library_.infer(request_.get()), TENON_FAILED);
  // OpenVINO infers dynamic shapes by itself, and shrinks an output's tensor to fit.
  for (const Port& output : outputs_) {
    size_t element_count = 0;
    library_.CheckStatus(library_.get_element_count(output.tensor.get(), &element_count), TENON_FAILED);
    if (std::cmp_equal(element_count, output.element_count)) continue;
    throw plugin::Failure(TENON_FAILED, "OpenVINO computed an output of " + std::to_string(element_count) +
                                            " elements; expected " + std::to_string(output.element_count));
  }
}

std::vector<Instance::Port> Instance::MakePorts(plugin::Graph sized, const std::vector<int32_t>& model_tensors,
                                                std::span<const int32_t> graph_tensors) const {
  std::vector<Port> ports;
  for (const int32_t id : model_tensors) {
    const plugin::Tensor tensor = sized.tensor(id);
    ports.push_back({static_cast<size_t>(std::ranges::find(graph_tensors, id) - graph_tensors.begin()),
                     GetElementType(tensor),
                     {std::from_range, tensor.dims()},
                     tensor.count(),
                     {nullptr, library_.free_tensor}});
  }
  return ports;
}

void Instance::BindBuffers(std::vector<Port>& ports, const TenonBuffer* const* buffers,
                           decltype(Library::set_input) set_tensor) {
  for (const auto& [index, port] : std::views::enumerate(ports)) {
    void* const memory = buffers[port.buffer_index]->memory;
    if (memory == port.bound_memory) continue;
    const ov::Shape shape = {std::ssize(port.dims), port.dims.data()};
    library_.CheckStatus(library_.wrap_tensor(port.type, shape, memory, std::out_ptr(port.tensor)), TENON_FAILED);
    library_.CheckStatus(set_tensor(request_.get(), index, port.tensor.get()), TENON_FAILED);
    port.bound_memory = memory;
  }
}

}  // namespace tenon::openvino
