// Linux read leases. While one is held, the kernel makes whoever opens the file for writing, or truncates it, wait.
#pragma once

#include <sys/types.h>

#include <csignal>

#include "core/platform/file_descriptor.h"

namespace tenon {

// Sent to one thread, which must block it. No disposition changes, and the default one is to ignore it.
inline constexpr int kLeaseBreakSignal = SIGURG;

// Fails if the user does not own the file, if it is open for writing, or if its file system can change without this
// kernel's knowledge. `notified_thread` gets kLeaseBreakSignal when a writer is waiting.
bool TryAcquireLease(const FileDescriptor& file, pid_t notified_thread);
bool IsLeaseBroken(const FileDescriptor& file);
// Returns false if the lease had expired, as it does when a writer has waited for /proc/sys/fs/lease-break-time.
bool ReleaseLease(const FileDescriptor& file);

}  // namespace tenon
