// Calls into oneDNN. Its library takes milliseconds to load, so it is opened at the first call, not with the plugin.
#pragma once

#include <oneapi/dnnl/dnnl.h>

#include <string>

namespace tenon::onednn {

// The library's file name, whose version is that of the headers.
std::string GetLibraryName();
// Both throw a Failure that makes the host place the work elsewhere.
void* FindSymbol(const char* name);
void CheckStatus(dnnl_status_t status, const char* function);

#define TENON_DNNL_FUNCTION(function)                                                        \
  [] {                                                                                       \
    static const auto kFound = reinterpret_cast<decltype(&function)>(FindSymbol(#function)); \
    return kFound;                                                                           \
  }()
#define TENON_DNNL(function, ...) CheckStatus(TENON_DNNL_FUNCTION(function)(__VA_ARGS__), #function)

dnnl_engine_t GetEngine();

// Within its scope, oneDNN creates and runs primitives for the calling thread alone, so OpenMP never starts a pool.
class ScopedSingleThread {
 public:
  ScopedSingleThread();
  ScopedSingleThread(const ScopedSingleThread&) = delete;
  ScopedSingleThread& operator=(const ScopedSingleThread&) = delete;
  ~ScopedSingleThread();

 private:
  int previous_ = 1;  // The app may use OpenMP on this thread too.
};

}  // namespace tenon::onednn
