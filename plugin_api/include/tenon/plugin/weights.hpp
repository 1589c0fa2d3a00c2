// Packed weights in host memory, which the host shares among a model's programs and keeps in its compile cache:
//
//   const float* panels = weights_.GetOrCreate<float>({node, "panels", width}, count, [&](float* to) { ... });
#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "tenon/plugin.hpp"

#pragma GCC visibility push(hidden)

namespace tenon::plugin {

// Identifies a block that is computed from a node's constants, and from its operands' types and quantization. `name`
// and `parameters` must cover all else that the block depends on, such as attributes and a layout chosen by shape.
class WeightKey {
 public:
  template <class... Parameters>
  WeightKey(Node node, std::string_view name, const Parameters&... parameters) : layout_(name) {
    static_assert((std::has_unique_object_representations_v<Parameters> && ...), "padding bytes would enter the key");
    layout_ += '\0';
    (layout_.append(reinterpret_cast<const char*>(&parameters), sizeof parameters), ...);
    for (size_t i = 0; i < node.inputs().size(); ++i)
      tensors_.push_back(node.input(i) ? &node.input(i).raw() : nullptr);
    for (size_t i = 0; i < node.outputs().size(); ++i) tensors_.push_back(&node.output(i).raw());
  }

  // For a layout that a library chooses by the machine, which the compile cache therefore must not keep.
  WeightKey& SetProcessLocal() {
    flags_ |= TENON_WEIGHTS_PROCESS_LOCAL;
    return *this;
  }

  TenonWeightKey raw() const {
    return {sizeof(TenonWeightKey), tensors_.data(), tensors_.size(), layout_.data(), layout_.size(), flags_};
  }

 private:
  std::vector<const TenonTensor*> tensors_;
  std::string layout_;
  uint64_t flags_ = 0;
};

// A member of a program. Blocks are aligned to 64, have 64 readable bytes after them, and live as long as this object.
// They are shared if they are requested during `compile`, on its thread, and the host has ABI 1.1.
class PackedWeights {
 public:
  // Calls `fill(T*)` on `count` zeroed values, unless the block exists.
  template <class T, class Fill>
  const T* GetOrCreate(const WeightKey& key, size_t count, const Fill& fill) {
    const std::span<const std::byte> found = Find(key);
    if (found.data() && found.size() == count * sizeof(T)) return reinterpret_cast<const T*>(found.data());
    T* const created = static_cast<T*>(Create(key, count * sizeof(T)));
    fill(created);
    return created;
  }

  // The two halves of GetOrCreate. Find's result has null data on a miss.
  static std::span<const std::byte> Find(const WeightKey& key) {
    const TenonWeightKey raw = key.raw();
    size_t bytes = 0;
    const void* const block = HostSharesWeights() ? host->find_weights(&raw, &bytes) : nullptr;
    return {static_cast<const std::byte*>(block), bytes};
  }
  void* Create(const WeightKey& key, size_t bytes) {
    const TenonWeightKey raw = key.raw();
    void* const block = HostSharesWeights() ? host->create_weights(&raw, bytes) : nullptr;
    if (block) return block;
    void* const unshared = unshared_blocks_.emplace_back(host->allocate(bytes), host->release).get();
    if (!unshared) throw std::bad_alloc();
    return std::memset(unshared, 0, bytes);
  }

 private:
  static bool HostSharesWeights() { return host->struct_size > offsetof(TenonHost, create_weights); }

  std::vector<std::unique_ptr<void, void (*)(void*)>> unshared_blocks_;
};

}  // namespace tenon::plugin

#pragma GCC visibility pop
