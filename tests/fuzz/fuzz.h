// Utilities shared by the fuzz targets.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/result.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace tenon::fuzz {

// Each target defines it.
void TestInput(std::string_view input);
// Valid inputs, which a target that uses from_examples.cc defines.
const std::vector<std::string>& GetExamples();

// Aborts with `invariant` and `detail` unless `condition` is true.
void Require(bool condition, std::string_view invariant, std::string_view detail = {});
// An error must not be internal, and its message must be safe to print.
void RequireWellFormedError(const Error& error);
template <class Outcome>
bool Succeeded(const Outcome& outcome) {
  if (!outcome.ok()) RequireWellFormedError(outcome.error());
  return outcome.ok();
}

// A per-process temporary directory, removed at exit.
const std::string& GetScratchDirectory();
std::string ReadFile(const std::string& path);
void WriteFile(const std::string& path, std::string_view content);

inline std::span<const std::byte> AsBytes(std::string_view text) { return std::as_bytes(std::span(text)); }

}  // namespace tenon::fuzz
