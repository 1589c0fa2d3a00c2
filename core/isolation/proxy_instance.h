// The proxy's contexts and instances. Host tensors are copied through shared memory, so the child never sees the app's.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "core/isolation/shared_constants.h"
#include "tenon/plugin.hpp"

// As their base classes are.
#pragma GCC visibility push(hidden)

namespace tenon::isolation {

class ProxyInstance;

class ProxyContext : public plugin::Context {
 public:
  static const TenonMemoryExtension kMemory;

  explicit ProxyContext(Connection& child);
  ~ProxyContext() override;

 private:
  friend ProxyInstance;

  void* Allocate(uint32_t kind, uint64_t bytes);
  void Release(uint32_t kind, void* memory);
  void Upload(const void* from, const TenonBuffer& to);
  void Download(const TenonBuffer& from, void* to);
  void Transfer(const TenonBuffer& buffer, bool upload);
  wire::Buffer ToWireDeviceBuffer(const TenonBuffer& buffer) const;
  // Work takes effect in the order submitted, so later work may read outputs that have not been copied back yet.
  void FetchPendingResults();

  Connection& child_;
  const uint64_t handle_;
  std::multiset<void*> allocations_;
  std::unique_ptr<SharedBlock> staging_;
  ProxyInstance* pending_ = nullptr;  // Has been submitted with outputs in host memory.
};

class ProxyInstance : public plugin::Instance {
 public:
  static const TenonFenceExtension kFences;

  // `constants` are the program's.
  ProxyInstance(ProxyContext& context, uint64_t program, const GraphConstants& constants);
  ~ProxyInstance() override;

  void Resize(plugin::Graph sized, TenonRequirements& requirements) override;
  void Run(const TenonIo& io) override;

 private:
  friend ProxyContext;

  struct Copy {
    std::byte* in_app;
    size_t offset;  // In `staging_`.
    size_t bytes;
  };

  // Returns the child's fence, if `submit` asks for one.
  uint64_t Start(const TenonIo& io, bool submit);
  std::vector<wire::Buffer> StageBuffers(const TenonIo& io);
  void CopyResults() const;
  void Submit(const TenonIo& io);
  // Waits for the submitted run, if it is still pending, and records its result.
  void WaitForPendingRun();

  ProxyContext& context_;
  Connection& child_;
  const GraphConstants& constants_;
  const uint64_t handle_;

  size_t input_count_ = 0;
  std::vector<TenonRequirement> requirements_;  // Inputs, outputs, then scratch, as the child reported them.
  uint64_t alignment_ = 0;                      // The largest of them, clamped.
  uint64_t padding_ = 0;

  std::unique_ptr<SharedBlock> staging_;
  std::vector<Copy> results_;
  std::optional<uint64_t> fence_;
  TenonCode result_code_ = TENON_OK;
  TenonMessage error_message_ = {};
};

}  // namespace tenon::isolation

#pragma GCC visibility pop
