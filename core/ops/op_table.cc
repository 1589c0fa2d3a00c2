#include "core/ops/op_table.h"

#include "core/ops/op.h"

namespace tenon {

const OpTable& OpTable::Builtins() {
  static const OpTable kBuiltins = [] {
    OpTable table;
#define TENON_OPS(Name) ops::Define##Name(table);
#include "core/ops/builtins.def"
#undef TENON_OPS
    return table;
  }();
  return kBuiltins;
}

void OpTable::Add(OpDef def) {
  std::string name = def.name;
  defs_.insert_or_assign(std::move(name), std::move(def));
}

const OpDef* OpTable::Find(std::string_view name) const {
  const auto entry = defs_.find(name);
  return entry == defs_.end() ? nullptr : &entry->second;
}

}  // namespace tenon
