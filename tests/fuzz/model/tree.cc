#include "tests/fuzz/model/tree.h"

#include <algorithm>
#include <string>

#include "schema/model_bfbs_generated.h"
#include "schema/model_generated.h"

namespace tenon::fuzz {
namespace {

using flatbuffers::GetTypeSize;
using AnyOffset = flatbuffers::Offset<void>;

Table ReadTable(const reflection::Object& type, const flatbuffers::Table& stored);

void ReadField(const flatbuffers::Table& stored, int64_t previous_value, Field& field) {
  const reflection::Field& definition = *field.definition;
  const size_t width = GetTypeSize(field.element());
  if (field.holds_tables()) {
    const reflection::Object* type = field.element() == reflection::Union
                                         ? FindUnionMemberType(field, previous_value)
                                         : Schema().objects()->Get(definition.type()->index());
    if (!type) return;
    if (!field.is_list()) return field.tables.push_back(ReadTable(*type, *flatbuffers::GetFieldT(stored, definition)));
    const auto& list = *flatbuffers::GetFieldV<flatbuffers::Offset<flatbuffers::Table>>(stored, definition);
    for (const flatbuffers::Table* each : list) field.tables.push_back(ReadTable(*type, *each));
  } else if (field.is_list()) {
    const flatbuffers::VectorOfAny& list = *flatbuffers::GetFieldAnyV(stored, definition);
    field.bytes.assign(list.Data(), list.Data() + list.size() * width);
  } else {
    field.bytes.assign(stored.GetAddressOf(definition.offset()), stored.GetAddressOf(definition.offset()) + width);
  }
}

Table ReadTable(const reflection::Object& type, const flatbuffers::Table& stored) {
  Table table(type);
  int64_t previous_value = 0;
  for (Field& field : table.fields) {
    if (stored.CheckField(field.definition->offset())) ReadField(stored, previous_value, field);
    if (field.element() == reflection::UType) previous_value = field.Integer();
  }
  return table;
}

AnyOffset WriteTable(const Table& table, flatbuffers::FlatBufferBuilder& builder);

// Returns null for a scalar, which is stored inline, and for an absent field.
AnyOffset WriteOutOfLineField(const Field& field, flatbuffers::FlatBufferBuilder& builder) {
  std::vector<AnyOffset> tables(field.tables.size());
  std::ranges::transform(field.tables, tables.begin(), [&](const Table& each) { return WriteTable(each, builder); });
  if (!tables.empty()) return field.is_list() ? builder.CreateVector(tables).Union() : tables[0];
  if (!field.is_list() || field.bytes.empty()) return {};
  if (field.definition->type()->base_type() == reflection::String) {
    return builder.CreateString(std::string(field.bytes.begin(), field.bytes.end())).Union();
  }
  const size_t width = GetTypeSize(field.element());
  builder.StartVector(field.bytes.size() / width, width);
  builder.PushBytes(field.bytes.data(), field.bytes.size());
  return builder.EndVector(field.bytes.size() / width);
}

AnyOffset WriteTable(const Table& table, flatbuffers::FlatBufferBuilder& builder) {
  std::vector<AnyOffset> offsets(table.fields.size());
  std::ranges::transform(table.fields, offsets.begin(),
                         [&](const Field& each) { return WriteOutOfLineField(each, builder); });
  const flatbuffers::uoffset_t start = builder.StartTable();
  for (size_t i = 0; i < offsets.size(); ++i) {
    const Field& field = table.fields[i];
    builder.AddOffset(field.definition->offset(), offsets[i]);
    if (field.is_list() || field.bytes.empty()) continue;
    builder.Align(field.bytes.size());
    builder.PushBytes(field.bytes.data(), field.bytes.size());
    builder.TrackField(field.definition->offset(), builder.GetSize());
  }
  return builder.EndTable(start);
}

}  // namespace

reflection::BaseType Field::element() const {
  const reflection::Type& type = *definition->type();
  if (type.base_type() == reflection::String) return reflection::UByte;
  return type.base_type() == reflection::Vector ? type.element() : type.base_type();
}

bool Field::is_list() const { return element() != definition->type()->base_type(); }

std::vector<int64_t> Field::Integers() const {
  const size_t width = GetTypeSize(element());
  std::vector<int64_t> values(bytes.size() / width);
  for (size_t i = 0; i < values.size(); ++i) {
    const bool is_signed = element() == reflection::Byte || element() == reflection::Int;
    values[i] = is_signed && bytes[(i + 1) * width - 1] >= 0x80 ? -1 : 0;
    std::memcpy(&values[i], &bytes[i * width], width);
  }
  return values;
}

void Field::SetIntegers(const std::vector<int64_t>& values) {
  const size_t width = GetTypeSize(element());
  bytes.resize(values.size() * width);
  for (size_t i = 0; i < values.size(); ++i) std::memcpy(&bytes[i * width], &values[i], width);
}

Table::Table(const reflection::Object& type) {
  for (const reflection::Field* field : *type.fields()) {
    if (!field->deprecated()) fields.push_back({field});
  }
  std::ranges::sort(fields, {}, [](const Field& field) { return field.definition->id(); });
}

Table::Table(const char* type_name)
    : Table(*Schema().objects()->LookupByKey((std::string("tenon.schema.") + type_name).c_str())) {}

Field& Table::operator[](std::string_view name) { return *std::ranges::find(fields, name, &Field::name); }

const reflection::Schema& Schema() {
  static const std::vector<uint8_t> kAligned(schema::ModelBinarySchema().begin(), schema::ModelBinarySchema().end());
  return *reflection::GetSchema(kAligned.data());
}

const reflection::Object* FindUnionMemberType(const Field& union_field, int64_t member) {
  const auto* entry = Schema().enums()->Get(union_field.definition->type()->index())->values()->LookupByKey(member);
  return member == 0 || !entry ? nullptr : Schema().objects()->Get(entry->union_type()->index());
}

std::optional<ModelTree> ModelTree::Read(std::span<const uint8_t> file) {
  flatbuffers::Verifier verifier(file.data(), file.size(), /*_max_depth=*/16, /*_max_tables=*/4096);
  if (file.size() < 8 || !schema::VerifyModelBuffer(verifier)) return std::nullopt;
  return ModelTree{ReadTable(*Schema().root_table(), *flatbuffers::GetAnyRoot(file.data())),
                   flatbuffers::BufferHasIdentifier(file.data(), "CIR0")};
}

std::vector<uint8_t> ModelTree::Write() const {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(WriteTable(root, builder), is_circle ? "CIR0" : "TFL3");
  return {builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize()};
}

}  // namespace tenon::fuzz
