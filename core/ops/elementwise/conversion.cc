// Type conversion. CAST preserves stored values, QUANTIZE and DEQUANTIZE dequantized values, and BITCAST bytes.
#include <algorithm>
#include <array>
#include <complex>

#include "core/base/text.h"
#include "core/ops/elementwise/unary_op.h"
#include "core/ops/quantization.h"
#include "core/ops/support/scalar_math.h"
#include "core/ops/support/type_list.h"

namespace tenon::ops {
namespace {

constexpr int64_t kChunk = 1024;  // Whole bytes of every packed type.

// Calls `body(first, floats)` for each chunk of the output, where `floats` is scratch of the chunk's length.
template <class Body>
void ForEachChunk(KernelContext& op, const Body& body) {
  const int64_t count = op.output().count();
  op.threads().ForRanges((count + kChunk - 1) / kChunk, kChunk, [&](int64_t begin, int64_t end) {
    std::array<float, kChunk> floats;
    for (int64_t first = begin * kChunk; first < std::min(count, end * kChunk); first += kChunk) {
      body(first, std::span(floats).first(std::min(kChunk, count - first)));
    }
  });
}

Status EvaluateRequantize(KernelContext& op) {
  const TensorView& input = op.input(0);
  const MutableTensorView& output = op.output();
  const bool reads_integers = !(kF32 | kHalves).Contains(TypeSet::Unquantized(input.type));
  ForEachChunk(op, [&](int64_t first, std::span<float> floats) {
    if (reads_integers && output.type == DataType::kInt32)
      return RequantizeToInt32(input, output, first, std::ssize(floats));
    if (output.type == DataType::kFloat32)
      return ToFloat(input, first, output.As<float>().subspan(first, floats.size()));
    if (input.type == DataType::kFloat32)
      return FromFloat(input.As<float>().subspan(first, floats.size()), output, first);
    ToFloat(input, first, floats);
    FromFloat(floats, output, first);
  });
  return {};
}

// Types do not tell whether an int32 tensor is quantized.
Status InferRequantize(ShapeContext& op) {
  for (const Tensor* tensor : {&op.input_tensor(0), &op.output_tensor(0)}) {
    if (tensor->type == DataType::kInt32 && !tensor->quantization)
      return MakeInvalidModelError("int32 operand {} has no scale; expected quantization parameters",
                                   QuoteName(tensor->name));
  }
  return InferSameShape(op);
}

using Castable = AllNumbers::With<Boolean, std::complex<float>, std::complex<double>>;

template <class T>
concept Complex = requires(T z) { z.imag(); };

template <class To, class From>
To CastValue(From x) {
  if constexpr (std::same_as<From, Boolean>) {
    return CastValue<To>(scalar::Comparable(x));
  } else if constexpr (Complex<From> && !Complex<To>) {
    return CastValue<To>(x.real());
  } else if constexpr (Complex<To> && !Complex<From>) {
    return To(static_cast<typename To::value_type>(x));
  } else if constexpr (std::same_as<To, Boolean>) {
    return static_cast<Boolean>(x != 0);
  } else if constexpr (std::integral<To> && std::floating_point<From>) {
    return scalar::Truncate<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

using CastKernel = void (*)(const void* from, void* to, size_t count);

template <class To, class From>
void CastValues(const void* from, void* to, size_t count) {
  const auto* values = static_cast<const From*>(from);
  for (size_t i = 0; i < count; ++i) static_cast<To*>(to)[i] = CastValue<To>(values[i]);
}

Result<CastKernel> FindCastKernel(DataType from, DataType to) {
  CastKernel kernel = nullptr;
  TENON_TRY(Castable::Dispatch(from, [&]<class From>() {
    return Castable::Dispatch(to, [&]<class To>() {
      kernel = CastValues<To, From>;
      return Status();
    });
  }));
  return kernel;
}

// Types that C++ lacks, the 16-bit floats and the packed integers, are converted through float32.
Status EvaluateCast(KernelContext& op) {
  const TensorView input = {op.input(0).type, op.input(0).shape, op.input(0).data};
  const MutableTensorView output = {op.output().type, op.output().shape, op.output().data};
  const bool reads_floats = !Castable::kUnquantized.Contains(TypeSet::Unquantized(input.type));
  const bool writes_floats = !Castable::kUnquantized.Contains(TypeSet::Unquantized(output.type));
  TENON_ASSIGN(const CastKernel cast, FindCastKernel(reads_floats ? DataType::kFloat32 : input.type,
                                                     writes_floats ? DataType::kFloat32 : output.type));
  ForEachChunk(op, [&](int64_t first, std::span<float> floats) {
    const void* from = input.data + BytesOf(input.type, first);
    void* to = output.data + BytesOf(output.type, first);
    if (reads_floats) ToFloat(input, first, floats);
    cast(reads_floats ? floats.data() : from, writes_floats ? floats.data() : to, floats.size());
    if (!writes_floats) return;
    if (BitsOf(output.type) < 8) std::ranges::transform(floats, floats.begin(), [](float x) { return std::trunc(x); });
    FromFloat(floats, output, first);
  });
  return {};
}

Dim TrackCast(const Dim& x) { return x; }

// A cast to a narrower type appends an axis for the parts of each element; a cast to a wider type removes it.
Status InferBitcast(ShapeContext& op) {
  const int from = BitsOf(op.input_tensor(0).type);
  const int to = BitsOf(op.output_tensor(0).type);
  Shape shape = op.shape(0);
  if (to < from) shape.push_back(from / to);
  if (to > from) {
    TENON_TRY(op.RequireRankAtLeast(0, 1));
    TENON_TRY(op.RequireDim(0, op.rank(0) - 1, to / from, "to form one element of the output type"));
    shape.pop_back();
  }
  op.SetOutput(0, shape);
  return {};
}

Status EvaluateBitcast(KernelContext& op) {
  std::copy_n(op.input(0).data, op.output().bytes(), op.output().data);
  return {};
}

OpDef MakeConversionOp(const char* name, TypeSet from, TypeSet to, Status (*infer)(ShapeContext&),
                       Status (*evaluate)(KernelContext&)) {
  return {.name = name,
          .types = from,
          .inputs = {Data("input")},
          .outputs = {Typed("output", to)},
          .operand_conversion = OperandConversion::kNone,
          .infer = infer,
          .evaluate = evaluate};
}

}  // namespace

void DefineConversion(OpTable& table) {
  constexpr TypeSet kEveryType = kAnyType | kPackedIntegers | kPackedQuantized;
  constexpr TypeSet kScaled = kQuantized | kPackedQuantized | kI32;
  table.Add(MakeConversionOp("CAST", kEveryType, kEveryType, InferUnary<TrackCast>, EvaluateCast));
  table.Add(MakeConversionOp("BITCAST", kAnyType, kAnyType, InferBitcast, EvaluateBitcast));
  table.Add(MakeConversionOp("QUANTIZE", kRealTypes | kScaled, kScaled, InferRequantize, EvaluateRequantize));
  table.Add(MakeConversionOp("DEQUANTIZE", kRealTypes | kScaled, kF32 | kHalves, InferRequantize, EvaluateRequantize));
}

}  // namespace tenon::ops
