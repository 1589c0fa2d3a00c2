#include "lowering/packing.h"

#include <atomic>

#include "lowering/depth_scales.h"
#include "lowering/method.h"
#include "steps/extreme_values.h"

namespace tenon::xnnpack {
namespace {

// The factor that converts real weights times stored activations to units of the output scale.
float GetLayerScaleRatio(Node node) {
  return IsFloat(node.output()) ? 1 : GetLayerInput(node).scales()[0] / node.output().scales()[0];
}

float GetChannelScale(const Filter& filter, int64_t channel) {
  return filter.values.scales()[filter.values.scales().size() > 1 ? channel : 0];
}

const float* PackBias(Builder& builder, Node node, const Filter& filter) {
  const int64_t channels = filter.channels();
  return builder.weights().GetOrCreate<float>({node, "bias", filter.use}, channels, [&](float* bias) {
    std::fill_n(bias, channels, IsFloat(node.output()) ? 0 : node.output().zero_points()[0]);
    if (!filter.bias) return;
    if (IsFloat(node.output())) return static_cast<void>(std::copy_n(FloatValues(filter.bias).data(), channels, bias));
    const float ratio = GetLayerScaleRatio(node);
    for (int64_t i = 0; i < channels; ++i) {
      bias[i] += static_cast<float>(filter.bias.data<int32_t>()[i]) * (ratio * GetChannelScale(filter, i));
    }
  });
}

const float* PackScales(Builder& builder, Node node, const Filter& filter) {
  const int64_t channels = filter.channels();
  return builder.weights().GetOrCreate<float>({node, "scales", filter.use}, channels,
                                              [&, ratio = GetLayerScaleRatio(node)](float* scales) {
                                                for (int64_t i = 0; i < channels; ++i)
                                                  scales[i] = ratio * GetChannelScale(filter, i);
                                              });
}

// Returns a row for each channel, of floats or of whole packed words. Entry `i` of a row is term `get_term(i)` of the
// channel's sum, or 0 if that is negative. `float_values` is needed only for floats.
template <class GetTerm>
std::vector<std::byte> ReadFilterRows(const Filter& filter, const float* float_values, const PackedMatrix& matrix,
                                      const GetTerm& get_term) {
  const int64_t channels = filter.channels(), stride = matrix.steps() * GetValuesPerStep(matrix.packed_format);
  const int64_t channel_stride = filter.GetIndex(1, 0), term_stride = filter.GetIndex(0, 1);
  const auto read_rows = [&]<class Read>(const Read& read) {
    using Value = std::invoke_result_t<Read, int64_t>;
    std::vector<std::byte> rows(channels * stride * sizeof(Value));
    for (int64_t channel = 0; channel < channels; ++channel) {
      auto* const row = reinterpret_cast<Value*>(rows.data()) + channel * stride;
      for (int64_t i = 0; i < matrix.depth; ++i) {
        if (const int64_t term = get_term(i); term >= 0) row[i] = read(channel * channel_stride + term * term_stride);
      }
    }
    return rows;
  };
  const Tensor values = filter.values;
  if (!matrix.is_integer()) return read_rows([&](int64_t i) { return float_values[i]; });
  if (values.type() != TENON_UINT8) return read_rows([&](int64_t i) { return filter.GetSignedValue(i); });
  return read_rows(
      [&](int64_t i) { return static_cast<int16_t>(values.data<uint8_t>()[i] - values.zero_points()[0]); });
}

// The rows of the whole filter. They are read at first use, without a copy if the stored layout is usable.
class FilterRows {
 public:
  FilterRows(const Filter& filter, const PackedMatrix& matrix) : filter_(filter), matrix_(matrix) {}

  const void* Read() {
    if (rows_) return rows_;
    const bool is_in_rows =
        filter_.use != Filter::kTransposedMatrix && matrix_.depth % GetValuesPerStep(matrix_.packed_format) == 0;
    dequantized_values_.emplace(matrix_.is_integer() ? Tensor() : filter_.values);
    if (is_in_rows && !matrix_.is_integer()) {
      rows_ = dequantized_values_->data();
    } else if (is_in_rows && filter_.values.type() == TENON_INT8) {
      rows_ = filter_.values.data<void>();
    } else {
      copy_ = ReadFilterRows(filter_, dequantized_values_->data(), matrix_, std::identity());
      rows_ = copy_.data();
    }
    if (rows_ != filter_.values.data<void>()) ReleaseConstantPages(filter_.values);
    return rows_;
  }
  const float* ReadFloats() { return static_cast<const float*>(Read()); }

 private:
  Filter filter_;
  PackedMatrix matrix_;
  std::optional<FloatValues> dequantized_values_;
  std::vector<std::byte> copy_;
  const void* rows_ = nullptr;
};

FilterRows MakeFloatRows(const Filter& filter) {
  return {filter, {.packed_format = PackedFormat::kF32, .depth = filter.depth()}};
}

// Releases the stored weights chunk by chunk, to reduce peak memory.
void PackPanels(Builder& builder, const Filter& filter, const PackedMatrix& matrix, const void* rows,
                std::byte* panels) {
  const Kernels& kernels = *builder.kernels();
  const bool rounds = matrix.packed_format == PackedFormat::kBf16x2;
  const NormalizedFormat& normalized = matrix.normalized;
  const int64_t stride = matrix.column_bytes(), row_stride = rounds || normalized.gemm ? 4 * matrix.depth : stride;
  const int64_t chunk_columns = RoundUp(CeilDiv(1 << 20, row_stride), kernels.panel_width);
  const int64_t chunk_count = CeilDiv(matrix.columns, chunk_columns);  // Of each group.
  const Workers workers = builder.MakePackingWorkers(filter.values);
  const int64_t scratch_bytes = rounds || normalized.gemm ? kernels.panel_width * row_stride + 64 : 0;
  std::vector<std::byte> scratch(workers.count() * scratch_bytes);
  workers.ForEach(matrix.groups * chunk_count, [&](int64_t worker, int64_t index) {
    const int64_t group = index / chunk_count, begin = group * matrix.columns + index % chunk_count * chunk_columns;
    const int64_t end = std::min(begin + chunk_columns, (group + 1) * matrix.columns);
    for (int64_t first = begin; first < end; first += kernels.panel_width) {
      const int64_t count = std::min(kernels.panel_width, end - first);
      const std::byte* from = static_cast<const std::byte*>(rows) + first * row_stride;
      std::byte* const converted = scratch.data() + worker * scratch_bytes;
      std::byte* const to = panels + (first + group * (matrix.group_stride - matrix.columns)) * stride;
      if (normalized.gemm) {
        kernels.pack(from, row_stride, count, matrix.depth, PackedFormat::kF32, converted);
        normalized.gemm->encode_panels(
            {reinterpret_cast<float*>(converted), matrix.depth, count, RoundUp(count, kernels.lanes)},
            normalized.panel_depth_scales, to);
        continue;
      }
      if (rounds) kernels.encode(from, Element::kFloat, 0, count * matrix.depth, matrix.packed_format, converted);
      kernels.pack(rounds ? converted : from, stride, count, matrix.steps(), matrix.packed_format, to);
    }
    if (rows == filter.values.data<void>()) {
      plugin::host->done_with(static_cast<const std::byte*>(rows) + begin * row_stride, (end - begin) * row_stride);
    }
  });
}

// For kU8S8x4: each column's initial sum, which cancels the left operand's zero point.
void ComputeColumnOffsets(const Kernels& kernels, const PackedMatrix& matrix, int32_t zero_point, int32_t* offsets) {
  for (int64_t group = 0; group < matrix.groups; ++group) {
    for (int64_t first = 0; first < matrix.columns; first += kernels.panel_width) {
      const int64_t column = group * matrix.group_stride + first;
      kernels.sum_columns(static_cast<const std::byte*>(matrix.panels) + column * matrix.column_bytes(),
                          std::min(kernels.panel_width, matrix.columns - first), matrix.steps(), offsets + column);
    }
  }
  for (int32_t& offset : std::span(offsets, matrix.groups * matrix.group_stride)) offset *= -zero_point;
}

// The rows of a filter that a matrix holds: all of them, or one phase of a transposed convolution.
struct FilterPart {
  int64_t phase = 0, row_stride = 1, column_stride = 1;
};

// `visit_rows(matrix, use)` calls `use` with the rows to pack. It is not called if the weights are packed already.
template <class VisitRows>
PackedMatrix PackRows(Builder& builder, Node node, const Filter& filter, PackedMatrix matrix,
                      const VisitRows& visit_rows, FilterPart part = {}) {
  const auto make_key = [&](std::string_view name) {
    return WeightKey(node, name, filter.use, part, matrix.packed_format, matrix.groups);
  };
  matrix.group_stride = RoundUp(matrix.columns, builder.kernels()->lanes);
  const int64_t padded_channels = matrix.groups * matrix.group_stride;
  matrix.panels = builder.weights().GetOrCreate<std::byte>(
      make_key("panels"), padded_channels * matrix.column_bytes(), [&](std::byte* panels) {
        if (matrix.depth == 0) return;
        visit_rows(matrix, [&](const void* rows) { PackPanels(builder, filter, matrix, rows, panels); });
      });
  if (!matrix.is_integer()) return matrix;
  matrix.scales = PackScales(builder, node, filter);
  if (matrix.packed_format != PackedFormat::kU8S8x4) return matrix;
  const Tensor input = GetLayerInput(node);
  matrix.offsets = builder.weights().GetOrCreate<int32_t>(make_key("offsets"), padded_channels, [&](int32_t* offsets) {
    ComputeColumnOffsets(*builder.kernels(), matrix, input.zero_points()[0] + 128, offsets);
  });
  return matrix;
}

void PackDepthwiseQuads(Builder& builder, Node node, const Filter& filter, DepthwiseFilter& packed) {
  const int64_t channels = filter.channels(), row_size = packed.width * channels;
  const int32_t zero_point = node.input(0).zero_points()[0] + 128;
  packed.values = PackScales(builder, node, filter);
  packed.quads = builder.weights().GetOrCreate<int32_t>({node, "depthwise quads"}, row_size, [&](int32_t* quads) {
    for (int64_t row = 0; row < packed.height; ++row) {
      for (int64_t i = 0; i < row_size; ++i)
        quads[i] |= static_cast<uint8_t>(filter.GetSignedValue(row * row_size + i)) << 8 * row;
    }
  });
  packed.offsets = builder.weights().GetOrCreate<int32_t>({node, "depthwise offsets"}, channels, [&](int32_t* offsets) {
    for (int64_t tap = 0; tap < packed.height * packed.width; ++tap) {
      for (int64_t i = 0; i < channels; ++i) offsets[i] -= zero_point * filter.GetSignedValue(tap * channels + i);
    }
  });
}

void TransformForWinograd(Builder& builder, Node node, const Filter& filter, const WinogradPlan& plan,
                          const float* rows, std::byte* weights) {
  const Kernels& kernels = *plan.kernels;
  const int64_t channels = plan.layer.channels, depth = plan.depth, width = kernels.panel_width;
  const float ratio = GetLayerScaleRatio(node);
  const NormalizedFormat& normalized = plan.normalized;
  const Workers workers = builder.MakePackingWorkers(filter.values);
  std::atomic<bool> is_finite = true;
  const int64_t panel_size = (9 + (normalized.gemm ? plan.planes() : 0)) * depth * width;
  std::vector<float> panels(workers.count() * panel_size);
  // A panel of the untransformed filter is nine panels, one for each tap.
  workers.ForEach(CeilDiv(channels, width), [&](int64_t worker, int64_t index) {
    const int64_t first = index * width, count = std::min(width, channels - first);
    const int64_t group = first - first % WinogradPlan::kGroupChannels,
                  tap_size = depth * RoundUp(count, kernels.lanes);
    float* taps = panels.data() + worker * panel_size;
    kernels.pack(rows + first * 9 * depth, 9 * depth * 4, count, 9 * depth, PackedFormat::kF32, taps);
    if (!AreAllFinite(std::span(taps, 9 * tap_size))) is_finite.store(false, std::memory_order_relaxed);
    if (ratio != 1) std::for_each_n(taps, 9 * tap_size, [ratio](float& value) { value *= ratio; });
    std::byte* const to = weights + plan.GetGroupOffset(group) + plan.GetPanelBytes(first - group);
    if (!normalized.gemm)
      return kernels.winograd_filter(plan.side, taps, tap_size, reinterpret_cast<float*>(to),
                                     plan.GetPlaneSize(group) / 4);
    float* const planes = taps + 9 * tap_size;
    kernels.winograd_filter(plan.side, taps, tap_size, planes, tap_size);
    for (int64_t plane = 0; plane < plan.planes(); ++plane) {
      normalized.gemm->encode_panels({planes + plane * tap_size, depth, count, tap_size / depth},
                                     normalized.panel_depth_scales, to + plane * plan.GetPlaneSize(group));
    }
  });
  if (!is_finite) DeclineNonFiniteConstants(node);  // The transform turns an infinite weight into NaN.
  ReleaseConstantPages(filter.values);
}

}  // namespace

Layer DescribeLayer(Builder& builder, Node node, const Filter& filter) {
  const Tensor input = GetLayerInput(node), output = node.output();
  return {.node = builder.GetNodeIndex(node),
          .input = NeedsRoundedInput(node) ? Memory::kRoundedInput : input.id(),
          .output = output.id(),
          .element = GetElementType(output),
          .input_zero_point = IsFloat(input) ? 0 : input.zero_points()[0],
          .is_matrix = filter.is_matrix(),
          .channels = filter.channels(),
          .bias = PackBias(builder, node, filter),
          .bounds = GetStoredActivationBounds(node)};
}

PackedMatrix PackColumns(Builder& builder, Node node, const Filter& filter) {
  PackedMatrix matrix = {.packed_format = PackedFormat::kF32,
                         .depth = filter.depth(),
                         .columns = filter.channels(),
                         .is_in_panels = false};
  const int64_t bytes = filter.channels() * matrix.column_bytes();
  matrix.panels = builder.weights().GetOrCreate<std::byte>(
      {node, "columns", filter.use}, bytes,
      [&](std::byte* columns) { std::memcpy(columns, MakeFloatRows(filter).Read(), bytes); });
  return matrix;
}

PackedMatrix PackMatrix(Builder& builder, Node node, const Filter& filter, PackedFormat packed_format, int64_t groups) {
  return PackRows(builder, node, filter,
                  {.packed_format = packed_format,
                   .depth = filter.depth(),
                   .columns = filter.channels() / groups,
                   .groups = groups},
                  [&](const PackedMatrix& matrix, const auto& use) { use(FilterRows(filter, matrix).Read()); });
}

std::optional<PackedMatrix> PackNormalized(Builder& builder, Node node, const Filter& filter,
                                           const NormalizedGemm* gemm) {
  FilterRows rows = MakeFloatRows(filter);
  PackedMatrix matrix = {
      .packed_format = PackedFormat::kNormalized,
      .depth = filter.depth(),
      .columns = filter.channels(),
      .normalized = PackDepthScales(builder, node, filter, gemm, filter.depth(), [&] { return rows.ReadFloats(); })};
  if (!matrix.normalized.gemm) return std::nullopt;
  matrix.panels = builder.weights().GetOrCreate<std::byte>(
      {node, "normalized panels", filter.use, gemm->value_bytes}, gemm->GetPanelBytes(matrix.depth, matrix.columns),
      [&](std::byte* panels) { PackPanels(builder, filter, matrix, rows.Read(), panels); });
  return matrix;
}

TransposedConvolutionPlan PlanTransposedConvolution(Builder& builder, Node node) {
  const Kernels& kernels = *builder.kernels();
  const Filter filter = GetLayerFilter(node);
  TransposedConvolutionPlan plan = {&kernels, DescribeLayer(builder, node, filter)};
  PackedFormat packed_format = PackedFormat::kF32;
  if (!IsFloat(node.output()) && kernels.max_integer_gemm_depth > 0) {
    packed_format = filter.values.type() == TENON_UINT8 ? PackedFormat::kS16x2 : kernels.int8_format;
  } else if (!IsFloat(node.output())) {
    plan.dequantized_input = GetElementFormat(GetLayerInput(node));
    plan.dequantized_input->scale = GetLayerScaleRatio(node);
  }

  const Window window = GetWindow(node);
  const int64_t depth = filter.values.dim(3), column_phase_count = GetPhaseCount(window.width);
  std::optional<FloatValues> dequantized_values;
  for (int64_t phase = 0; phase < GetPhaseCount(window.height) * column_phase_count; ++phase) {
    const int64_t row_phase = phase / column_phase_count, column_phase = phase % column_phase_count;
    const int64_t row_taps = GetPhaseTapCount(window.height, row_phase),
                  column_taps = GetPhaseTapCount(window.width, column_phase);
    const int64_t row_size = RoundUp(column_taps * depth, GetValuesPerStep(packed_format));
    std::vector<int64_t> terms(row_taps * row_size, -1);
    for (int64_t row = 0; row < row_taps; ++row) {
      for (int64_t column = 0; column < column_taps; ++column) {
        const int64_t y = row_phase + (row_taps - 1 - row) * window.height.stride;
        const int64_t x = column_phase + (column_taps - 1 - column) * window.width.stride;
        const auto first = terms.begin() + row * row_size + column * depth;
        std::iota(first, first + depth, (y * window.width.filter_size + x) * depth);
      }
    }
    const auto visit_rows = [&](const PackedMatrix& matrix, const auto& use) {
      if (!dequantized_values) dequantized_values.emplace(matrix.is_integer() ? Tensor() : filter.values);
      // Pixels beyond the input's edges are multiplied as zeros.
      if (phase == 0 && dequantized_values->data() &&
          !AreAllFinite(std::span(dequantized_values->data(), filter.values.count()))) {
        DeclineNonFiniteConstants(node);
      }
      use(ReadFilterRows(filter, dequantized_values->data(), matrix, [&](int64_t i) { return terms[i]; }).data());
    };
    plan.phases.push_back(
        PackRows(builder, node, filter,
                 {.packed_format = packed_format, .depth = std::ssize(terms), .columns = filter.channels()}, visit_rows,
                 {phase, window.height.stride, window.width.stride}));
  }
  ReleaseConstantPages(filter.values);
  return plan;
}

DepthwiseFilter PackDepthwise(Builder& builder, Node node, const Filter& filter) {
  const Kernels& kernels = *builder.kernels();
  const auto [rows, columns] = GetWindow(node);
  const int64_t input_channels = node.input(0).dim(3);
  DepthwiseFilter packed = {.height = rows.filter_size,
                            .width = columns.filter_size,
                            .channels = filter.channels(),
                            .row_stride = rows.stride,
                            .column_stride = columns.stride,
                            .row_dilation = rows.dilation,
                            .column_dilation = columns.dilation,
                            .multiplier = input_channels > 0 ? filter.channels() / input_channels : 0};
  if (packed.SupportsQuads() && node.input(0).type() == TENON_INT8 && kernels.int8_format == PackedFormat::kU8S8x4 &&
      kernels.max_integer_gemm_depth > 0) {
    PackDepthwiseQuads(builder, node, filter, packed);
    return packed;
  }
  const int64_t count = filter.values.count();
  packed.values = builder.weights().GetOrCreate<float>(
      {node, "depthwise"}, count, [&, ratio = GetLayerScaleRatio(node)](float* scaled) {
        const FloatValues dequantized_values(filter.values);
        std::transform(dequantized_values.data(), dequantized_values.data() + count, scaled,
                       [&](float value) { return value * ratio; });
        ReleaseConstantPages(filter.values);
      });
  return packed;
}

void PackWinograd(Builder& builder, Node node, const Filter& filter, const NormalizedGemm* gemm, WinogradPlan& plan) {
  FilterRows rows = MakeFloatRows(filter);
  plan.normalized = PackDepthScales(builder, node, filter, gemm, plan.depth, [&] { return rows.ReadFloats(); });
  const int64_t value_bytes = plan.normalized.gemm ? gemm->value_bytes : 0;
  plan.weights = builder.weights().GetOrCreate<std::byte>(
      {node, "winograd", plan.side, value_bytes}, plan.GetGroupOffset(plan.layer.channels),
      [&](std::byte* weights) { TransformForWinograd(builder, node, filter, plan, rows.ReadFloats(), weights); });
}

}  // namespace tenon::xnnpack
