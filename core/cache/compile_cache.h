// Caches a device's compiled partitions on disk.
#pragma once

#include <atomic>

#include "core/backend/accelerator.h"
#include "core/cache/cache_directory.h"
#include "tenon/options.h"

namespace tenon {

// A program that is either compiled or loaded from the bytes that it once saved.
class CacheableProgram : public Program {
 public:
  virtual const TenonGraph& partition() const = 0;
  virtual Status Compile() = 0;
  virtual Status Load(SharedBytes saved) = 0;
  virtual Status Save(const CacheDirectory::Append& append) const = 0;
};

// Of a tensor's quantization and data.
Digest ComputeValuesDigest(const TenonTensor& tensor);

class CompileCache {
 public:
  // `options` must outlive the cache. `configuration_digest` covers all that a program depends on except its graph.
  CompileCache(const Options& options, Digest configuration_digest);

  // Loads the program if it was saved, or else compiles and saves it. Only a failure of the device's is an error.
  Status LoadOrCompile(CacheableProgram& program);

  std::optional<SharedBytes> Find(Digest key) const { return directory_.Find(key); }
  // Fails only if a model file has changed, so that `key` may not describe what was compiled. Reports other errors
  // once.
  Status Store(Digest key, const CacheDirectory::Writer& write);

 private:
  const Options& options_;
  const CacheDirectory directory_;
  const Digest configuration_digest_;
  std::atomic_flag has_warned_;
};

}  // namespace tenon
