// Copies of a call's arguments in guarded pages, which are unmapped when the plugin may no longer use them.
#pragma once

#include <cstring>
#include <list>
#include <map>
#include <vector>

#include "tenon/plugin.h"
#include "tools/conform/harness/guarded_pages.h"

namespace tenon::conform {

// kNewerVersion simulates a host of a later minor version (larger structs), with long tensor names that contain special
// characters.
enum class HostMode : bool { kDefault, kNewerVersion };

// Read-only copies of constants, each aligned to its element only, and with no more padding than the ABI promises.
class GuardedConstants {
 public:
  const void* GetOrCreateCopy(const TenonTensor& constant);

 private:
  std::list<GuardedPages> pages_;
  std::map<const void*, const void*> copies_;
};

class GuardedArguments {
 public:
  GuardedArguments(const char* label, HostMode host_mode) : label_(label), host_mode_(host_mode) {}

  // For a struct whose first field is `struct_size`.
  template <class T>
  T* CopyStruct(const T& value) {
    const size_t size = sizeof value + (host_mode_ == HostMode::kNewerVersion ? kLaterFieldBytes : 0);
    auto* copy = static_cast<T*>(CopyBytes(&value, sizeof value, size - sizeof value));
    copy->struct_size = size;
    return copy;
  }
  template <class T>
  T* CopyArray(const T* values, size_t count) {
    return static_cast<T*>(CopyBytes(values, count * sizeof(T), 0));  // NOLINT(bugprone-sizeof-expression)
  }
  // An array of the pointers that `copy_element(index)` returns. Allocates in reverse order, because the ABI does not
  // guarantee contiguous elements.
  template <class CopyElement>
  auto CopyList(size_t count, const CopyElement& copy_element) {
    std::vector<decltype(copy_element(0))> pointers(count);
    for (size_t i = count; i-- > 0;) pointers[i] = copy_element(i);
    return CopyArray(pointers.data(), count);
  }
  const char* CopyText(const char* text) { return CopyArray(text, std::strlen(text) + 1); }
  const TenonGraph* CopyGraph(const TenonGraph& graph, GuardedConstants& constants);

  // Makes all copies read-only.
  void MakeReadOnly() const;

 private:
  static constexpr size_t kLaterFieldBytes = 24;

  void* CopyBytes(const void* from, size_t count, size_t trailing);
  const TenonTensor* CopyTensor(TenonTensor tensor, GuardedConstants& constants);
  const TenonAttribute* const* CopyAttributes(const TenonAttribute* const* attributes, size_t count);
  const TenonNode* CopyNode(TenonNode node);

  const char* label_;
  HostMode host_mode_;
  std::list<GuardedPages> pages_;
  std::span<std::byte> free_;
};

}  // namespace tenon::conform
