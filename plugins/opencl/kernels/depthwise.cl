// Depthwise convolution. An item computes a vector of channels for a few neighbouring pixels.

#define FOR_PIXELS(p) UNROLLED(int p = 0; p < kDepthwisePixels; ++p)

// These are constants at each call, which takes their tests out of the loops.
typedef struct FastPaths {
  bool is_full_vector;  // A whole vector of channels, each from the same channel of the input.
  bool is_inside;       // No tap of any pixel is in the padding to the left or the right.
  bool is_short;        // The window has too few taps to need a carry.
} FastPaths;

HELPER void AddWindow(float8 sums[kDepthwisePixels], global const float* image, global const float* filter, int y,
                      int x, int channel, const DepthwiseParameters* parameters, FastPaths fast_paths) {
  const int count = fast_paths.is_full_vector ? kLanes : parameters->channels - channel;
  const int8 sources = min(channel + LANE_NUMBERS, (int8)(parameters->channels - 1)) /
                       (fast_paths.is_full_vector ? 1 : parameters->multiplier);
  float8 totals[kDepthwisePixels];
  FOR_PIXELS(p) totals[p] = 0;
  int partial_terms = 0;
  for (int tap_y = 0; tap_y < parameters->y.taps; ++tap_y) {
    const int from_y = GetInputIndex(parameters->y, y, tap_y);
    if (!IsInside(parameters->y, from_y)) continue;
    global const float* row = image + from_y * parameters->x.input * parameters->input_channels;
    for (int tap_x = 0; tap_x < parameters->x.taps; ++tap_x) {
      if (!fast_paths.is_short && NeedsCarry(&partial_terms, 1)) {
        FOR_PIXELS(p) CARRY(float8, totals[p], sums[p]);
      }
      const float8 weights =
          Load(filter + (tap_y * parameters->x.taps + tap_x) * parameters->channels + channel, 1, count);
      const long first_x = GetInputIndex(parameters->x, x, tap_x);
      FOR_PIXELS(p) {
        const long from_x = first_x + p * (long)parameters->x.stride;
        if (!fast_paths.is_inside && !IsInside(parameters->x, from_x)) continue;
        global const float* pixel = row + from_x * parameters->input_channels;
        sums[p] += weights * (fast_paths.is_full_vector ? vload8(0, pixel + channel) : GatherLanes(pixel, sources));
      }
    }
  }
  if (fast_paths.is_short) return;
  FOR_PIXELS(p) sums[p] += totals[p];
}

KERNEL depthwise(uint items, DepthwiseParameters parameters, INPUT(input), INPUT(filter), INPUT(bias), OUTPUT(output)) {
  uint item = GetItemIndex();
  if (item >= items) return;
  const int channel = ExtractCoordinateFast(&item, parameters.vectors) * kLanes;
  const int x = ExtractCoordinateFast(&item, parameters.tiles_across) * kDepthwisePixels;
  output += output_at + (item * parameters.x.output + x) * parameters.channels + channel;
  const int y = ExtractCoordinateFast(&item, parameters.tiles_down);
  input += input_at + item * parameters.y.input * parameters.x.input * parameters.input_channels;
  filter += filter_at;
  const int count = parameters.channels - channel;

  float8 sums[kDepthwisePixels];
  const float8 start = bias ? Load(bias + bias_at + channel, 1, count) : 0;
  FOR_PIXELS(p) sums[p] = start;
  const int leftmost = GetInputIndex(parameters.x, x, 0),
            rightmost = GetInputIndex(parameters.x, x + kDepthwisePixels - 1, parameters.x.taps - 1);
  if (parameters.multiplier != 1 || count < kLanes) {
    AddWindow(sums, input, filter, y, x, channel, &parameters, (FastPaths){false, false, false});
  } else if (parameters.y.taps * parameters.x.taps > MAX_PARTIAL_TERMS) {
    AddWindow(sums, input, filter, y, x, channel, &parameters, (FastPaths){true, false, false});
  } else if (leftmost < 0 || rightmost >= parameters.x.input) {
    AddWindow(sums, input, filter, y, x, channel, &parameters, (FastPaths){true, false, true});
  } else {
    AddWindow(sums, input, filter, y, x, channel, &parameters, (FastPaths){true, true, true});
  }
  FOR_PIXELS(p) {
    if (x + p < parameters.x.output)
      Store(Clamp(sums[p], parameters.bounds), output + p * parameters.channels, 1, count);
  }
}
