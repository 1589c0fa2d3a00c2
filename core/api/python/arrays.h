// Tensors as NumPy arrays, and NumPy or DLPack arrays as tensors.
#pragma once

#include <boost/container/small_vector.hpp>

#include "core/api/python/bindings.h"

namespace tenon::python {

// Must be called before any other function here.
void ImportNumpy();

// A dense array in host memory, borrowed from Python. It is a copy only if the value was not such an array.
class BorrowedArray {
 public:
  // Raises if `value` is not of this type. `name` is for the message.
  BorrowedArray(nb::handle value, DataType type, nb::handle name);

  std::span<const int64_t> shape() const { return {shape_.data(), shape_.size()}; }
  std::span<const std::byte> bytes() const { return bytes_; }
  // The owner of the memory if the array is, or is a view of, a result of MakeOutputArray. Else null.
  std::shared_ptr<void> FindOutputOwner() const;
  // Replaces the borrowed array with a private copy.
  void Detach();
  // Raises unless the array has `shape`.
  void CheckShape(std::span<const int64_t> shape, nb::handle name) const;
  // Raises unless the shapes agree. The source and `bytes` may overlap.
  void CopyTo(std::span<const int64_t> shape, std::span<std::byte> bytes, nb::handle name) const;

 private:
  nb::object array_;
  std::span<const std::byte> bytes_;
  boost::container::small_vector<int64_t, kMaxRank> shape_;
};

// Shares the tensor's memory and keeps it alive. Types narrower than a byte are unpacked into a copy.
nb::object MakeArrayView(const TensorData& tensor);
// As MakeArrayView, for a result of TakeOutput or CopyOutput.
nb::object MakeOutputArray(const TensorData& tensor);
nb::object CopyToArray(DataType type, std::span<const int64_t> shape, std::span<const std::byte> bytes);

nb::object GetNumpyType(DataType type);
nb::tuple ToTuple(std::span<const int64_t> extents);

}  // namespace tenon::python
