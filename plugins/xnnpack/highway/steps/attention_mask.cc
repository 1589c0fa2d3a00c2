#include "highway/steps/attention_mask.h"

#include <bit>

namespace tenon::xnnpack {
namespace {

constexpr int64_t kKeysPerWord = MaskBits::kKeyCount;

// The bits of `word` that stand for keys in `range`, which overlaps it.
uint64_t GetRangeBits(KeyRange range, int64_t word) {
  const KeyRange part = Intersect(range, {word * kKeysPerWord, (word + 1) * kKeysPerWord});
  return ~uint64_t{0} >> (kKeysPerWord - part.count()) << part.begin % kKeysPerWord;
}

KeyRange GetBitRange(uint64_t bits, int64_t word) {
  return {word * kKeysPerWord + std::countr_zero(bits), word * kKeysPerWord + std::bit_width(bits)};
}

}  // namespace

int64_t MaskSummary::CountBytes(int64_t row_count, int64_t key_count) {
  return row_count * static_cast<int64_t>(sizeof(Row) + CeilDiv(key_count, kKeysPerWord) * sizeof(MaskBits));
}

MaskSummary::MaskSummary(std::byte* scratch, int64_t row_count, int64_t key_count)
    : rows_(reinterpret_cast<Row*>(scratch), row_count), key_count_(key_count) {}

std::span<MaskBits> MaskSummary::GetBits(int64_t row) const {
  const int64_t word_count = CeilDiv(key_count_, kKeysPerWord);
  return {reinterpret_cast<MaskBits*>(std::to_address(rows_.end())) + row * word_count,
          static_cast<size_t>(word_count)};
}

void MaskSummary::Scan(const AttentionKernels& kernels, const MaskFormat& format, const std::byte* mask,
                       Workers workers) const {
  workers.SetWorkEstimate(Workers::kMoveCost / 2 * (std::ssize(rows_) - 1) * key_count_);
  workers.ForEach(std::ssize(rows_), [&](int64_t, int64_t index) {
    const std::span<MaskBits> bits = GetBits(index);
    Row row = {.largest_hiding_value = kernels.scan_mask(format, mask + index * GetMaskRowBytes(format, key_count_),
                                                         key_count_, bits.data())};
    for (int64_t word = 0; word < std::ssize(bits); ++word)
      row.extent = Unite(row.extent, GetBitRange(bits[word].visible, word));
    // Softmax is relative, so finite values that hide every key hide none.
    if (row.extent.empty() && row.largest_hiding_value > -INFINITY) {
      for (MaskBits& word : bits) word.visible = ~uint64_t{0};
      row = {{0, key_count_}, -INFINITY};
    }
    rows_[index] = row;
  });
}

KeyRange MaskSummary::GetExtent() const {
  KeyRange extent;
  for (const Row& row : rows_) extent = Unite(extent, row.extent);
  return extent;
}

bool MaskSummary::IsEveryKeyVisible(std::span<const QueryRow> rows, KeyRange range) const {
  for (int64_t word = range.begin / kKeysPerWord; word * kKeysPerWord < range.end; ++word) {
    uint64_t hidden = GetRangeBits(range, word);
    for (auto row = rows.rbegin(); row != rows.rend() && hidden != 0; ++row)
      hidden &= ~GetBits(row->mask_row)[word].visible;
    if (hidden != 0) return false;
  }
  return true;
}

VisibleKeys MaskSummary::FindVisibleKeys(std::span<const QueryRow> rows, KeyRange window) const {
  KeyRange visible, modified;
  for (int64_t word = window.begin / kKeysPerWord; word * kKeysPerWord < window.end; ++word) {
    MaskBits any_row = {};
    for (const QueryRow& row : rows) {
      const MaskBits& bits = GetBits(row.mask_row)[word];
      any_row = {any_row.visible | bits.visible, any_row.modified | bits.modified};
    }
    if (any_row.visible == 0 && !visible.empty() && (word + 1) * kKeysPerWord < window.end) {
      window.end = word * kKeysPerWord;
      break;
    }
    visible = Unite(visible, GetBitRange(any_row.visible & GetRangeBits(window, word), word));
    modified = Unite(modified, GetBitRange(any_row.modified & GetRangeBits(window, word), word));
  }
  return {visible, !Intersect(visible, modified).empty(), window.end};
}

}  // namespace tenon::xnnpack
