#include "core/graph/attributes.h"

#include <algorithm>

namespace tenon {

void Attributes::Set(std::string_view name, Attribute::Value value) {
  std::erase_if(entries_, [&](const Attribute& entry) { return entry.name == name; });
  entries_.push_back({std::string(name), std::move(value)});
}

int64_t Attributes::Int(std::string_view name, int64_t default_value) const {
  const auto* value = std::get_if<int64_t>(Find(name));
  return value ? *value : default_value;
}

float Attributes::Float(std::string_view name, float default_value) const {
  const Attribute::Value* value = Find(name);
  if (const auto* floating = std::get_if<double>(value)) return static_cast<float>(*floating);
  const auto* integer = std::get_if<int64_t>(value);
  return integer ? static_cast<float>(*integer) : default_value;
}

std::string_view Attributes::Text(std::string_view name, std::string_view default_value) const {
  const auto* value = std::get_if<std::string>(Find(name));
  return value ? *value : default_value;
}

std::span<const int64_t> Attributes::Ints(std::string_view name) const {
  const auto* values = std::get_if<std::vector<int64_t>>(Find(name));
  return values ? *values : std::span<const int64_t>();
}

std::span<const double> Attributes::Floats(std::string_view name) const {
  const auto* values = std::get_if<std::vector<double>>(Find(name));
  return values ? *values : std::span<const double>();
}

const Attribute::Value* Attributes::Find(std::string_view name) const {
  const auto entry = std::ranges::find(entries_, name, &Attribute::name);
  return entry == entries_.end() ? nullptr : &entry->value;
}

}  // namespace tenon
