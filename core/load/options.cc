#include "core/load/options.h"

#include <flatbuffers/flexbuffers.h>
#include <flatbuffers/reflection.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/load/known_fields.h"
#include "core/load/options_table_map.h"

namespace tenon {
namespace {

using flatbuffers::Table;
using reflection::Field;

// Returns the fields in declaration order, or none if the table belongs to another operator. LiteRT ignores such a
// table too, and a plugin might otherwise apply options that the reference kernel ignores.
std::vector<const Field*> GetOptionFields(std::string_view op, const char* union_name, int member) {
  const reflection::EnumVal* entry = GetModelSchema().enums()->LookupByKey(union_name)->values()->LookupByKey(member);
  if (member == 0 || !AcceptsOptionsTable(op, entry->name()->c_str())) return {};
  std::vector<const Field*> fields =
      ReadTables(GetModelSchema().objects()->Get(entry->union_type()->index())->fields());
  std::erase_if(fields, [](const Field* field) {
    return field->deprecated() || (field->attributes() && field->attributes()->LookupByKey("redundant"));
  });
  std::ranges::sort(fields, {}, &Field::id);
  return fields;
}

Attribute::Value ReadInteger(const Table& table, const Field& field) {
  const int64_t value = flatbuffers::GetAnyFieldI(table, field);
  if (field.type()->base_type() == reflection::Bool) return int64_t{value != 0};
  if (field.type()->index() < 0) return value;
  return GetModelSchema().enums()->Get(field.type()->index())->values()->LookupByKey(value)->name()->str();
}

Attribute::Value ReadVector(const Table& table, const Field& field) {
  switch (field.type()->element()) {
    case reflection::Bool: return ReadList<int64_t>(flatbuffers::GetFieldV<uint8_t>(table, field));
    case reflection::UInt: return ReadList<int64_t>(flatbuffers::GetFieldV<uint32_t>(table, field));
    case reflection::Int: return ReadList<int64_t>(flatbuffers::GetFieldV<int32_t>(table, field));
    case reflection::Long: return ReadList<int64_t>(flatbuffers::GetFieldV<int64_t>(table, field));
    case reflection::Float: return ReadList<double>(flatbuffers::GetFieldV<float>(table, field));
    default: break;
  }
  const std::vector<char> bytes = ReadList<char>(flatbuffers::GetFieldV<uint8_t>(table, field));
  return std::string(bytes.begin(), bytes.end());
}

Attribute::Value ReadField(const Table& table, const Field& field) {
  switch (field.type()->base_type()) {
    case reflection::Float: return double{flatbuffers::GetFieldF<float>(table, field)};
    case reflection::String: return ReadText(flatbuffers::GetFieldS(table, field));
    case reflection::Vector: return ReadVector(table, field);
    default: return ReadInteger(table, field);
  }
}

void ReadTable(std::string_view op, const char* union_name, int member, const void* table, OperatorOptions& options) {
  if (!table) return;
  for (const Field* field : GetOptionFields(op, union_name, member)) {
    Attribute::Value value = ReadField(*static_cast<const Table*>(table), *field);
    const std::string_view name = field->name()->c_str();
    if (name == "quant_spec" && std::get<std::string>(value).empty()) continue;
    if (!name.ends_with("_subgraph")) {
      options.attributes.Set(name, std::move(value));
    } else if (const auto* indices = std::get_if<std::vector<int64_t>>(&value)) {
      options.subgraphs = *indices;
    } else {
      options.subgraphs.push_back(std::get<int64_t>(value));
    }
  }
}

template <class List>
Attribute::Value ReadNumberList(const List& list) {
  std::vector<int64_t> integers;
  std::vector<double> floats;
  bool has_float = false;
  const size_t count = MemoryBudget::ChargeBytes(list.size() * sizeof(double)) ? list.size() : 0;
  for (size_t i = 0; i < count; ++i) {
    has_float = has_float || list[i].IsFloat();
    floats.push_back(list[i].IsNumeric() ? list[i].AsDouble() : 0);
    integers.push_back(list[i].IsIntOrUint() ? list[i].AsInt64() : 0);
  }
  return has_float ? Attribute::Value(std::move(floats)) : Attribute::Value(std::move(integers));
}

// Custom options are a FlexBuffer map by convention only. Anything else is left to the operator to read.
void ReadFlexBufferMap(std::string_view text, Attributes& attributes) {
  std::vector<uint8_t> bytes(text.begin(), text.end());  // Aligned, as the verifier assumes.
  bytes.push_back(0);                                    // FlatBuffers 2.0's verifier accepts an unterminated key.
  std::vector<uint8_t> visited;
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE || !flexbuffers::VerifyBuffer(bytes.data(), text.size(), &visited)) {
    return;
  }
  const flexbuffers::Map map = flexbuffers::GetRoot(bytes.data(), text.size()).AsMap();
  constexpr size_t kMaxEntryCount = 1024;
  for (size_t i = 0; i < std::min({map.size(), map.Keys().size(), kMaxEntryCount}); ++i) {
    const flexbuffers::Reference value = map.Values()[i];
    const std::string key = ReadText(map.Keys()[i].AsKey());
    if (value.IsIntOrUint() || value.IsBool()) attributes.Set(key, value.AsInt64());
    if (value.IsFloat()) attributes.Set(key, value.AsDouble());
    if (value.IsString()) attributes.Set(key, ReadText({value.AsString().c_str(), value.AsString().length()}));
    if (value.IsUntypedVector()) attributes.Set(key, ReadNumberList(value.AsVector()));
    if (value.IsTypedVector()) attributes.Set(key, ReadNumberList(value.AsTypedVector()));
  }
}

// Replaces FULLY_CONNECTED's quant_spec, a FlexBuffer map, by the name and the parameter that the map holds.
Status ParseQuantSpec(Attributes& attributes) {
  Attributes map;
  ReadFlexBufferMap(attributes.Text("quant_spec"), map);
  const std::string name(map.Text("spec"));
  if (name != "int2_fp32_int4_e8m0_drq" && name != "cint2_fp32_int4_e8m0_drq") {
    return MakeUnsupportedError(
        "quant_spec {} is unknown; expected 'int2_fp32_int4_e8m0_drq' or 'cint2_fp32_int4_e8m0_drq'. Update Tenon, or "
        "export the model with standard quantization.",
        QuoteText(name));
  }
  const float dilation = map.Float("act_dilation", NAN);
  if (!std::isfinite(dilation) || dilation < 0) {
    return MakeInvalidModelError("the act_dilation of quant_spec is {}; expected a finite, non-negative number",
                                 dilation);
  }
  attributes.Set("quant_spec", name);
  attributes.Set("act_dilation", double{dilation});
  return {};
}

}  // namespace

Result<OperatorOptions> ReadBuiltinOptions(std::string_view op, const schema::Operator& stored) {
  OperatorOptions options;
  ReadTable(op, "tenon.schema.Options", static_cast<int>(stored.options_type()), stored.options(), options);
  ReadTable(op, "tenon.schema.MoreOptions", static_cast<int>(stored.more_options_type()), stored.more_options(),
            options);
  if (options.attributes.Has("quant_spec")) TENON_TRY(ParseQuantSpec(options.attributes));
  if (options.attributes.Has("composite_attributes")) {
    const std::string_view stored_name = options.attributes.Text("name");
    const std::string name(stored_name.substr(0, stored_name.find('\0')));  // Plugins see C strings.
    const std::string map(options.attributes.Text("composite_attributes"));
    options.attributes = {};
    ReadFlexBufferMap(map, options.attributes);
    options.attributes.Set("composite_name", name);
  }
  return options;
}

Result<OperatorOptions> ReadCustomOptions(const VerifiedFlatBuffer& source, const schema::Operator& stored) {
  OperatorOptions options;
  TENON_ASSIGN(
      const SharedBytes custom,
      source.ReadInlineOrRange(stored.custom_options(), stored.custom_options_offset(), stored.custom_options_size()));
  if (custom) {
    std::string bytes = ReadText({reinterpret_cast<const char*>(custom.data()), custom.size()});
    ReadFlexBufferMap(bytes, options.attributes);
    options.attributes.Set("custom_options", std::move(bytes));
  }
  return options;
}

}  // namespace tenon
