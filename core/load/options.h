// Converts any operator's options to attributes, by reflection on the schema.
#pragma once

#include "core/graph/attributes.h"
#include "core/load/verified_flatbuffer.h"

namespace tenon {

struct OperatorOptions {
  Attributes attributes;
  std::vector<int64_t> subgraphs;
};

// `stored` must have passed CheckKnownFields.
Result<OperatorOptions> ReadBuiltinOptions(std::string_view op, const schema::Operator& stored);
Result<OperatorOptions> ReadCustomOptions(const VerifiedFlatBuffer& source, const schema::Operator& stored);

}  // namespace tenon
