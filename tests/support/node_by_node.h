// An oracle for all that core does to a graph: it runs each node as a model of its own, at concrete sizes.
#pragma once

#include "tenon/tenon.h"

namespace tenon::testing {

// Takes the inputs that `session` holds. The result has run, and has the model's outputs as its own.
Result<Session> RunNodeByNode(const Model& model, Session& session);

}  // namespace tenon::testing
