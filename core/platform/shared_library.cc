#include "core/platform/shared_library.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>

#define BOOST_DLL_USE_STD_FS
#include <algorithm>
#include <boost/dll/runtime_symbol_info.hpp>
#include <cstring>
#include <filesystem>

#include "core/base/errors.h"
#include "core/base/text.h"
#include "core/platform/file_io.h"
#include "core/platform/fork.h"

namespace tenon {
namespace {

template <class Struct>
bool TryReadStruct(const FileDescriptor& file, uint64_t offset, Struct& value) {
  return ReadFileRange(file, offset, std::as_writable_bytes(std::span(&value, 1))).ok();
}

}  // namespace

Status CheckElfIsComplete(const FileDescriptor& file) {
  struct stat status{};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode))
    return MakeInvalidInputError("the path is not a regular file");
  ElfW(Ehdr) header = {};
  if (!TryReadStruct(file, 0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
      header.e_ehsize != sizeof header) {
    return {};
  }
  // The section headers come last, so they are missing from any partial copy. A stripped file may have none.
  uint64_t expected_bytes = header.e_shoff + header.e_shnum * sizeof(ElfW(Shdr));
  for (size_t index = 0; index < header.e_phnum; ++index) {
    ElfW(Phdr) segment = {};
    const uint64_t offset = header.e_phoff + index * sizeof segment;
    const bool is_read = TryReadStruct(file, offset, segment);
    expected_bytes =
        std::max<uint64_t>(expected_bytes, is_read ? segment.p_offset + segment.p_filesz : offset + sizeof segment);
  }
  if (std::cmp_greater(expected_bytes, status.st_size)) {
    return MakeInvalidInputError(
        "the file is truncated: expected at least {} bytes, found {}. Install the plugin again.", expected_bytes,
        status.st_size);
  }
  // A copy that preallocates the file leaves zeros instead.
  ElfW(Shdr) name_table = {};
  if (header.e_shstrndx != SHN_UNDEF && header.e_shstrndx < header.e_shnum &&
      TryReadStruct(file, header.e_shoff + header.e_shstrndx * sizeof name_table, name_table) &&
      name_table.sh_type != SHT_STRTAB) {
    return MakeInvalidInputError("the file is damaged: the ELF section headers are invalid. Install the plugin again.");
  }
  return {};
}

Result<void*> OpenSharedLibrary(const std::string& path) {
  if (void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_NODELETE)) return library;
  const std::string_view cause = dlerror();
  // glibc's message starts with the name of the file that it failed to open.
  const size_t name_length = cause.find(": cannot open shared object file");
  if (name_length != std::string_view::npos && cause.substr(0, name_length) != path) {
    return MakeInvalidInputError(
        "the required library {} is missing{}. Install it, or add its directory to LD_LIBRARY_PATH.",
        QuoteText(cause.substr(0, name_length)), EscapeText(cause.substr(name_length)));
  }
  return MakeInvalidInputError("the file is not a shared library that this machine can load ({})", EscapeText(cause));
}

void* FindExportedSymbol(void* library, const char* name) { return dlsym(library, name); }

std::string GetOwnPluginDirectory() {
  // Computed once, since the library's path may be relative to a working directory that the app later leaves.
  std::error_code ignored;
  static constinit ForkDelayingMutex mutex;  // A fork during the initialization would leave its guard locked.
  const std::scoped_lock lock(mutex);
  static const std::string kDirectory =
      std::filesystem::canonical(boost::dll::symbol_location(GetOwnPluginDirectory), ignored).parent_path() / "tenon";
  return kDirectory;
}

}  // namespace tenon
