// Gives libFuzzer the structural mutations, beside its own for bytes.
#include <algorithm>

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/model/mutations.h"

namespace {

using tenon::fuzz::ModelTree;

// Returns the size written, or 0 if it exceeds `max_size`.
size_t WriteTo(const ModelTree& model, uint8_t* data, size_t max_size) {
  const std::vector<uint8_t> file = model.Write();
  return file.size() <= max_size ? std::ranges::copy(file, data).out - data : 0;
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  std::optional<ModelTree> model = seed % 8 == 0 ? std::nullopt : ModelTree::Read({data, size});
  if (model) Mutate(*model, seed);
  const size_t written = model ? WriteTo(*model, data, max_size) : 0;
  return written > 0 ? written : LLVMFuzzerMutate(data, size, max_size);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size, const uint8_t* second,
                                            size_t second_size, uint8_t* data, size_t max_size, unsigned seed) {
  // Large models are slow, and reach nothing that small ones do not.
  constexpr size_t kMaxCombinedSize = 3000;
  if (seed % 8 != 0 || first_size + second_size > kMaxCombinedSize) return 0;
  std::optional<ModelTree> model = ModelTree::Read({first, first_size});
  std::optional<ModelTree> donor = ModelTree::Read({second, second_size});
  if (!model || !donor) return 0;
  AppendGraph(*model, *std::move(donor), seed);
  return WriteTo(*model, data, max_size);
}
