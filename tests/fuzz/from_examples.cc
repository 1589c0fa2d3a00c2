// The mutator for targets without a seed corpus: libFuzzer's default, periodically restarted from an example.
#include "tests/fuzz/fuzz.h"

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  constexpr unsigned kRestartOneIn = 64;
  if (seed % kRestartOneIn != 0) return LLVMFuzzerMutate(data, size, max_size);
  const std::vector<std::string>& examples = tenon::fuzz::GetExamples();
  return examples[seed / kRestartOneIn % examples.size()].copy(reinterpret_cast<char*>(data), max_size);
}
