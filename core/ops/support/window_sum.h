// Sums over the taps of a window, which stay accurate however many taps it has.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include "core/ops/support/scalar_math.h"
#include "core/ops/support/window.h"

namespace tenon {

// Adds a term for each tap at `position` to each channel of `sums`.
// `add_tap(tap, pixel, first_channel, partial_sums)` adds one tap's terms for the channels from `first_channel` on.
template <class AddTap>
void AddOverWindow(const Window& window, int64_t position, std::span<float> sums, AddTap add_tap) {
  if (window.tap_count() <= scalar::kMaxSequentialTerms) {
    return window.ForEachTap(position, [&](int64_t tap, int64_t pixel) { add_tap(tap, pixel, 0, sums); });
  }
  constexpr int64_t kMaxChannels = 512;
  std::array<float, kMaxChannels> partial_sums;
  std::array<double, kMaxChannels> totals;
  for (int64_t first = 0; first < std::ssize(sums); first += kMaxChannels) {
    const int64_t channel_count = std::min(kMaxChannels, std::ssize(sums) - first);
    std::fill_n(partial_sums.begin(), channel_count, 0.0F);
    std::copy_n(&sums[first], channel_count, totals.begin());
    int64_t term_count = 0;
    window.ForEachTap(position, [&](int64_t tap, int64_t pixel) {
      add_tap(tap, pixel, first, std::span(partial_sums).first(channel_count));
      if (++term_count % scalar::kMaxSequentialTerms != 0) return;
      for (int64_t i = 0; i < channel_count; ++i) totals[i] += std::exchange(partial_sums[i], 0.0F);
    });
    for (int64_t i = 0; i < channel_count; ++i) sums[first + i] = static_cast<float>(totals[i] + partial_sums[i]);
  }
}

}  // namespace tenon
