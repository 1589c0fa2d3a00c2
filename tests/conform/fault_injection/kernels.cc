#include "kernels.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "switches.h"

namespace fault_injection {
namespace {

using tenon::plugin::Failure;
using tenon::plugin::Node;
using tenon::plugin::Tensor;

struct Call {
  const Value& input(size_t index) const { return values[node.input(index).id()]; }
  float GetBias(int64_t channel) const {
    return node.input(2) && !IsEnabled("ignores-bias") ? input(2).floats[channel] : 0;
  }

  Node node;
  const Dims& resolved;
  const TenonThreads& threads;
  const std::vector<Value>& values;
  Value& output;
};

// Maps element `index` of shape `to` to its index in shape `from`, with broadcasting and an optional `begin` offset.
int64_t GetSourceIndex(int64_t index, const Dims& to, const Dims& from, const Dims& begin = {}) {
  int64_t source = 0;
  int64_t stride = 1;
  for (size_t back = 1; back <= from.size(); ++back) {
    const int64_t extent = from[from.size() - back];
    const int64_t first = begin.empty() ? 0 : begin[from.size() - back];
    source += extent == 1 ? 0 : (first + index % to[to.size() - back]) * stride;
    index /= to[to.size() - back];
    stride *= extent;
  }
  return source;
}

void Add(const Call& call) {
  const Value &a = call.input(0), &b = call.input(1);
  const float sign = call.node.op() == "SUB" ? -1 : 1;
  const bool repeats = IsEnabled("broadcasts-by-repeating");
  const int64_t mask = IsEnabled("16-bit-index") ? 0xFFFF : -1;
  for (int64_t i = 0; i < std::ssize(call.output.floats); ++i) {
    const auto operand = [&](const Value& x) {
      return x.floats[repeats || x.dims == call.output.dims ? (i & mask) % x.floats.size()
                                                            : GetSourceIndex(i, call.output.dims, x.dims)];
    };
    call.output.floats[i] = operand(a) + sign * operand(b);
  }
}

void Convolve(const Call& call) {
  const Value &x = call.input(0), &filter = call.input(1);
  const Dims& shape = call.output.dims;
  const int64_t stride_h = call.node.Int("stride_h");
  const int64_t stride_w = IsEnabled("square-strides") ? stride_h : call.node.Int("stride_w");
  const int64_t dilation_h = call.node.Int("dilation_h_factor", 1);
  const int64_t dilation_w = IsEnabled("ignores-dilation") ? 1 : call.node.Int("dilation_w_factor", 1);
  const int64_t top = call.resolved[IsEnabled("pads-wrong-side") ? 1 : 0];
  const Tensor stored = call.node.input(0);
  const float outside =
      IsEnabled("pads-with-stored-zero") && stored.is_quantized() ? -stored.scales()[0] * stored.zero_points()[0] : 0;
  const int64_t depth = filter.dims[3];
  float* result = call.output.floats.data();
  for (int64_t pixel = 0; pixel < shape[0] * shape[1] * shape[2]; ++pixel) {
    for (int64_t channel = 0; channel < shape[3]; ++channel) {
      double sum = call.GetBias(channel);
      for (int64_t tap = 0; tap < filter.dims[1] * filter.dims[2]; ++tap) {
        const int64_t row = pixel / shape[2] % shape[1] * stride_h + tap / filter.dims[2] * dilation_h - top;
        const int64_t column = pixel % shape[2] * stride_w + tap % filter.dims[2] * dilation_w - call.resolved[2];
        const bool is_inside = row >= 0 && row < x.dims[1] && column >= 0 && column < x.dims[2];
        const int64_t first = ((pixel / shape[2] / shape[1] * x.dims[1] + row) * x.dims[2] + column) * depth;
        const float* weights = &filter.floats[(channel * filter.dims[1] * filter.dims[2] + tap) * depth];
        for (int64_t i = 0; i < depth; ++i) sum += weights[i] * (is_inside ? x.floats[first + i] : outside);
      }
      *result++ = static_cast<float>(sum);
    }
  }
}

void Multiply(const Call& call) {
  const Value &x = call.input(0), &weights = call.input(1);
  const int64_t units = weights.dims[0], depth = weights.dims[1];
  const bool has_few_slots = IsEnabled("eight-workers-at-most");
  const bool counts_rows = IsEnabled("expects-tasks-in-order");
  size_t next_row = 0;
  tenon::plugin::ParallelFor(call.threads, call.output.floats.size() / units, [&](size_t worker, size_t row) {
    if (has_few_slots && worker >= 8) return;
    const size_t target = counts_rows ? next_row++ : row;
    for (int64_t unit = 0; unit < units; ++unit) {
      const float* inputs = &x.floats[row * depth];
      call.output.floats[target * units + unit] = static_cast<float>(
          std::inner_product(inputs, inputs + depth, &weights.floats[unit * depth], double{call.GetBias(unit)}));
    }
  });
}

void Gather(const Call& call) {
  const Value& table = call.input(0);
  const int64_t width = CountElements({table.dims.begin() + 1, table.dims.end()});
  float* result = call.output.floats.data();
  for (float index : call.input(1).floats) {
    if (IsEnabled("clamps-indices")) index = std::clamp<float>(index, 0, table.dims[0] - 1);
    if (index < 0 || index >= table.dims[0]) throw Failure(TENON_INVALID_INPUT, "an index is out of range");
    result = std::copy_n(table.floats.data() + static_cast<int64_t>(index) * width, width, result);
  }
}

void Slice(const Call& call) {
  for (int64_t i = 0; i < std::ssize(call.output.floats); ++i) {
    call.output.floats[i] =
        call.input(0).floats[GetSourceIndex(i, call.output.dims, call.input(0).dims, call.resolved)];
  }
}

void Copy(const Call& call) { call.output.floats = call.input(0).floats; }

void UpdateSlice(const Call& call) {
  const Value& update = call.input(1);
  const Dims& dims = call.output.dims;
  Dims begin(dims.size());
  for (size_t axis = 0; axis < dims.size(); ++axis)
    begin[axis] = std::clamp<int64_t>(std::lround(call.input(2).floats[axis]), 0, dims[axis] - update.dims[axis]);
  Copy(call);
  for (int64_t i = 0; i < std::ssize(update.floats); ++i)
    call.output.floats[GetSourceIndex(i, update.dims, dims, begin)] = update.floats[i];
}

void Concatenate(const Call& call) {
  const int64_t rows = CountElements({call.output.dims.begin(), call.output.dims.begin() + call.resolved[0]});
  float* result = call.output.floats.data();
  for (int64_t row = 0; row < rows; ++row) {
    for (size_t i = 0; i < call.node.inputs().size(); ++i) {
      const int64_t width = std::ssize(call.input(i).floats) / rows;
      result = std::copy_n(call.input(i).floats.data() + row * width, width, result);
    }
  }
}

struct Operator {
  std::string_view name;
  void (*evaluate)(const Call&);
  const char* resolved = "";
};
constexpr Operator kOperators[] = {{"ADD", Add},
                                   {"CONCATENATION", Concatenate, "axis"},
                                   {"DYNAMIC_UPDATE_SLICE", UpdateSlice},
                                   {"CONV_2D", Convolve, "padding"},
                                   {"FULLY_CONNECTED", Multiply},
                                   {"GATHER", Gather},
                                   {"SLICE", Slice, "begin"},
                                   {"RELU", Copy},
                                   {"RESHAPE", Copy},
                                   {"SUB", Add}};

const Operator* FindOperator(Node node) {
  const Operator* found = std::ranges::find_if(kOperators, [&](const Operator& each) {
    return IsEnabled("matches-names-by-prefix") ? node.op().starts_with(each.name) : node.op() == each.name;
  });
  return found == std::end(kOperators) ? nullptr : found;
}

void Activate(Node node, std::vector<float>& floats) {
  const std::string_view name = node.op() == "RELU" ? "RELU" : node.activation();
  if (name == "NONE" || (IsEnabled("ignores-activation") && node.op() != "RELU")) return;
  const float high = name == "RELU" || IsEnabled("relu6-unbounded") ? INFINITY : (name == "RELU6" ? 6 : 1);
  for (float& real : floats) real = std::clamp(real, name == "RELU_N1_TO_1" ? -1.0F : 0.0F, high);
}

}  // namespace

int64_t CountElements(const Dims& dims) {
  return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies());
}

std::optional<std::string> GetUnsupportedReason(Node node) {
  if (!FindOperator(node)) return "the operator is not supported";
  if (node.output().type() != TENON_FLOAT32 && node.output().type() != TENON_INT8) return "expected float32 or int8";
  if (node.activation() != "NONE" && !node.activation().starts_with("RELU")) return "the activation is not a clamp";
  if (node.op() == "CONV_2D" && node.input(0).dim(3) != node.input(1).dim(3)) return "the convolution may be grouped";
  const bool is_update = node.op() == "CONCATENATION" || node.op() == "DYNAMIC_UPDATE_SLICE";
  if (is_update && (!IsEnabled("state") || node.output().type() != TENON_FLOAT32)) return "updates are not enabled";
  if (node.op() == "GATHER" && node.Int("axis") != 0) return "expected axis 0";
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Tensor input = node.input(i);
    if (input && !input.is_constant() && input.type() == TENON_INT64) return "an input is int64";
  }
  return std::nullopt;
}

Dims GetResolvedAttribute(Node sized) {
  const std::span<const int64_t> values = sized.Resolved(FindOperator(sized)->resolved);
  return {values.begin(), values.end()};
}

void Evaluate(Node node, const Dims& resolved, const TenonThreads& threads, std::vector<Value>& values) {
  const Tensor tensor = node.output();
  Value& output = values[tensor.id()];
  const int64_t count = CountElements(output.dims);
  output.floats.resize(count);
  if (count == 0) return;
  FindOperator(node)->evaluate({node, resolved, threads, values, output});
  Activate(node, output.floats);
  if (IsEnabled("wrong-tail") && count % 16 == 11) output.floats.back() += 1;
  if (IsEnabled("wrong-past-a-million") && count > 1 << 20) output.floats[1 << 20] += 1;
  if (IsEnabled("computes-in-float16")) {
    for (float& real : output.floats) real = std::bit_cast<float>(std::bit_cast<uint32_t>(real) & 0xFFFFE000);
  }
  if (!tensor.is_quantized()) return;
  for (float& real : output.floats) {
    std::byte stored{};
    Store(tensor, real, &stored);
    real = Load(tensor, &stored);
  }
}

float Load(Tensor tensor, const std::byte* element) {
  if (tensor.type() == TENON_FLOAT32) return *reinterpret_cast<const float*>(element);
  const int32_t stored = tensor.type() == TENON_INT8
                             ? std::to_integer<int8_t>(*element)
                             : *reinterpret_cast<const int32_t*>(element);  // NOLINT: not a character.
  return tensor.is_quantized() ? tensor.scales()[0] * static_cast<float>(stored - tensor.zero_points()[0])
                               : static_cast<float>(stored);
}

void Store(Tensor tensor, float real, std::byte* element) {
  static const bool kTruncates = IsEnabled("truncates");
  static const bool kWraps = IsEnabled("wraps-around");
  if (tensor.type() == TENON_FLOAT32) return static_cast<void>(std::memcpy(element, &real, sizeof real));
  const float steps = real / tensor.scales()[0];
  const auto stored =
      static_cast<int64_t>(kTruncates ? std::floor(steps + 0.01F) : std::round(steps)) + tensor.zero_points()[0];
  *element = static_cast<std::byte>(kWraps ? stored : std::clamp<int64_t>(stored, -128, 127));
}

}  // namespace fault_injection
