// The headers that an operator's source file needs.
#pragma once

#include "core/ops/kernel_context.h"  // IWYU pragma: export
#include "core/ops/op_table.h"        // IWYU pragma: export
#include "core/ops/shape_context.h"   // IWYU pragma: export

namespace tenon::ops {

// Every process calls each once. As cold functions they lie together, so that the kernels between them stay paged out.
#define TENON_OPS(Name) [[gnu::cold]] void Define##Name(OpTable& table);
#include "core/ops/builtins.def"
#undef TENON_OPS

}  // namespace tenon::ops
