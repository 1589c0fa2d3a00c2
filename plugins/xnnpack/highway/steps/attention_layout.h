// Where the heads, tokens and channels of an attention composite's operands are, at one size.
#pragma once

#include "steps/operands.h"

namespace tenon::xnnpack {

struct AttentionLayout {
  enum Operand : uint8_t { kQuery, kKey, kValue, kMask, kOutput };
  // Strides are in floats, except that those of the mask and the output are in rows.
  using Loops = plugin::LoopNest<5>;

  AttentionLayout() = default;
  // For `tenon.attention` or `tenon.grouped_attention`.
  explicit AttentionLayout(Node sized);

  // The query rows that share one head of keys and values.
  int64_t CountRowsPerHead() const { return query_count * group.extent; }

  int64_t query_count = 0, key_count = 0, depth = 0, value_depth = 0;
  int64_t mask_row_count = 0, output_row_count = 0;
  bool mask_varies_by_key = false;
  Loops heads;        // Of keys and values, over the whole batch.
  Loops::Loop group;  // The query heads that share one of those.
  Loops::Offsets token_strides = {}, channel_strides = {};
};

}  // namespace tenon::xnnpack
