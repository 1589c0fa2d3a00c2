// NumPy's own C interface makes and reads an array in a tenth of the time that DLPack or the buffer protocol take.
#include "core/api/python/arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_25_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "core/base/copy.h"
#include "core/base/errors.h"

namespace tenon::python {
namespace {

static_assert(std::is_same_v<npy_intp, int64_t>);

// Absent for the types that NumPy lacks, which tenon._arrays converts.
std::optional<int> GetNumpyTypeNumber(DataType type) {
  using enum DataType;
  switch (type) {
    case kFloat16: return NPY_FLOAT16;
    case kFloat32: return NPY_FLOAT32;
    case kFloat64: return NPY_FLOAT64;
    case kInt8: return NPY_INT8;
    case kInt16: return NPY_INT16;
    case kInt32: return NPY_INT32;
    case kInt64: return NPY_INT64;
    case kUInt8: return NPY_UINT8;
    case kUInt16: return NPY_UINT16;
    case kUInt32: return NPY_UINT32;
    case kUInt64: return NPY_UINT64;
    case kComplex64: return NPY_COMPLEX64;
    case kComplex128: return NPY_COMPLEX128;
    case kBool: return NPY_BOOL;
    default: return std::nullopt;
  }
}

template <class... Args>
nb::object CallHelper(const char* name, const Args&... arguments) {
  return CallPython(nb::getattr(nb::module_::import_("tenon._arrays"), name), nb::cast(arguments)...);
}

PyArrayObject* AsArray(nb::handle object) { return reinterpret_cast<PyArrayObject*>(object.ptr()); }

bool IsDenseArray(nb::handle value, DataType type) {
  return PyArray_Check(value.ptr()) && PyArray_TYPE(AsArray(value)) == GetNumpyTypeNumber(type) &&
         PyArray_ISCARRAY_RO(AsArray(value));
}

// With no owner, the array is a copy.
nb::object MakeArray(DataType type, std::span<const int64_t> shape, std::span<const std::byte> bytes,
                     nb::handle owner) {
  const std::optional<int> number = GetNumpyTypeNumber(type);
  if (!number) {
    const int64_t size = std::ssize(bytes);
    return CallHelper("unpack", MakeArray(DataType::kUInt8, {&size, 1}, bytes, owner), ToText(NameOf(type)),
                      ToTuple(shape));
  }
  const int rank = static_cast<int>(shape.size());
  void* const shared = const_cast<std::byte*>(bytes.data());
  nb::object array = nb::steal(owner ? PyArray_SimpleNewFromData(rank, shape.data(), *number, shared)
                                     : PyArray_SimpleNew(rank, shape.data(), *number));
  if (!array || (owner && PyArray_SetBaseObject(AsArray(array), owner.inc_ref().ptr()) != 0)) throw nb::python_error();
  if (!owner) CopyAll(bytes, static_cast<std::byte*>(PyArray_DATA(AsArray(array))));
  return array;
}

constexpr const char* kViewCapsuleName = "tenon.view";
constexpr const char* kOutputCapsuleName = "tenon.output";

nb::object MakeOwningArray(const TensorData& tensor, const char* capsule_name) {
  if (tensor.owner == nullptr || tensor.bytes.empty()) return CopyToArray(tensor.type, tensor.shape, tensor.bytes);
  const nb::capsule owner(new std::shared_ptr<void>(tensor.owner), capsule_name,
                          [](void* shared) noexcept { delete static_cast<std::shared_ptr<void>*>(shared); });
  return MakeArray(tensor.type, tensor.shape, tensor.bytes, owner);
}

}  // namespace

void ImportNumpy() {
  if (PyArray_ImportNumPyAPI() != 0) throw nb::python_error();
}

BorrowedArray::BorrowedArray(nb::handle value, DataType type, nb::handle name) {
  if (IsDenseArray(value, type)) {
    array_ = nb::borrow(value);
    shape_.assign(PyArray_DIMS(AsArray(value)), PyArray_DIMS(AsArray(value)) + PyArray_NDIM(AsArray(value)));
  } else {
    const nb::object bytes_and_shape = CallHelper("pack", value, ToText(NameOf(type)), name);
    array_ = bytes_and_shape[0];
    for (const nb::handle extent : nb::object(bytes_and_shape[1])) shape_.push_back(nb::cast<int64_t>(extent));
  }
  bytes_ = {static_cast<const std::byte*>(PyArray_DATA(AsArray(array_))),
            static_cast<size_t>(PyArray_NBYTES(AsArray(array_)))};
}

std::shared_ptr<void> BorrowedArray::FindOutputOwner() const {
  PyObject* base = array_.ptr();
  while (base != nullptr && PyArray_Check(base)) base = PyArray_BASE(AsArray(base));
  if (PyCapsule_IsValid(base, kOutputCapsuleName) == 0) return nullptr;
  return *static_cast<std::shared_ptr<void>*>(PyCapsule_GetPointer(base, kOutputCapsuleName));
}

void BorrowedArray::CheckShape(std::span<const int64_t> shape, nb::handle name) const {
  if (!std::ranges::equal(shape, shape_)) {
    Raise(MakeInvalidInputError("{} has shape {}; expected {}", nb::repr(name).c_str(),
                                nb::repr(ToTuple(this->shape())).c_str(), nb::repr(ToTuple(shape)).c_str()));
  }
}

void BorrowedArray::CopyTo(std::span<const int64_t> shape, std::span<std::byte> bytes, nb::handle name) const {
  CheckShape(shape, name);
  if (!bytes_.empty()) std::memmove(bytes.data(), bytes_.data(), bytes_.size());
}

void BorrowedArray::Detach() {
  const int64_t size = std::ssize(bytes_);
  array_ = CopyToArray(DataType::kUInt8, {&size, 1}, bytes_);
  bytes_ = {static_cast<const std::byte*>(PyArray_DATA(AsArray(array_))), bytes_.size()};
}

nb::object MakeArrayView(const TensorData& tensor) { return MakeOwningArray(tensor, kViewCapsuleName); }

nb::object MakeOutputArray(const TensorData& tensor) { return MakeOwningArray(tensor, kOutputCapsuleName); }

nb::object CopyToArray(DataType type, std::span<const int64_t> shape, std::span<const std::byte> bytes) {
  return MakeArray(type, shape, bytes, {});
}

nb::object GetNumpyType(DataType type) { return CallHelper("get_numpy_type", ToText(NameOf(type))); }

nb::tuple ToTuple(std::span<const int64_t> extents) {
  nb::list list;
  for (const int64_t extent : extents) list.append(extent);
  return nb::tuple(list);
}

}  // namespace tenon::python
