// Writes a builtin operator's options table, by the schema's reflection. It is the inverse of core/load/options.h.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include "core/export/model.h"

namespace tenon::exporter {

struct OptionsTable {
  uint8_t member = 0;  // Of the union; 0 if the operator has no table in it.
  flatbuffers::Offset<void> table;
};

// `union_name` is one of the schema's two unions of options. A field that `op` has no attribute for keeps its default.
OptionsTable WriteOptions(flatbuffers::FlatBufferBuilder& writer, const char* union_name, const Operator& op);

}  // namespace tenon::exporter
