// Resizing and running.
#include <fcntl.h>

#include <array>
#include <atomic>
#include <cfenv>
#include <cstring>

#include "objects.h"
#include "switches.h"

namespace fault_injection {
namespace {

constexpr int64_t kMaxElements = int64_t{1} << 24;

// Calls `visit(index, byte offset)` for each element.
template <class Visit>
void ForEachElement(const Dims& dims, const Dims& strides, const Visit& visit) {
  Dims position(dims.size());
  int64_t offset = 0;
  for (int64_t index = 0, count = CountElements(dims); index < count; ++index) {
    visit(index, offset);
    for (size_t axis = dims.size(); axis-- > 0; position[axis] = 0) {
      offset += strides[axis];
      if (++position[axis] < dims[axis]) break;
      offset -= strides[axis] * dims[axis];
    }
  }
}

void PassThroughSharedMemory(std::vector<float>& floats) {
  static std::array<std::atomic<float>, 16> shared;
  std::copy_n(floats.begin(), shared.size(), shared.begin());
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  std::copy_n(shared.begin(), shared.size(), floats.begin());
}

void Touch(const std::byte* address) { static_cast<void>(*static_cast<const volatile std::byte*>(address)); }

}  // namespace

std::unique_ptr<tenon::plugin::Instance> Program::Instantiate(tenon::plugin::Context& context) {
  return std::make_unique<Instance>(*this, static_cast<Context&>(context));
}

Instance::Instance(Program& program, Context& context)
    : context(context),
      program_(program),
      sizes_(IsEnabled("keeps-sizes-in-program") ? program.shared_sizes : own_sizes_),
      assignment_(AssignBuffers(program.partition)) {
  LeakIf("leaks-instances");
  if (IsEnabled("leaks-descriptors")) open("/dev/null", O_RDONLY | O_CLOEXEC);
}

Instance::~Instance() {
  if (IsEnabled("crashes-if-never-resized") && strides_.empty()) std::abort();
  if (IsEnabled("signals-early")) context.queue.clear();
}

void Instance::UpdateSizes(Graph sized) {
  Sizes fresh;
  for (int32_t id = 0; id < static_cast<int32_t>(sized.tensor_count()); ++id) {
    fresh.dims.emplace_back(sized.tensor(id).dims().begin(), sized.tensor(id).dims().end());
    if (sized.tensor(id).count() == 0 && IsEnabled("divides-by-count")) std::abort();
    if (sized.tensor(id).count() <= kMaxElements || IsEnabled("32-bit-bytes")) continue;
    has_declined_ = true;
    throw Failure(TENON_OUT_OF_MEMORY, "a tensor is too large");
  }
  for (uint32_t i = 0; i < sized.node_count(); ++i) fresh.resolved.push_back(GetResolvedAttribute(sized.node(i)));
  const int32_t output = sized.outputs()[0];
  if (IsEnabled("refuses-odd-counts") && CountElements(fresh.dims[output]) % 2 == 1)
    throw Failure(TENON_UNSUPPORTED, "the count is odd");
  if (IsEnabled("batch-of-one-only") && fresh.dims[output].size() == 4 && fresh.dims[output][0] > 1)
    throw Failure(TENON_UNSUPPORTED, "expected a batch of 1");
  if (has_declined_ && IsEnabled("stays-refused")) throw Failure(TENON_UNSUPPORTED, "an earlier size was refused");
  if (!sizes_.dims.empty()) {
    const int64_t growth = CountElements(fresh.dims[output]) - CountElements(sizes_.dims[output]);
    if (IsEnabled("keeps-first-size") || (growth < 0 && IsEnabled("only-grows")) ||
        (growth == 0 && IsEnabled("compares-counts")))
      return;
    if (IsEnabled("keeps-first-operands")) fresh.resolved = sizes_.resolved;
  }
  sizes_ = std::move(fresh);
}

void Instance::FillRequirement(Tensor tensor, size_t port, TenonRequirement& requirement) {
  Dims& strides = strides_[port] = Dims(tensor.rank());
  int64_t bytes = GetElementBytes(tensor);
  for (int step = 0; step < tensor.rank(); ++step) {
    const int axis = IsEnabled("column-major") ? step : tensor.rank() - 1 - step;
    requirement.strides[axis] = strides[axis] = bytes;
    bytes = bytes * tensor.dim(axis) + (step == 0 && IsEnabled("pads-rows") ? 12 : 0);
  }
  if (IsEnabled("32-bit-bytes")) bytes = static_cast<uint32_t>(bytes);
  const bool is_stale =
      bytes_[port] > 0 && (IsEnabled("stale-requirements") ||
                           (IsEnabled("requirements-only-grow") && bytes_[port] > static_cast<uint64_t>(bytes)));
  requirement.bytes = is_stale ? bytes_[port] : bytes_[port] = bytes;
  if (IsEnabled("tight")) std::tie(requirement.alignment, requirement.padding) = std::pair(GetElementBytes(tensor), 0);
  if (IsEnabled("wide")) std::tie(requirement.alignment, requirement.padding) = std::pair(65536, 5000);
  if (IsEnabled("odd-alignment")) requirement.alignment = 48;
  if (IsEnabled("device-memory")) requirement.kinds[0] = 1;
  if (IsEnabled("any-memory")) {
    requirement.kind_count = 3;
    std::copy_n(std::array<uint32_t, 3>{7, TENON_MEMORY_HOST, 1}.begin(), 3, requirement.kinds);
  }
}

void Instance::Resize(Graph sized, TenonRequirements& requirements) {
  LeakIf("leaks-resizes");
  if (IsEnabled("signals-early")) context.queue.clear();
  UpdateSizes(sized);
  last_graph_ = &sized.raw();
  const size_t inputs = sized.inputs().size();
  strides_.resize(inputs + sized.outputs().size());
  bytes_.resize(strides_.size());
  for (size_t i = 0; i < inputs; ++i) {
    TenonRequirement& requirement =
        IsEnabled("expects-contiguous-lists") ? requirements.inputs[0][i] : *requirements.inputs[i];
    FillRequirement(sized.tensor(sized.inputs()[i]), i, requirement);
  }
  for (size_t i = 0; i < sized.outputs().size(); ++i)
    FillRequirement(sized.tensor(sized.outputs()[i]), inputs + i, *requirements.outputs[i]);
  // Keeping scratch at its largest is allowed.
  requirements.scratch->bytes = scratch_bytes_ =
      std::max<uint64_t>(scratch_bytes_, sizeof(float) + bytes_.back() % 1000);
  const tenon::plugin::Node first = sized.node(0);
  const bool is_view = first.op() == "RESHAPE" || (first.op() == "RELU" && IsEnabled("false-alias"));
  if (is_view && sized.node_count() == 1 && inputs == 1) requirements.outputs[0]->same_as_input = 0;
}

Buffers Instance::CopyBuffers(const TenonIo& io) const {
  Buffers buffers;
  for (size_t i = 0; i < program_.partition.inputs().size(); ++i) buffers.push_back(*io.inputs[i]);
  for (size_t i = 0; i < program_.partition.outputs().size(); ++i) buffers.push_back(*io.outputs[i]);
  buffers.push_back(*io.scratch);
  for (TenonBuffer& buffer : buffers) buffer.offset = IsEnabled("run-ignores-offsets") ? 0 : buffer.offset;
  return buffers;
}

void Instance::ReadInput(Tensor tensor, size_t port, const TenonBuffer& buffer, Value& value) {
  if (IsEnabled("caches-inputs-by-address") && !last_buffers_.empty() && last_buffers_[port].memory == buffer.memory) {
    value = last_values_[tensor.id()];
    return;
  }
  std::byte* data = GetAddress(buffer);
  value.floats.resize(CountElements(value.dims));
  ForEachElement(value.dims, strides_[port],
                 [&](int64_t i, int64_t offset) { value.floats[i] = Load(tensor, data + offset); });
  if (IsEnabled("reads-its-padding")) Touch(data + bytes_[port] + (IsEnabled("wide") ? 4999 : 63));
  if (IsEnabled("reads-past-padding")) Touch(data + bytes_[port] + 64);
  if (IsEnabled("reads-before-start")) Touch(data - 1);
  if (IsEnabled("multiplies-padding-by-zero")) value.floats.back() += 0 * Load(tensor, data + bytes_[port]);
  if (IsEnabled("needs-more-alignment") && reinterpret_cast<uintptr_t>(data) % 128 != 0) value.floats[0] += 1;
  if (IsEnabled("writes-input")) data[0] = ~data[0];
}

void Instance::WriteOutput(Tensor tensor, size_t port, const TenonBuffer& buffer, const Value& value) const {
  std::byte* data = GetAddress(buffer);
  if (IsEnabled("clears-outputs")) std::fill_n(data, buffer.bytes, std::byte{});
  const int64_t skipped = IsEnabled("skips-last-element") ? CountElements(value.dims) - 1 : -1;
  const float error = IsEnabled("zero-point-off-by-one") && tensor.is_quantized() ? tensor.scales()[0] : 0;
  ForEachElement(value.dims, strides_[port], [&](int64_t i, int64_t offset) {
    if (i != skipped) Store(tensor, error == 0 ? value.floats[i] : value.floats[i] + error, data + offset);
  });
  if (IsEnabled("overruns-by-a-byte")) data[buffer.bytes] = std::byte{};
  if (IsEnabled("trusts-buffer-size") && buffer.bytes != bytes_[port]) data[3] = ~data[3];
}

void Instance::Run(const TenonIo& io) {
  if (!IsEnabled("saves-after-writing")) SaveRegions(io);
  if (IsEnabled("state")) context.Finish();
  Execute(CopyBuffers(io));
  if (IsEnabled("saves-after-writing")) SaveRegions(io);
}

void Instance::Execute(Buffers buffers) {
  LeakIf("leaks-runs");
  if (IsEnabled("hangs")) std::this_thread::sleep_for(std::chrono::hours(1));
  if (IsEnabled("exits")) std::exit(0);
  if (IsEnabled("fails-to-run") || (IsEnabled("fails-after-255-runs") && ++run_count_ > 255))
    throw Failure(TENON_FAILED, "injected run failure");
  if (IsEnabled("tied-to-one-thread") && creator_ != std::this_thread::get_id())
    throw Failure(TENON_FAILED, "wrong thread");
  if (IsEnabled("changes-rounding")) std::fesetround(FE_TOWARDZERO);
  if (IsEnabled("keeps-sized-graph")) Touch(reinterpret_cast<const std::byte*>(last_graph_));
  if (IsEnabled("keeps-first-buffers") && !last_buffers_.empty()) buffers = last_buffers_;
  const bool is_set_up =
      IsEnabled("sets-up-only-on-moving") && !last_buffers_.empty() && last_buffers_[0].memory == buffers[0].memory;
  const Sizes& sizes = is_set_up ? last_run_sizes_ : last_run_sizes_ = sizes_;

  const Graph graph = program_.partition;
  std::vector<Value> values(graph.tensor_count());
  for (size_t id = 0; id < values.size(); ++id) {
    values[id].dims = sizes.dims[id];
    if (!program_.weights[id].empty()) values[id].floats = program_.weights[id];
  }
  size_t port = 0;
  for (const int32_t id : graph.inputs()) ReadInput(graph.tensor(id), port, buffers[port], values[id]), ++port;
  if (IsEnabled("trusts-input-order") && port == 2 && graph.inputs()[0] != graph.node(0).inputs()[0]) {
    std::swap(values[graph.inputs()[0]], values[graph.inputs()[1]]);
  }

  for (uint32_t i = 0; i < graph.node_count(); ++i) {
    Evaluate(graph.node(i), sizes.resolved[i], program_.threads, values);
    if (IsEnabled("updates-live-input") && i == 0 &&
        std::ranges::count(buffers, buffers[assignment_.buffer(graph.node(0).inputs()[0]).io_index].memory,
                           &TenonBuffer::memory) > 1) {
      values[graph.node(0).inputs()[0]] = values[graph.node(0).outputs()[0]];
    }
    if (IsEnabled("holds-64-nodes") && i == 64) return;
  }

  if (IsEnabled("static-workspace")) PassThroughSharedMemory(values[graph.outputs()[0]].floats);
  auto* scratch = reinterpret_cast<float*>(GetAddress(buffers.back()));
  if (IsEnabled("expects-zeroed-scratch")) values[graph.outputs()[0]].floats[0] += *scratch;
  *scratch = 0;
  for (const int32_t id : graph.outputs()) {
    const bool is_fused_away =
        IsEnabled("fuses-away-outputs") && id != graph.node(graph.node_count() - 1).output().id();
    const bool is_aliased = IsEnabled("expects-alias") && graph.node(0).op() == "RESHAPE";
    if (!is_fused_away && !is_aliased) WriteOutput(graph.tensor(id), port, buffers[port], values[id]);
    ++port;
  }
  last_buffers_ = std::move(buffers);
  last_values_ = std::move(values);
}

}  // namespace fault_injection
