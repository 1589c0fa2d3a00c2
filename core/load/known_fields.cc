#include "core/load/known_fields.h"

#include <string_view>
#include <vector>

#include "core/base/errors.h"
#include "schema/model_bfbs_generated.h"

namespace tenon {
namespace {

constexpr const char* kNewerFormatRemedy = "The file uses a newer format: update Tenon, or use an older converter.";

class FieldChecker {
 public:
  using Table = flatbuffers::Table;

  static const FieldChecker& Get() {
    static const FieldChecker kChecker;
    return kChecker;
  }

  Status CheckTable(const reflection::Object& type, const void* stored) const {
    const Table& table = *static_cast<const Table*>(stored);
    TENON_TRY(CheckSlots(type, table));
    for (const reflection::Field* field : *type.fields()) {
      const bool has_declared_type = field->type()->index() >= 0;
      if (!has_declared_type || field->deprecated() || !table.CheckField(field->offset())) continue;
      TENON_TRY(CheckField(type, table, *field));
    }
    return {};
  }

  const reflection::Object& tensor_type() const { return *tensor_type_; }
  const reflection::Object& operator_type() const { return *operator_type_; }

 private:
  static std::string_view GetShortName(const reflection::Object& type) {
    const std::string_view name = type.name()->string_view();
    return name.substr(name.rfind('.') + 1);
  }

  static Status CheckSlots(const reflection::Object& type, const Table& table) {
    constexpr flatbuffers::voffset_t kMaxSlotCount = 256;  // Bounds the time: all tables may share one long vtable.
    const auto vtable_bytes = flatbuffers::ReadScalar<flatbuffers::voffset_t>(table.GetVTable());
    for (auto slot = static_cast<flatbuffers::voffset_t>(type.fields()->size());
         flatbuffers::FieldIndexToOffset(slot) < vtable_bytes; ++slot) {
      if (slot < kMaxSlotCount && !table.CheckField(flatbuffers::FieldIndexToOffset(slot))) continue;
      return MakeUnsupportedError("table {} has the unknown field {}; expected only {} fields. {}", GetShortName(type),
                                  slot, type.fields()->size(), kNewerFormatRemedy);
    }
    return {};
  }

  Status CheckField(const reflection::Object& type, const Table& table, const reflection::Field& field) const {
    const int index = field.type()->index();
    switch (field.type()->base_type()) {
      case reflection::Obj: return CheckTable(*schema_.objects()->Get(index), flatbuffers::GetFieldT(table, field));
      case reflection::Vector: return CheckElements(table, field);
      case reflection::Union: {
        // The member's number is in the preceding slot, and is checked as an enumerator.
        const auto number = table.GetField<uint8_t>(field.offset() - sizeof(flatbuffers::voffset_t), 0);
        const reflection::EnumVal* member = schema_.enums()->Get(index)->values()->LookupByKey(number);
        if (number == 0 || !member) return {};
        return CheckTable(*schema_.objects()->Get(member->union_type()->index()), flatbuffers::GetFieldT(table, field));
      }
      default: break;
    }
    const reflection::Enum* enumeration = schema_.enums()->Get(index);
    const int64_t value = flatbuffers::GetAnyFieldI(table, field);
    // A model with an unknown operator can be inspected; compiling it names the operator.
    if (enumeration == builtin_enumeration_ || enumeration->values()->LookupByKey(value)) return {};
    return MakeUnsupportedError("field {}.{} has the unknown value {}. {}", GetShortName(type), field.name()->c_str(),
                                value, kNewerFormatRemedy);
  }

  Status CheckElements(const Table& table, const reflection::Field& field) const {
    if (field.type()->element() != reflection::Obj) return {};
    const reflection::Object* type = schema_.objects()->Get(field.type()->index());
    if (type == tensor_type_ || type == operator_type_) return {};
    const auto& elements = *flatbuffers::GetFieldV<flatbuffers::Offset<Table>>(table, field);
    for (const Table* element : elements) {
      TENON_TRY(CheckTable(*type, element));
    }
    return {};
  }

  const reflection::Schema& schema_ = GetModelSchema();
  const reflection::Object* tensor_type_ = schema_.objects()->LookupByKey("tenon.schema.Tensor");
  const reflection::Object* operator_type_ = schema_.objects()->LookupByKey("tenon.schema.Operator");
  const reflection::Enum* builtin_enumeration_ = schema_.enums()->LookupByKey("tenon.schema.Builtin");
};

}  // namespace

const reflection::Schema& GetModelSchema() {
  // Copied, because the embedded bytes are not aligned.
  static const std::vector<uint8_t> kBytes(schema::ModelBinarySchema().begin(), schema::ModelBinarySchema().end());
  return *reflection::GetSchema(kBytes.data());
}

Status CheckKnownFields(const schema::Model& model) {
  return FieldChecker::Get().CheckTable(*GetModelSchema().root_table(), &model);
}

Status CheckKnownFields(const schema::Tensor& tensor) {
  const FieldChecker& checker = FieldChecker::Get();
  return checker.CheckTable(checker.tensor_type(), &tensor);
}

Status CheckKnownFields(const schema::Operator& op) {
  const FieldChecker& checker = FieldChecker::Get();
  return checker.CheckTable(checker.operator_type(), &op);
}

}  // namespace tenon
