// The child's side of the memory that it shares with the app.
#pragma once

#include "core/isolation/wire.h"
#include "core/platform/file_descriptor.h"
#include "tenon/result.h"

namespace tenon::isolation {

Result<void*> MapShared(const wire::Share& call, const FileDescriptor& file);
void UnmapShared(const wire::Unshare& call);

}  // namespace tenon::isolation
