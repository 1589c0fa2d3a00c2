// An app that uses OpenCL itself: it has a context and a queue on the first device, and buffers in them.
#pragma once

#include <CL/cl.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tests/support/test_graph.h"

namespace tenon::testing {

// As the plugin's options take it.
std::string FormatHandle(const void* handle);

class App {
 public:
  explicit App(cl_command_queue_properties properties = 0);

  cl_context context() const { return context_.get(); }
  cl_command_queue queue() const { return queue_.get(); }
  // Strictly on opencl, and on this queue.
  Options options() const;

  // Of exactly this size.
  Buffer Upload(std::span<const std::byte> bytes) const;
  Buffer Upload(const std::vector<float>& values) const { return Upload(std::as_bytes(std::span(values))); }
  std::vector<float> Download(const Buffer& buffer) const;

 private:
  std::shared_ptr<std::remove_pointer_t<cl_context>> context_;
  std::shared_ptr<std::remove_pointer_t<cl_command_queue>> queue_;
};

}  // namespace tenon::testing
