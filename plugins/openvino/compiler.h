// Compiles a graph for one of OpenVINO's devices, by way of a .tflite file.
#pragma once

#include <string>
#include <vector>

#include "library.h"
#include "tenon/plugin/graph.hpp"

namespace tenon::openvino {

struct CompiledGraph {
  Handle<ov::CompiledModel> model;
  std::vector<int32_t> inputs;  // The graph's tensor for each of the model's inputs.
  std::vector<int32_t> outputs;
};

class Compiler {
 public:
  // `device` is OpenVINO's name for it.
  Compiler(const Library& library, std::string device, int32_t precision, size_t thread_count);

  const Library& library() const { return library_; }
  // A dimension that is unknown in `graph` is dynamic in the model.
  std::shared_ptr<const CompiledGraph> Compile(plugin::Graph graph) const;

 private:
  const Library& library_;
  std::string device_;
  std::vector<std::pair<const char*, std::string>> properties_;
};

}  // namespace tenon::openvino
