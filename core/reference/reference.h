// The built-in accelerator: it runs each operator's reference kernel. The final fallback, and the conformance oracle.
#pragma once

#include <memory>
#include <string_view>

#include "core/backend/accelerator.h"

namespace tenon {

inline constexpr std::string_view kReferenceName = "reference";

// False for an operator that only a plugin implements.
bool ReferenceCanRun(const Node& node);

std::shared_ptr<Accelerator> MakeReference(std::shared_ptr<ThreadPool> threads);

}  // namespace tenon
