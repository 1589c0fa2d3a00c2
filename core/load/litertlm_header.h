// The header of a .litertlm file: a container of .tflite models, their weights, a tokenizer and metadata.
#pragma once

#include <string>
#include <vector>

#include "core/base/memory.h"
#include "schema/litertlm_generated.h"

namespace tenon {

struct LiteRtLmSection {
  litertlm_schema::SectionType type;
  std::string model_type;  // The model that it belongs to, in lower case. Empty for the prefill and decode model.
  SharedBytes bytes;
};

bool IsLiteRtLmFile(const SharedBytes& file);

// The sections are in the header's order, lie within `file`, and do not overlap.
Result<std::vector<LiteRtLmSection>> ReadLiteRtLmSections(const SharedBytes& file);

}  // namespace tenon
