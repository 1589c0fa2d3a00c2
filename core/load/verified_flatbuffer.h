// A verified FlatBuffer, with the lookups that its verifier does not check.
#pragma once

#include <string>
#include <vector>

#include "core/base/errors.h"
#include "core/base/memory.h"
#include "core/base/memory_budget.h"
#include "core/load/external_weights.h"
#include "schema/model_generated.h"

namespace tenon {

struct VerifiedFlatBuffer {
  static Result<VerifiedFlatBuffer> Verify(SharedBytes bytes);

  // Returns the data of buffer `index`, or a null SharedBytes if the buffer is empty.
  Result<SharedBytes> GetBuffer(uint32_t index) const;
  // Inline bytes if there are any, or else the range of the file, if `offset` is above 1.
  Result<SharedBytes> ReadInlineOrRange(const flatbuffers::Vector<uint8_t>* data, uint64_t offset, uint64_t size) const;

  SharedBytes bytes;
  const schema::Model* model;
  bool is_circle;
  // Older converters leave Tensor.has_rank false everywhere, so it counts only in a file that sets it somewhere.
  bool sets_has_rank;
  ExternalWeights external_weights;  // Empty until the loader maps them.
};

// Any vector or string may be absent, which means empty.
template <class T>
uint32_t GetLength(const flatbuffers::Vector<T>* list) {
  return list ? list->size() : 0;
}

// Tables may share a list or a string, so a small file can cause any number of copies. The functions below return empty
// values once the loader's memory budget is exhausted, and the load then fails.
//
// Uses memcpy, because the verifier accepts misaligned 8-byte elements.
//
// Copies bytes, since the verifier lets 8-byte elements be misaligned.
template <class To, class From>
std::vector<To> ReadList(const flatbuffers::Vector<From>* list) {
  std::vector<To> values(MemoryBudget::ChargeBytes(GetLength(list) * sizeof(To)) ? GetLength(list) : 0);
  for (size_t i = 0; i < values.size(); ++i) {
    From value;
    std::memcpy(&value, list->Data() + i * sizeof value, sizeof value);
    values[i] = static_cast<To>(value);
  }
  return values;
}

template <class T>
std::vector<const T*> ReadTables(const flatbuffers::Vector<flatbuffers::Offset<T>>* list) {
  if (!list || !MemoryBudget::ChargeBytes(list->size() * sizeof(T*))) return {};
  return {list->begin(), list->end()};
}

inline std::string ReadText(std::string_view text) {
  return std::string(MemoryBudget::ChargeBytes(text.size()) ? text : "");
}
inline std::string ReadText(const flatbuffers::String* text) { return text ? ReadText(text->string_view()) : ""; }

}  // namespace tenon
