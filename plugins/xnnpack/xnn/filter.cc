#include "xnn/filter.h"

#include <bit>

#include "steps/constants.h"

namespace tenon::xnnpack {
namespace {

// A matrix may be stored with leading axes of 1.
Dims GetFilterDims(const Filter& filter) {
  return Dims(filter.is_matrix() ? filter.values.dims().last(2) : filter.values.dims());
}

size_t GetChannelAxis(const Filter& filter) {
  return filter.channel_axis() - (filter.values.rank() - GetFilterDims(filter).rank);
}

const float* GetChannelScales(Subgraph& subgraph, const Filter& filter) {
  const auto scales = filter.values.scales();
  if (scales.size() > 1) return scales.data();
  float* repeated = subgraph.AllocateWeights<float>(filter.channels());
  std::fill_n(repeated, filter.channels(), scales[0]);
  return repeated;
}

ValueId DefineFloats(Subgraph& subgraph, Tensor constant, const Dims& dims) {
  const float* data = constant.data<float>();
  if (!IsFloat(constant)) {
    float* expanded = subgraph.AllocateWeights<float>(constant.count());
    std::copy_n(FloatValues(constant).data(), constant.count(), expanded);
    data = expanded;
  }
  ValueId value = XNN_INVALID_VALUE_ID;
  CheckXnnStatus(xnn_define_tensor_value(subgraph.get(), xnn_datatype_fp32, dims.rank, dims.data(), data,
                                         XNN_INVALID_VALUE_ID, 0, &value),
                 "define weights");
  return value;
}

ValueId DefinePerTensor(Subgraph& subgraph, xnn_datatype type, int32_t zero_point, float scale, const Dims& dims,
                        const void* data) {
  ValueId value = XNN_INVALID_VALUE_ID;
  CheckXnnStatus(xnn_define_quantized_tensor_value(subgraph.get(), type, zero_point, scale, dims.rank, dims.data(),
                                                   data, XNN_INVALID_VALUE_ID, 0, &value),
                 "define quantized weights");
  return value;
}

ValueId DefinePerChannel(Subgraph& subgraph, xnn_datatype type, const float* scales, const Dims& dims, size_t axis,
                         const void* data) {
  ValueId value = XNN_INVALID_VALUE_ID;
  CheckXnnStatus(xnn_define_channelwise_quantized_tensor_value_v2(subgraph.get(), type, 0, scales, dims.rank, axis,
                                                                  dims.data(), data, XNN_INVALID_VALUE_ID, 0, &value),
                 "define per-channel weights");
  return value;
}

ValueId DefineInt8(Subgraph& subgraph, const Filter& filter) {
  const auto* data = filter.values.data<int8_t>();
  if (filter.values.type() == TENON_INT4) {
    const int64_t count = filter.values.count();
    auto* widened = subgraph.AllocateWeights<int8_t>(count);
    for (int64_t i = 0; i < count; ++i) widened[i] = filter.GetSignedValue(i);
    data = widened;
  }
  return DefinePerChannel(subgraph, xnn_datatype_qcint8, GetChannelScales(subgraph, filter), GetFilterDims(filter),
                          GetChannelAxis(filter), data);
}

// XNNPACK takes blocks only as nibbles offset by 8, with bfloat16 scales.
ValueId DefineBlockwise(Subgraph& subgraph, const Filter& filter) {
  const Tensor values = filter.values;
  auto* nibbles = subgraph.AllocateWeights<uint8_t>(values.count() / 2);
  std::transform(values.data<uint8_t>(), values.data<uint8_t>() + values.count() / 2, nibbles,
                 [](uint8_t pair) { return pair ^ 0x88; });
  auto* scales = subgraph.AllocateWeights<uint16_t>(values.scales().size());
  std::ranges::transform(values.scales(), scales,
                         [](float scale) { return (std::bit_cast<uint32_t>(scale) + 0x8000) >> 16; });
  const Dims dims = GetFilterDims(filter);
  ValueId value = XNN_INVALID_VALUE_ID;
  CheckXnnStatus(xnn_define_blockwise_quantized_tensor_value(subgraph.get(), xnn_datatype_qbint4, 8, scales, dims.rank,
                                                             0, values.raw().block_size, dims.data(), nibbles,
                                                             XNN_INVALID_VALUE_ID, 0, &value),
                 "define blockwise weights");
  return value;
}

ValueId DefineValues(Subgraph& subgraph, const Filter& filter, Arithmetic arithmetic) {
  const Tensor values = filter.values;
  if (arithmetic == Arithmetic::kFloat) return DefineFloats(subgraph, values, GetFilterDims(filter));
  if (arithmetic == Arithmetic::kDynamicBlockwise) return DefineBlockwise(subgraph, filter);
  if (arithmetic == Arithmetic::kDynamicInt4) {
    return DefinePerChannel(subgraph, xnn_datatype_qcint4, GetChannelScales(subgraph, filter), GetFilterDims(filter), 0,
                            values.data<void>());
  }
  if (values.type() != TENON_UINT8) return DefineInt8(subgraph, filter);
  return DefinePerTensor(subgraph, xnn_datatype_quint8, values.zero_points()[0], values.scales()[0],
                         GetFilterDims(filter), values.data<void>());
}

ValueId DefineBias(Subgraph& subgraph, const Filter& filter, Arithmetic arithmetic) {
  if (!filter.bias) return XNN_INVALID_VALUE_ID;
  const Dims dims = {filter.channels()};
  if (arithmetic != Arithmetic::kQuantized) return DefineFloats(subgraph, filter.bias, dims);
  // XNNPACK requires the bias's scales, but does not use them.
  if (filter.values.type() == TENON_UINT8) {
    return DefinePerTensor(subgraph, xnn_datatype_qint32, 0, 1, dims, filter.bias.data<void>());
  }
  return DefinePerChannel(subgraph, xnn_datatype_qcint32, GetChannelScales(subgraph, filter), dims, 0,
                          filter.bias.data<void>());
}

}  // namespace

FilterOperands DefineFilterOperands(Subgraph& subgraph, const Filter& filter, Tensor input, ValueId input_value) {
  const Arithmetic arithmetic = filter.GetArithmetic(input);
  if (arithmetic != Arithmetic::kFloat && arithmetic != Arithmetic::kQuantized) {
    input_value =
        filter.is_matrix() ? subgraph.DefineQuantized(input_value, 2, 1) : subgraph.DefineQuantized(input_value, 4, 3);
  }
  return {input_value, DefineValues(subgraph, filter, arithmetic), DefineBias(subgraph, filter, arithmetic)};
}

}  // namespace tenon::xnnpack
