#include "core/api/python/borrowed_buffer.h"

#include <algorithm>
#include <cstdint>

#include "core/api/python/arrays.h"
#include "core/base/errors.h"
#include "core/base/memory.h"

namespace tenon::python {
namespace {

// While it exists, its object can be neither freed nor resized.
class ExportedMemory {
 public:
  // Clears the Python error if `object` has no writable, contiguous memory.
  explicit ExportedMemory(nb::handle object) {
    if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_WRITABLE) == 0) return;
    view_ = {};
    PyErr_Clear();
  }
  ExportedMemory(const ExportedMemory&) = delete;
  ~ExportedMemory() {
    CallWithGil([&] { PyBuffer_Release(&view_); });
  }

  bool is_valid() const { return view_.obj != nullptr; }
  void* data() const { return view_.buf; }
  size_t size() const { return static_cast<size_t>(view_.len); }
  uintptr_t end_address() const { return reinterpret_cast<uintptr_t>(view_.buf) + size(); }

 private:
  Py_buffer view_{};
};

#ifdef __SANITIZE_ADDRESS__
constexpr size_t kReadableGranularity = 1;
#else
constexpr size_t kReadableGranularity = 4096;  // The smallest page size.
#endif

// The readable bytes after `memory`: the rest of its page, or of the array that `value` is a view of.
size_t GetReadablePadding(nb::handle value, const ExportedMemory& memory) {
  const uintptr_t end = memory.end_address();
  const size_t page_remainder = AlignUp(end, kReadableGranularity) - end;
  if (page_remainder >= kHostPadding) return kHostPadding;
  const ExportedMemory base(nb::getattr(value, "base", nb::none()));
  const bool is_within_base = base.end_address() >= end && base.end_address() - base.size() < end;
  return std::min(kHostPadding, is_within_base ? base.end_address() - end : page_remainder);
}

void CheckElementType(nb::handle value, DataType type, nb::handle name) {
  constexpr int kNumpyUInt8 = 2;  // NPY_UINT8.
  const nb::object actual = nb::getattr(value, "dtype", nb::none());
  if (actual.is_none() || nb::cast<int>(actual.attr("num")) == kNumpyUInt8) return;
  if (BitsOf(type) >= 8 && actual.equal(GetNumpyType(type))) return;
  Raise(MakeInvalidInputError("the buffer for {} is {}; expected {}, or its bytes as uint8", nb::repr(name).c_str(),
                              nb::str(actual).c_str(), NameOf(type)));
}

}  // namespace

Buffer BorrowBuffer(nb::handle value, DataType type, nb::handle name) {
  if (value.is_none()) return {};
  const auto memory = std::make_shared<ExportedMemory>(value);
  if (!memory->is_valid()) {
    Raise(MakeInvalidInputError("the buffer for {} must be a writable, C-contiguous array", nb::repr(name).c_str()));
  }
  CheckElementType(value, type, name);
  return {
      .data = memory->data(), .bytes = memory->size(), .padding = GetReadablePadding(value, *memory), .owner = memory};
}

}  // namespace tenon::python
