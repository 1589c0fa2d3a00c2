// Bilinear interpolation. XNNPACK's kernel is SSE only, and rebuilds an indirection buffer at each resize.

// Not `first + (second - first) * weight`, which turns an infinite `first` into NaN.
HWY_INLINE Floats Blend(const float* first, const float* second, Floats weight) {
  return hn::MulAdd(Load(second), weight, Load(first) * (Splat(1) - weight));
}

void BlendRows(const float* first, const float* second, float weight, int64_t count, float* to) {
  for (int64_t i = 0; i < count; i += kLanes) Store(Blend(first + i, second + i, Splat(weight)), count - i, to + i);
}

void BlendPixels(const float* row, const InterpolationCoordinate* sources, int64_t pixels, int64_t channels, float* to) {
  const float* const end = to + pixels * channels;
  for (const InterpolationCoordinate* source = sources; to < end; ++source, to += channels) {
    const float *first = row + source->first * channels, *second = row + source->second * channels;
    // What spills over a pixel's end is overwritten by the next.
    for (int64_t i = 0; i < channels; i += kLanes) Store(Blend(first + i, second + i, Splat(source->weight)), end - to - i, to + i);
  }
}
