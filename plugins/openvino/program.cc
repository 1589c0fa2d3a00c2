#include "program.h"

#include <algorithm>

#include "instance.h"
#include "operators.h"

namespace tenon::openvino {
namespace {

// The bytes of every dimension and shape operand.
std::string MakeSizeKey(plugin::Graph sized) {
  std::string key;
  for (const int32_t id : sized.inputs()) {
    const plugin::Tensor input = sized.tensor(id);
    key.append(reinterpret_cast<const char*>(input.dims().data()), input.dims().size_bytes());
    if (input.raw().data) key.append(input.data<char>(), plugin::GetTensorBytes(input));
  }
  return key;
}

}  // namespace

Program::Program(const Compiler& compiler, plugin::Graph partition) : compiler_(compiler) {
  bool is_sized = true;
  for (uint32_t id = 0; id < partition.tensor_count(); ++id) {
    const plugin::Tensor tensor = partition.tensor(static_cast<int32_t>(id));
    const bool is_unknown_operand = (tensor.raw().flags & TENON_TENSOR_KNOWN_WHEN_SIZED) != 0 && !tensor.raw().data;
    is_sized = is_sized && tensor.is_sized() && !is_unknown_operand;
  }
  if (is_sized) {
    RequireSupportedSizes(partition);
    for_every_size_ = compiler.Compile(partition);
    return;
  }
  for (uint32_t index = 0; index < partition.node_count(); ++index) {
    if (NeedsFixedShapes(partition.node(index))) return;
  }
  try {
    for_every_size_ = compiler.Compile(partition);
  } catch (const plugin::Failure& failure) {
    if (failure.code() != TENON_UNSUPPORTED) throw;
    plugin::host->log(TENON_LOG_INFO,
                      ("openvino compiles a partition for each size: " + std::string(failure.what())).c_str());
  }
}

std::unique_ptr<plugin::Instance> Program::Instantiate(plugin::Context& /*context*/) {
  return std::make_unique<Instance>(*this);
}

std::shared_ptr<const CompiledGraph> Program::GetOrCompile(plugin::Graph sized) {
  constexpr size_t kMaxSpecializationCount = 4;  // Each has its own copy of the weights.
  RequireSupportedSizes(sized);
  if (for_every_size_) return for_every_size_;
  std::string key = MakeSizeKey(sized);
  const std::scoped_lock lock(mutex_);
  if (const auto found = std::ranges::find(specializations_, key, &Specialization::size_key);
      found != specializations_.end()) {
    specializations_.splice(specializations_.begin(), specializations_, found);
  } else {
    specializations_.emplace_front(std::move(key), compiler_.Compile(sized));
    if (specializations_.size() > kMaxSpecializationCount) specializations_.pop_back();
  }
  return specializations_.front().compiled;
}

}  // namespace tenon::openvino
