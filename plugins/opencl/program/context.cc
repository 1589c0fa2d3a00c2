#include "program/context.h"

namespace tenon::opencl {
namespace {

void CheckKind(uint32_t kind) {
  if (kind == kDeviceMemory) return;
  throw Failure(TENON_INVALID_INPUT, "unknown memory kind " + std::to_string(kind) + "; expected 1, which is a cl_mem");
}

// The cl_mem that owns the buffer's bytes, and their offset in it. OpenCL has no nested sub-buffers.
std::pair<cl_mem, uint64_t> FindParentAndOffset(const TenonBuffer& buffer) {
  const cl::Buffer memory = RetainBuffer(static_cast<cl_mem>(buffer.memory));
  const cl::Memory parent = memory.getInfo<CL_MEM_ASSOCIATED_MEMOBJECT>();
  return {parent() ? parent() : memory(), memory.getInfo<CL_MEM_OFFSET>() + buffer.offset};
}

}  // namespace

bool IsSubBuffer(const cl::Buffer& memory) { return memory.getInfo<CL_MEM_ASSOCIATED_MEMOBJECT>()() != nullptr; }

bool AreOverlappingSubBuffers(const TenonBuffer& first, const TenonBuffer& second) {
  if (first.memory == second.memory || first.bytes == 0 || second.bytes == 0) return false;
  const auto [first_parent, first_offset] = FindParentAndOffset(first);
  const auto [second_parent, second_offset] = FindParentAndOffset(second);
  return first_parent == second_parent && first_offset < second_offset + second.bytes &&
         second_offset < first_offset + first.bytes;
}

cl::Buffer Context::ValidateBuffer(const TenonBuffer& buffer) const {
  CheckKind(buffer.kind);
  cl::Buffer memory = RetainBuffer(static_cast<cl_mem>(buffer.memory));
  if (memory.getInfo<CL_MEM_CONTEXT>() != library_.context()) {
    throw Failure(TENON_INVALID_INPUT,
                  "a bound cl_mem belongs to another context; pass that context as option context_handle");
  }
  if (const size_t bytes = memory.getInfo<CL_MEM_SIZE>(); bytes < buffer.offset + buffer.bytes) {
    throw Failure(TENON_INVALID_INPUT, "a bound cl_mem has " + std::to_string(bytes) + " bytes, but needs " +
                                           std::to_string(buffer.offset + buffer.bytes));
  }
  return memory;
}

void* Context::Allocate(uint32_t kind, uint64_t bytes) {
  return library_.RunWithContext([&] {
    CheckKind(kind);
    return allocator_.Allocate(queue_, bytes).release();
  });
}

void Context::Release(uint32_t /*kind*/, void* memory) {
  if (!IsForkedChild()) allocator_.Release(static_cast<cl_mem>(memory));
}

void Context::Upload(const void* from, const TenonBuffer& to) {
  if (to.bytes == 0) return;
  library_.RunWithContext(
      [&] { queue_.commands().enqueueWriteBuffer(ValidateBuffer(to), CL_BLOCKING, to.offset, to.bytes, from); });
}

void Context::Download(const TenonBuffer& from, void* to) {
  if (from.bytes == 0) return;
  library_.RunWithContext(
      [&] { queue_.commands().enqueueReadBuffer(ValidateBuffer(from), CL_BLOCKING, from.offset, from.bytes, to); });
}

}  // namespace tenon::opencl
