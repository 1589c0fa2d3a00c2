// A graph, written into a request.
#pragma once

#include "core/isolation/shared_constants.h"

namespace tenon::isolation {

flatbuffers::Offset<wire::Graph> WriteGraph(Builder& builder, const TenonGraph& graph, const GraphConstants& constants);

}  // namespace tenon::isolation
