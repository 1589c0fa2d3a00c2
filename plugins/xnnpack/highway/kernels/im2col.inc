// The inner loop of im2col: copies the contiguous runs of each window position.

template <class Tag>
HWY_INLINE void GatherBy(Tag tag, const Runs& runs, const uint8_t* from, int64_t pixels, uint8_t* to) {
  const auto [offsets, count, bytes, pixel_stride] = runs;
  for (int64_t pixel = 0; pixel < pixels; ++pixel, from += pixel_stride) {
    for (int64_t run = 0; run < count; ++run, to += bytes) {
      const uint8_t* const start = from + offsets[run];
      hn::StoreU(hn::LoadU(tag, start), tag, to);
      for (auto i = static_cast<int64_t>(hn::Lanes(tag)); i < bytes; i += hn::Lanes(tag)) hn::StoreU(hn::LoadU(tag, start + i), tag, to + i);
    }
  }
}

void Gather(const Runs& runs, const void* from, int64_t pixels, void* to) {
  if (runs.bytes <= 16) return GatherBy(hn::Full128<uint8_t>(), runs, static_cast<const uint8_t*>(from), pixels, static_cast<uint8_t*>(to));
  GatherBy(kBytes, runs, static_cast<const uint8_t*>(from), pixels, static_cast<uint8_t*>(to));
}
