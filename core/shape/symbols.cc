#include "core/shape/symbols.h"

namespace tenon {

Dim Symbols::GetOrCreate(const std::string& name, const std::string& origin, Interval range) {
  origins_.try_emplace(name, origin);
  return Dim::Symbol(name, range);
}

Dim Symbols::CreateFresh(const std::string& origin, Interval range) {
  return GetOrCreate("?" + std::to_string(++fresh_count_), origin, range);
}

Dim Symbols::Abbreviate(const Dim& dim, size_t max_length, const std::string& origin) {
  if (dim.is_constant()) return dim;
  std::string text = dim.ToString();
  if (text.size() <= max_length) return dim;
  const auto [entry, is_new] = abbreviations_.try_emplace(std::move(text));
  if (is_new) entry->second = CreateFresh(origin, dim.range());
  return entry->second;
}

}  // namespace tenon
