// An editable tree representation of a model file, read and written by schema reflection.
#pragma once

#include <flatbuffers/reflection.h>

#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace tenon::fuzz {

struct Table;

// A scalar, a string and a list of numbers are all `bytes`; a table, a union's member and a list of tables, `tables`.
struct Field {
  std::string_view name() const { return definition->name()->c_str(); }
  // The type of the field, or of its elements.
  reflection::BaseType element() const;
  bool is_list() const;
  bool holds_tables() const { return element() == reflection::Obj || element() == reflection::Union; }

  std::vector<int64_t> Integers() const;  // Floats appear as their bits.
  void SetIntegers(const std::vector<int64_t>& values);
  int64_t Integer() const { return bytes.empty() ? definition->default_integer() : Integers()[0]; }

  const reflection::Field* definition;
  std::vector<uint8_t> bytes;
  std::vector<Table> tables;
};

struct Table {
  // Every field is initially absent.
  explicit Table(const reflection::Object& type);
  explicit Table(const char* type_name);

  Field& operator[](std::string_view name);

  std::vector<Field> fields;  // By id, so a union follows the number of its member.
};

const reflection::Schema& Schema();
// Null if the schema has no such member.
const reflection::Object* FindUnionMemberType(const Field& union_field, int64_t member);

struct ModelTree {
  // Returns nullopt if the bytes are not a valid FlatBuffer.
  static std::optional<ModelTree> Read(std::span<const uint8_t> file);
  std::vector<uint8_t> Write() const;

  Table root;
  bool is_circle = false;
};

}  // namespace tenon::fuzz
