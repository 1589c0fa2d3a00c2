// Rejects what schema/model.fbs does not declare. FlatBuffers would ignore it, and it may change the model's meaning.
#pragma once

#include <flatbuffers/reflection.h>

#include "schema/model_generated.h"
#include "tenon/result.h"

namespace tenon {

const reflection::Schema& GetModelSchema();

// Each overload fails on an unknown field, enumerator or union member in the verified table or its descendants. The
// Model overload skips tensors and operators: the loader checks those as it reads them, so that an error can name them.
Status CheckKnownFields(const schema::Model& model);
Status CheckKnownFields(const schema::Tensor& tensor);
Status CheckKnownFields(const schema::Operator& op);

}  // namespace tenon
