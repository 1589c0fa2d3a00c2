// A dense tensor in host memory, borrowed.
#pragma once

#include <cstddef>
#include <span>
#include <type_traits>

#include "core/shape/shape.h"
#include "tenon/data_type.h"

namespace tenon {

template <class Byte>
struct BasicTensorView {
  DataType type = DataType::kFloat32;
  ExtentsView shape;
  Byte* data = nullptr;
  const Quantization* quantization = nullptr;

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t count() const { return ElementCount(shape); }
  size_t bytes() const { return BytesOf(type, count()); }

  template <class T>
  auto As() const {
    using Element = std::conditional_t<std::is_const_v<Byte>, const T, T>;
    return std::span<Element>(reinterpret_cast<Element*>(data), count());
  }

  operator BasicTensorView<const std::byte>() const
    requires(!std::is_const_v<Byte>)
  {
    return {type, shape, data, quantization};
  }
};

using TensorView = BasicTensorView<const std::byte>;
using MutableTensorView = BasicTensorView<std::byte>;

// Element `index` of a tensor of any integer type, packed ones included, or of bool.
int64_t GetIntegerAt(const TensorView& tensor, int64_t index);

}  // namespace tenon
