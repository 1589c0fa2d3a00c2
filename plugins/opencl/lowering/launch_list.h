// A partition at one size, as a list of kernel launches. Nothing here calls the driver.
#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "lowering/filter.h"
#include "lowering/operands.h"
#include "tenon/plugin/buffers.hpp"

namespace tenon::opencl {

// Kernels address memory in words: floats, or 32-bit integers.
inline constexpr int64_t kWordBytes = 4;

// Reading and writing one element takes about as long as this many arithmetic operations.
inline constexpr double kElementOperations = 64;

struct Operand {
  enum class Space : uint8_t {
    kNone,
    kInput,   // `index` is the partition's input.
    kOutput,  // Or its output.
    kScratch,
    kTensor,     // A tensor or a temporary. Finish replaces it with the space of its buffer.
    kConstant,   // `index` is a tensor.
    kPacked,     // A filter that was packed at compile.
    kErrorCode,  // The word where kernels report bad data.
  };

  Operand operator+(int64_t words) const { return {space, index, offset + words}; }

  Space space = Space::kNone;
  int32_t index = 0;
  int64_t offset = 0;
};

using Operands = std::array<Operand, kMaxOperands>;

struct Launch {
  Kernel kernel;
  Index items;
  alignas(Index) std::array<std::byte, sizeof(ConvolveParameters)> parameters;
  Operands operands;
  double operations;  // An estimate of its cost.
};

struct LaunchList {
  // An output that no launch writes, because it is an alias of another tensor. It is copied last.
  struct AliasedOutput {
    Operand source;
    int32_t output;
    int64_t words;
  };

  std::vector<Launch> launches;
  std::vector<AliasedOutput> aliased_outputs;
  std::vector<bool> reads_input;
  size_t output_count = 0;
  uint64_t scratch_bytes = 0;
  std::vector<std::string> error_messages;  // For error codes 1, 2 and so on.
};

// The index of each filter among those that a program has packed.
using PackedFilters = std::map<Filter, int32_t>;

class LaunchListBuilder {
 public:
  LaunchListBuilder(Graph sized, const Tuning& tuning, const PackedFilters& packed, bool are_filters_finite);

  const Tuning& tuning() const { return tuning_; }
  // Is this convolution filter known to hold no infinity or NaN?
  bool IsFiniteFilter(Tensor filter) const { return filter.is_constant() && are_filters_finite_; }

  // Where the tensor is, or is to be written.
  Operand GetOperand(Tensor tensor);
  void AliasTensor(Tensor tensor, Tensor original);
  Operand AddTemporary(int64_t words);
  // Packs the filter in each run, unless that was done at compile.
  Operand GetPackedFilter(const Filter& filter);
  // Returns the error code that a kernel reports to fail the run with this message.
  int32_t RegisterError(std::string message);

  // `extra_operations` estimates the cost beyond that of reading and writing one vector for each item.
  template <class Parameters>
  void Add(Kernel kernel, int64_t items, const Parameters& parameters, const Operands& operands,
           double extra_operations = 0) {
    static_assert(sizeof parameters <= sizeof Launch::parameters);
    Append(kernel, items, std::as_bytes(std::span(&parameters, 1)), operands,
           kElementOperations * static_cast<double>(items * kLanes) + extra_operations);
  }

  LaunchList Finish(uint64_t alignment) &&;

 private:
  void Append(Kernel kernel, int64_t items, std::span<const std::byte> parameters, const Operands& operands,
              double operations);

  Graph graph_;
  const Tuning& tuning_;
  const PackedFilters& packed_;
  bool are_filters_finite_;
  plugin::BufferAssignment buffers_;
  std::vector<Index> temporary_words_;
  LaunchList launch_list_;
};

}  // namespace tenon::opencl
