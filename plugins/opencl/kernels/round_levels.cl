// Rounds each row to the nearest of 256 levels, which span its values and include zero.

KERNEL round_levels(uint items, RoundParameters parameters, INPUT(input), INPUT(minima), INPUT(maxima),
                    OUTPUT(output)) {
  uint item = GetItemIndex();
  if (item >= items) return;
  const int x = ExtractChunkStart(&item, parameters.length, kLanes);
  const int row = item, at = row * parameters.length + x, count = parameters.length - x;
  const float low = fmin(minima[minima_at + row], 0), high = fmax(maxima[maxima_at + row], 0);
  const float step = (high - low) / 255;

  float8 values = Load(input + input_at + at, 1, count);
  if (isnormal(step)) {
    const float lowest = round(low / step);
    values = step * Clamp(rint(values * (1 / step)), (Bounds){lowest, lowest + 255});
  }
  Store(values, output + output_at + at, 1, count);
}
