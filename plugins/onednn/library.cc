#include "library.h"

#include <dlfcn.h>

#include "tenon/plugin/failure.hpp"

namespace tenon::onednn {
namespace {

// Never closed: unmapping OpenMP crashes its threads.
void* GetLibraryHandle() {
  static void* const kLibrary = dlopen(GetLibraryName().c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  if (kLibrary) return kLibrary;
  throw plugin::Failure(TENON_UNSUPPORTED, "cannot load " + GetLibraryName() + "; install oneDNN's library");
}

// Returns the calling thread's previous limit. A build of oneDNN without OpenMP has none.
int LimitOpenMp(int threads) {
  static const auto kGet = reinterpret_cast<int (*)()>(dlsym(GetLibraryHandle(), "omp_get_max_threads"));
  static const auto kSet = reinterpret_cast<void (*)(int)>(dlsym(GetLibraryHandle(), "omp_set_num_threads"));
  if (!kGet || !kSet) return 1;
  const int previous = kGet();
  kSet(threads);
  return previous;
}

}  // namespace

std::string GetLibraryName() { return "libdnnl.so." + std::to_string(DNNL_VERSION_MAJOR); }

void* FindSymbol(const char* name) {
  if (void* symbol = dlsym(GetLibraryHandle(), name)) return symbol;
  throw plugin::Failure(TENON_UNSUPPORTED,
                        GetLibraryName() + " lacks " + name + "; rebuild the plugin for that version");
}

void CheckStatus(dnnl_status_t status, const char* function) {
  if (status == dnnl_success) return;
  if (status == dnnl_out_of_memory) throw std::bad_alloc();
  throw plugin::Failure(TENON_UNSUPPORTED, std::string(function) + " failed with status " + std::to_string(status));
}

dnnl_engine_t GetEngine() {
  static dnnl_engine* const kEngine = [] {
    dnnl_engine_t engine = nullptr;
    TENON_DNNL(dnnl_engine_create, &engine, dnnl_cpu, 0);
    return engine;
  }();
  return kEngine;
}

ScopedSingleThread::ScopedSingleThread() : previous_(LimitOpenMp(1)) {}
ScopedSingleThread::~ScopedSingleThread() { LimitOpenMp(previous_); }

}  // namespace tenon::onednn
