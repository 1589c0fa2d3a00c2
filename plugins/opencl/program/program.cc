#include "program/program.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "program/instance.h"

namespace tenon::opencl {

Program::Program(Graph partition, KernelLibrary& library, Allocator& allocator, std::span<const std::byte> saved)
    : library_(library), allocator_(allocator), plan_(partition), packed_(plan_.filters().size()) {
  if (!saved.empty()) LoadBinaries(saved);
  Queue queue(library);
  plan_.kernels().ForEach([&](Kernel kernel) { queue.WarmUp(kernel); });
  queue.commands().finish();
  for (const int32_t id : plan_.constants()) constants_[id] = Upload(queue, partition.tensor(id));
  for (const auto& [filter, index] : plan_.filters()) {
    packed_[index] = Pack(queue, filter, partition.tensor(filter.tensor));
  }
  queue.commands().finish();
}

std::unique_ptr<plugin::Instance> Program::Instantiate(plugin::Context& context) {
  return std::make_unique<Instance>(*this, static_cast<Context&>(context));
}

void Program::Save(TenonWriter& writer) const {
  plan_.kernels().ForEach([&](Kernel kernel) {
    const std::vector<unsigned char> binary = library_.RunWithContext([&] { return library_.GetBinary(kernel); });
    const uint64_t bytes = binary.size();
    writer.append(&writer, &bytes, sizeof bytes);
    writer.append(&writer, binary.data(), binary.size());
  });
}

void Program::LoadBinaries(std::span<const std::byte> saved) {
  const auto read_bytes = [&](uint64_t bytes) {
    if (bytes > saved.size()) throw Failure(TENON_FAILED, "the saved program is truncated");
    return std::exchange(saved, saved.subspan(bytes)).first(bytes);
  };
  plan_.kernels().ForEach([&](Kernel kernel) {
    uint64_t bytes = 0;
    std::memcpy(&bytes, read_bytes(sizeof bytes).data(), sizeof bytes);
    library_.GetOrBuildProgram(kernel, read_bytes(bytes));
  });
}

// Indices are uploaded unchanged, and everything else as floats.
Allocator::Memory Program::Upload(const Queue& queue, Tensor constant) {
  const bool is_index = (constant.type() == TENON_INT32 || constant.type() == TENON_INT64) && !constant.is_quantized();
  const size_t bytes = Index(constant.count()) * kWordBytes * (is_index && constant.type() == TENON_INT64 ? 2 : 1);
  Allocator::Memory memory = allocator_.Allocate(queue, bytes);
  if (bytes == 0) return memory;
  std::vector<float> expanded;
  if (!is_index && constant.type() != TENON_FLOAT32) {
    expanded.resize(constant.count());
    const TenonCode code = plugin::host->expand(&constant.raw(), expanded.data());
    if (code != TENON_OK) throw Failure(code, "cannot expand " + plugin::DescribeTensor(constant) + " to float32");
  }
  const void* values = expanded.empty() ? constant.raw().data : expanded.data();
  if (!is_index && constant.rank() == 4) {
    const std::span floats(static_cast<const float*>(values), constant.count());
    are_filters_finite_ &= std::ranges::count_if(floats, [](float value) { return !std::isfinite(value); }) == 0;
  }
  queue.commands().enqueueWriteBuffer(RetainBuffer(memory.get()), CL_BLOCKING, 0, bytes, values);
  if (expanded.empty()) plugin::host->done_with(values, bytes);
  return memory;
}

Allocator::Memory Program::Pack(Queue& queue, const Filter& filter, Tensor constant) {
  const Packing packing(filter, library_.tuning());
  Allocator::Memory packed = allocator_.Allocate(queue, packing.words * kWordBytes);
  const Allocator::Memory unpacked = Upload(queue, constant);
  queue.Launch(kPack, packing.items, &packing.parameters, std::array{Address{unpacked.get()}, Address{packed.get()}});
  queue.commands().finish();  // So that no more than one filter is on the device twice.
  return packed;
}

}  // namespace tenon::opencl
