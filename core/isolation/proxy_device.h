// The proxy's devices and programs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/isolation/shared_constants.h"
#include "tenon/plugin.hpp"

// As their base classes are.
#pragma GCC visibility push(hidden)

namespace tenon::isolation {

class ProxyDevice : public plugin::Device {
 public:
  ProxyDevice(const std::string& file, uint32_t index, const TenonDeviceConfig& config);
  ~ProxyDevice() override;

  void Query(plugin::Graph graph, plugin::Verdicts verdicts) override;
  std::unique_ptr<plugin::Program> Compile(plugin::Graph partition) override;
  std::unique_ptr<plugin::Context> CreateContext() override;
  const void* FindExtension(std::string_view name) override;

  std::unique_ptr<plugin::Program> Load(const TenonGraph& partition, std::span<const std::byte> saved);
  void Infer(const TenonGraph& single, TenonShape* outputs);
  std::optional<std::string> FindLossCause() { return child_->FindLossCause(); }

 private:
  const std::unique_ptr<Connection> child_;
  SharedConstants constants_;
  DeviceCapabilities capabilities_;
  std::vector<const char*> operator_names_;
  TenonOperatorExtension operators_ = {};
};

}  // namespace tenon::isolation

#pragma GCC visibility pop
