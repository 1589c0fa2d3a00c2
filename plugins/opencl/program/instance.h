// A program in one session, at its present size. A resize only works out new arguments for the same kernels.
#pragma once

#include "program/context.h"
#include "program/program.h"

namespace tenon::opencl {

class Instance : public plugin::Instance {
 public:
  Instance(const Program& program, Context& context) : program_(program), context_(context) {}

  void Resize(Graph sized, TenonRequirements& requirements) override;
  void Run(const TenonIo& io) override;

  // The fence extension.
  void Submit(const TenonIo& io);
  void Wait();

 private:
  void RequireDeviceMemory(TenonRequirement& requirement) const;
  void CheckBuffers(const TenonIo& io) const;
  void Enqueue(const TenonIo& io);
  void EnqueueLaunches(const TenonIo& io);
  void CopyAliasedOutput(const LaunchList::AliasedOutput& aliased_output, const TenonIo& io) const;
  Address GetAddress(Operand operand, const TenonIo& io) const;

  const Program& program_;
  Context& context_;
  LaunchList launch_list_;
  Allocator::Memory device_error_code_;
  cl_int error_code_ = 0;  // Copied from the device after each run; 0 if no kernel reported an error.
  cl::Event finished_;
};

}  // namespace tenon::opencl
