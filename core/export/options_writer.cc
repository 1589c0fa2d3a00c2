#include "core/export/options_writer.h"

#include <algorithm>

#include "core/load/known_fields.h"
#include "core/load/options_table_map.h"

namespace tenon::exporter {
namespace {

template <class Element>
flatbuffers::Offset<void> WriteVector(flatbuffers::FlatBufferBuilder& writer, const Attribute::Value& value) {
  const auto convert = []<class T>(const T& source) {
    if constexpr (std::is_arithmetic_v<T>) {
      return std::vector{static_cast<Element>(source)};
    } else {
      return std::vector<Element>(source.begin(), source.end());
    }
  };
  return writer.CreateVector(std::visit(convert, value)).Union();
}

flatbuffers::Offset<void> WriteVectorField(flatbuffers::FlatBufferBuilder& writer, const reflection::Field& field,
                                           const Attribute::Value& value) {
  switch (field.type()->element()) {
    case reflection::Int: return WriteVector<int32_t>(writer, value);
    case reflection::Long: return WriteVector<int64_t>(writer, value);
    case reflection::Float: return WriteVector<float>(writer, value);
    default: return WriteVector<uint8_t>(writer, value);
  }
}

// An enumerator may be given by name or by value.
int64_t GetInteger(const reflection::Field& field, const Attributes& attributes) {
  const std::string_view name = field.name()->c_str();
  const std::string_view enumerator = attributes.Text(name);
  if (enumerator.empty()) return attributes.Int(name);
  for (const reflection::EnumVal* value : *GetModelSchema().enums()->Get(field.type()->index())->values()) {
    if (value->name()->c_str() == enumerator) return value->value();
  }
  ThrowUnsupported("option {} is {}, which the .tflite format lacks", name, enumerator);
}

void WriteScalarField(flatbuffers::FlatBufferBuilder& writer, const reflection::Field& field,
                      const Attributes& attributes) {
  switch (field.type()->base_type()) {
    case reflection::Float: return writer.AddElement(field.offset(), attributes.Float(field.name()->c_str()));
    case reflection::Long: return writer.AddElement(field.offset(), GetInteger(field, attributes));
    case reflection::Int: return writer.AddElement(field.offset(), static_cast<int32_t>(GetInteger(field, attributes)));
    default: return writer.AddElement(field.offset(), static_cast<int8_t>(GetInteger(field, attributes)));
  }
}

}  // namespace

OptionsTable WriteOptions(flatbuffers::FlatBufferBuilder& writer, const char* union_name, const Operator& op) {
  const auto& members = *GetModelSchema().enums()->LookupByKey(union_name)->values();
  const auto member = std::find_if(members.begin(), members.end(), [&](const reflection::EnumVal* each) {
    return AcceptsOptionsTable(op.op, each->name()->c_str());
  });
  if (member == members.end()) return {};
  const auto& fields = *GetModelSchema().objects()->Get(member->union_type()->index())->fields();

  // A table's vectors must precede it.
  std::vector<std::pair<const reflection::Field*, flatbuffers::Offset<void>>> present_fields;
  for (const Attribute& attribute : op.attributes.entries()) {
    const reflection::Field* field = fields.LookupByKey(attribute.name.c_str());
    if (!field) continue;
    const bool is_vector = field->type()->base_type() == reflection::Vector;
    present_fields.emplace_back(field, is_vector ? WriteVectorField(writer, *field, attribute.value) : 0);
  }
  const flatbuffers::uoffset_t start = writer.StartTable();
  for (const auto& [field, vector] : present_fields) {
    if (vector.IsNull()) {
      WriteScalarField(writer, *field, op.attributes);
    } else {
      writer.AddOffset(field->offset(), vector);
    }
  }
  return {static_cast<uint8_t>(member->value()), writer.EndTable(start)};
}

}  // namespace tenon::exporter
