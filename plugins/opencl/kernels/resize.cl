// Bilinear and nearest-neighbour resizing. An item computes a vector of one pixel's channels.

// The rounding of each step decides which pixel is nearest.
#pragma OPENCL FP_CONTRACT OFF

typedef struct InterpolationCoordinate {
  int low, high;
  float weight;  // Of `high`.
} InterpolationCoordinate;

HELPER InterpolationCoordinate GetCoordinate(const ResizeParameters* parameters, ResizeAxis axis, int output) {
  float source = (output + parameters->center_offset) * axis.scale;
  if (parameters->sampling == kBilinear) source -= parameters->center_offset;
  if (parameters->sampling == kNearestRounded) source = round(source);
  const float below = floor(source);
  const int last = axis.input - 1;
  const InterpolationCoordinate coordinate = {clamp((int)below, 0, last), clamp((int)below + (source > below), 0, last),
                                              source - below};
  return coordinate;
}

HELPER float8 Interpolate(float8 low, float8 high, float weight) { return low * (1 - weight) + high * weight; }

HELPER float8 InterpolateRow(global const float* row, InterpolationCoordinate x, int channels, int count) {
  return Interpolate(Load(row + x.low * channels, 1, count), Load(row + x.high * channels, 1, count), x.weight);
}

KERNEL resize(uint items, ResizeParameters parameters, INPUT(input), OUTPUT(output)) {
  uint item = GetItemIndex();
  if (item >= items) return;
  const int channel = ExtractChunkStart(&item, parameters.channels, kLanes);
  output += output_at + item * parameters.channels + channel;
  const InterpolationCoordinate x =
      GetCoordinate(&parameters, parameters.x, ExtractCoordinate(&item, parameters.x.output));
  const InterpolationCoordinate y =
      GetCoordinate(&parameters, parameters.y, ExtractCoordinate(&item, parameters.y.output));
  const int row_length = parameters.x.input * parameters.channels;
  input += input_at + item * parameters.y.input * row_length + channel;
  const int count = parameters.channels - channel;

  global const float* top = input + y.low * row_length;
  const float8 result =
      parameters.sampling == kBilinear
          ? Interpolate(InterpolateRow(top, x, parameters.channels, count),
                        InterpolateRow(input + y.high * row_length, x, parameters.channels, count), y.weight)
          : Load(top + x.low * parameters.channels, 1, count);
  Store(result, output, 1, count);
}
