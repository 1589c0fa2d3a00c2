// Checks options that name a node or an operator. One that does not exist would otherwise be ignored silently.
#pragma once

#include "core/graph/model_file.h"
#include "core/selection/selection.h"

namespace tenon {

Status CheckExcludedNodes(const Options& options, const ModelFile& file);

// Reports an event instead of failing, since another machine may have a plugin that defines the operator.
void ReportUnknownOperators(const Options& options, const OpTable& custom);

}  // namespace tenon
