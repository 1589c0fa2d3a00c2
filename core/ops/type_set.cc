#include "core/ops/type_set.h"

#include <vector>

#include "core/base/text.h"

namespace tenon {

TypeSet TypeSet::FromTensor(const Tensor& tensor) {
  // Converters leave scales on tensors of every type. Wider integers count as quantized only as a bias.
  const TypeSet quantized = Quantized(tensor.type);
  return tensor.quantization && (kQuantized | kPackedQuantized).Contains(quantized) ? quantized
                                                                                    : Unquantized(tensor.type);
}

std::string TypeSet::ToString() const {
  std::vector<std::string> names;
  for (int bit = 0; bit < 2 * kDataTypeCount; ++bit) {
    if ((bits_ >> bit & 1) == 0) continue;
    names.push_back((bit < kDataTypeCount ? "" : "quantized ") +
                    std::string(NameOf(static_cast<DataType>(bit % kDataTypeCount))));
  }
  return Join(names);
}

}  // namespace tenon
