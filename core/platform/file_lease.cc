#include "core/platform/file_lease.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cstdint>

namespace tenon {
namespace {

// The kernel also grants leases on FUSE mounts and on a memfd, whose writers it does not stop.
bool DoesLeaseStopAllWriters(const FileDescriptor& file) {
  constexpr uint32_t kZfsMagic = 0x2fc12fc1;
  constexpr uint32_t kLocalFileSystems[] = {BTRFS_SUPER_MAGIC, EROFS_SUPER_MAGIC_V1,  EXT4_SUPER_MAGIC,
                                            F2FS_SUPER_MAGIC,  OVERLAYFS_SUPER_MAGIC, SQUASHFS_MAGIC,
                                            TMPFS_MAGIC,       XFS_SUPER_MAGIC,       kZfsMagic};
  struct statfs file_system{};
  struct stat status{};
  return fstat(file.get(), &status) == 0 && status.st_nlink > 0 && fstatfs(file.get(), &file_system) == 0 &&
         std::ranges::contains(kLocalFileSystems, static_cast<uint32_t>(file_system.f_type));
}

}  // namespace

bool TryAcquireLease(const FileDescriptor& file, pid_t notified_thread) {
  const f_owner_ex owner = {F_OWNER_TID, notified_thread};
  return DoesLeaseStopAllWriters(file) && fcntl(file.get(), F_SETOWN_EX, &owner) == 0 &&
         fcntl(file.get(), F_SETSIG, kLeaseBreakSignal) == 0 && fcntl(file.get(), F_SETLEASE, F_RDLCK) == 0;
}

bool IsLeaseBroken(const FileDescriptor& file) { return fcntl(file.get(), F_GETLEASE) != F_RDLCK; }

bool ReleaseLease(const FileDescriptor& file) { return fcntl(file.get(), F_SETLEASE, F_UNLCK) == 0; }

}  // namespace tenon
