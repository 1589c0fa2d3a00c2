#include "core/plugin/trial_load.h"

#include "core/base/errors.h"
#include "core/base/text.h"
#include "core/cache/cache_directory.h"
#include "core/isolation/connection.h"
#include "core/isolation/proxy.h"
#include "core/platform/file_io.h"
#include "tenon/plugin/failure.hpp"

namespace tenon {

Status CheckPluginLoadsInChild(const std::string& path) {
  Hasher hasher;
  hasher.AddText("loads " + GetFileStamp(path));
  const std::optional<CacheDirectory> cache = FindDeviceCache();
  if (cache && cache->Find(hasher.digest())) return {};

  // Without a child process the plugin is trusted like any library.
  const auto child = isolation::Connection::Start(isolation::kProbeTimeout);
  if (!child.ok()) return {};
  try {
    (*child)->CallWith(wire::CreateLoadDirect, path.c_str());
  } catch (const plugin::Failure& failure) {
    if (failure.code() != TENON_DEVICE_LOST) return {};  // The app may provide the symbols that the child lacks.
    return MakeInvalidInputError("the file is damaged, or its initialization fails: in a trial load, {}",
                                 EscapeText(failure.what()));
  }
  if (cache) static_cast<void>(cache->Store(hasher.digest(), [](const CacheDirectory::Append&) { return Status(); }));
  return {};
}

}  // namespace tenon
