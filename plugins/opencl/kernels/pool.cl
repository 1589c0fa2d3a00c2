// Pooling. An item computes a vector of one pixel's channels.

// From where, and up to where, the window covers the input. Padding takes no part.
HELPER int2 GetWindowRange(Window window, int output) {
  const int first = GetInputIndex(window, output, 0);
  return (int2)(max(first, 0), min(first + window.taps, window.input));
}

// The maximum, mean or mean square. `kind` is a constant at each call, which takes its tests out of the loops.
HELPER float8 PoolWindow(int kind, global const float* image, int2 rows, int2 columns, const PoolParameters* parameters,
                         int count) {
  const int width = columns.hi - columns.lo;
  float8 result = kind == kMaxPool ? -INFINITY : 0, total = 0;
  int partial_terms = 0;
  for (int y = rows.lo; y < rows.hi; ++y) {
    global const float* row = image + (y * parameters->x.input + columns.lo) * parameters->channels;
    FOR_CHUNKS(first, end, width) {
      if (kind != kMaxPool && NeedsCarry(&partial_terms, end - first)) CARRY(float8, total, result);
      float8 chunk = kind == kMaxPool ? -INFINITY : 0;  // Kept apart, so that successive chunks overlap in time.
      for (int x = first; x < end; ++x) {
        const float8 values = Load(row + x * parameters->channels, 1, count);
        chunk = kind == kMaxPool ? ComputeMaximum(chunk, values) : chunk + (kind == kL2Pool ? values * values : values);
      }
      result = kind == kMaxPool ? ComputeMaximum(result, chunk) : result + chunk;
    }
  }
  return kind == kMaxPool ? result : (total + result) / (float)((rows.hi - rows.lo) * width);
}

KERNEL pool(uint items, PoolParameters parameters, INPUT(input), OUTPUT(output)) {
  uint item = GetItemIndex();
  if (item >= items) return;
  const int channel = ExtractChunkStart(&item, parameters.channels, kLanes);
  output += output_at + item * parameters.channels + channel;
  const int2 columns = GetWindowRange(parameters.x, ExtractCoordinate(&item, parameters.x.output));
  const int2 rows = GetWindowRange(parameters.y, ExtractCoordinate(&item, parameters.y.output));
  input += input_at + item * parameters.y.input * parameters.x.input * parameters.channels + channel;
  const int count = parameters.channels - channel;

  float8 result;
  switch (parameters.kind) {
    case kAveragePool: result = PoolWindow(kAveragePool, input, rows, columns, &parameters, count); break;
    case kL2Pool: result = sqrt(PoolWindow(kL2Pool, input, rows, columns, &parameters, count)); break;
    default: result = PoolWindow(kMaxPool, input, rows, columns, &parameters, count);
  }
  Store(Clamp(result, parameters.bounds), output, 1, count);
}
