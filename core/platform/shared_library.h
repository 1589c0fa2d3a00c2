// Checks and loads shared libraries.
#pragma once

#include <string>

#include "core/platform/file_descriptor.h"
#include "tenon/result.h"

namespace tenon {

// Fails if the ELF headers describe bytes that the file lacks, on which dlopen crashes. Accepts other formats, which
// dlopen rejects safely.
Status CheckElfIsComplete(const FileDescriptor& file);

// The library is never unloaded: unmapping a runtime that has threads, such as OpenMP's, would crash them.
Result<void*> OpenSharedLibrary(const std::string& path);
// Returns null if `library` does not export `name`.
void* FindExportedSymbol(void* library, const char* name);

// The directory beside libtenon that holds Tenon's own plugins and tenon-plugin-host.
std::string GetOwnPluginDirectory();

}  // namespace tenon
