// An operator that the app provides.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/data_type.h"
#include "tenon/result.h"

namespace tenon {

struct CustomOperator {
  template <class Byte>
  struct Operand {
    DataType type;
    std::span<const int64_t> shape;
    std::span<Byte> data;              // Dense. In `infer`, empty unless it is a constant.
    const Quantization* quantization;  // May be null.
  };
  using Input = Operand<const std::byte>;
  using Output = Operand<std::byte>;
  using Shapes = std::vector<std::vector<int64_t>>;

  // The custom code in the model. It overrides any built-in operator of that name.
  std::string name;
  // The output shapes for these input shapes. `options` are the node's custom options, as stored.
  std::function<Result<Shapes>(std::span<const Input> inputs, std::string_view options)> infer;
  // Sessions call it from their own threads, perhaps at the same time. May be empty if a plugin runs the operator.
  std::function<Status(std::span<const Input> inputs, std::span<const Output> outputs, std::string_view options)> run;
};

}  // namespace tenon
