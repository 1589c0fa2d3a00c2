// The buffers of a run: exactly what the requirements specify, surrounded by poison bytes.
#pragma once

#include <list>

#include "tools/conform/harness/partition.h"

namespace tenon::conform {

// Inputs, outputs, then scratch.
std::vector<Requirement> FlattenRequirements(const Requirements& requirements);

struct BufferPlacement {
  // Successive values of `iteration` cover every value of the first five fields.
  static BufferPlacement MakeVariant(uint64_t iteration);

  enum class Edge : uint8_t {
    kEnd,    // The padding ends as near to a guard page as the alignment allows.
    kStart,  // The buffer starts directly after a guard page.
    kExact,  // The buffer has the required alignment, and not twice that.
  };
  Edge edge = Edge::kEnd;
  std::byte poison{0xFF};          // NaN in every float type. The alternative, 0x7F, is a large finite value.
  uint32_t kinds = 0;              // Two bits per buffer, which select among its accepted memory kinds.
  bool applies_aliases = false;    // Applies same_as_input.
  bool shares_allocation = false;  // One allocation per kind of device memory.
  uint64_t extra_bytes = 0;        // Added to each buffer's required size.
  bool reuses_buffers = false;     // Keeps the previous run's buffers if they are large enough.
  bool applies_updates = false;    // Applies get_updated_input.
};

class Binding : NonCopyable {
 public:
  Binding(const Context& context, const Requirements& requirements, const BufferPlacement& placement);

  // Adopts `requirements` if the current buffers satisfy them.
  bool TryReuse(const Requirements& requirements);
  // Writes the inputs and poisons all other bytes.
  void Fill(const TestVector& test_vector);
  const TenonIo* CopyIo(GuardedArguments& arguments) const;
  // Copies all memory that the run may have written, for GetOutput and Verify.
  void CollectOutputs();
  std::vector<std::byte> GetOutput(const TestVector& test_vector, size_t index) const;  // Dense.
  bool SharesInputBuffer(size_t output) const { return slots_[input_count_ + output].is_alias; }
  // Throws a CheckOutcome unless the outputs are correct and all other bytes are unchanged.
  void Verify(const TestVector& test_vector);

  // Passed to the plugin: inputs, outputs, then scratch.
  std::vector<TenonBuffer> buffers;
  decltype(TenonIo::save_region) save_region = [](const TenonIo*, uint32_t, const TenonRegion*) -> TenonCode {
    return TENON_OK;
  };

 private:
  // One allocation. For device memory, the pages are the host's copy of it.
  struct Block {
    uint32_t kind = TENON_MEMORY_HOST;
    std::string label;
    uint64_t size = 0;
    uint64_t alignment = 1;
    bool is_written = false;
    std::optional<GuardedPages> pages;
    std::optional<DeviceMemory> memory;
    std::vector<std::byte> before;
    std::vector<std::byte> after;

    bool is_read_only() const { return !is_written && !memory; }
    std::span<std::byte> image() const { return memory ? pages->bytes().first(size) : pages->bytes(); }
  };
  struct Slot {
    Requirement requirement;
    Block* block = nullptr;
    uint64_t offset = 0;
    uint64_t capacity = 0;  // With the padding.
    bool is_alias = false;
    uint64_t min_capacity = 0;  // Of an input whose update is longer.
  };

  std::string GetLabel(size_t slot) const;
  // Gives each input that can be updated in place a requirement that satisfies its updates too.
  void MergeUpdateRequirements();
  void AssignSlot(size_t slot);
  void Allocate(Block& block);
  void Poison();
  void CheckUnwritten(Block& block) const;

  const Context& context_;
  BufferPlacement placement_;
  size_t input_count_;
  bool is_filled_ = false;
  std::list<Block> blocks_;
  std::vector<Slot> slots_;
};

}  // namespace tenon::conform
