// A node's options, by name. The names are the fields of the options tables in schema/model.fbs.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tenon {

struct Attribute {
  // Booleans are integers. Enumerator names and raw bytes are strings.
  using Value = std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>>;

  std::string name;
  Value value;

  bool operator==(const Attribute&) const = default;
};

// Files often omit options, so each getter takes a default value.
class Attributes {
 public:
  Attributes() = default;
  Attributes(std::initializer_list<Attribute> entries) : entries_(entries) {}

  void Set(std::string_view name, Attribute::Value value);
  bool Has(std::string_view name) const { return Find(name) != nullptr; }

  int64_t Int(std::string_view name, int64_t default_value = 0) const;
  bool Bool(std::string_view name, bool default_value = false) const { return Int(name, default_value ? 1 : 0) != 0; }
  float Float(std::string_view name, float default_value = 0) const;
  std::string_view Text(std::string_view name, std::string_view default_value = {}) const;
  std::span<const int64_t> Ints(std::string_view name) const;
  std::span<const double> Floats(std::string_view name) const;

  const std::vector<Attribute>& entries() const { return entries_; }
  bool operator==(const Attributes&) const = default;

 private:
  const Attribute::Value* Find(std::string_view name) const;

  std::vector<Attribute> entries_;
};

}  // namespace tenon
