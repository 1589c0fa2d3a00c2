// Convolutions, transposed convolutions and matrix multiplications, as one GEMM of pixels by packed weights.
// The im2col is implicit. An item keeps a tile of TILE_ROWS neighbouring pixels by TILE_COLUMNS channels in
// registers, and a group covers a block of tiles, so that its loads of both operands are shared.

#define FOR_ROWS(r) UNROLLED(int r = 0; r < TILE_ROWS; ++r)

// Adds terms `k` to `end` of the dot product of each row with the weights.
HELPER void Multiply(Weights sums[TILE_ROWS], global const float* rows[TILE_ROWS], long stride,
                     global const Weights* weights, long k, long end) {
#if WIDE_LOADS
  for (; stride == 1 && k + 4 <= end; k += 4) {
    FOR_ROWS(r) {
      const float4 values = vload4(0, rows[r] + k);
      sums[r] += (Weight)values.s0 * weights[k];
      sums[r] += (Weight)values.s1 * weights[k + 1];
      sums[r] += (Weight)values.s2 * weights[k + 2];
      sums[r] += (Weight)values.s3 * weights[k + 3];
    }
  }
#endif
  for (; k < end; ++k) {
    FOR_ROWS(r) sums[r] += (Weight)rows[r][k * stride] * weights[k];
  }
}

HELPER void AddTerms(Columns sums[TILE_ROWS], global const float* rows[TILE_ROWS], long stride,
                     global const Weights* weights, int first, int end) {
#if FP16_GEMM
  const int run = 32;  // Longer sums would lose too much in 16 bits.
  for (int k = first; k < end; k += run) {
    Weights partial[TILE_ROWS];
    FOR_ROWS(r) partial[r] = 0;
    Multiply(partial, rows, stride, weights, k, min(k + run, end));
    FOR_ROWS(r) sums[r] += AS_WIDE_AS_TILE(convert_float)(partial[r]);
  }
#else
  Multiply(sums, rows, stride, weights, first, end);
#endif
}

// Rows past the image's edge repeat its last pixel, and are not stored. `is_short` is a constant at each call: it
// says that the window needs no carry and no special padding, which takes those tests out of the loops.
HELPER void AddWindow(Columns sums[TILE_ROWS], int y, int x, global const float* image, global const Weights* panel,
                      global const float* zeros, const ConvolveParameters* parameters, bool is_short) {
  Columns totals[TILE_ROWS];
  FOR_ROWS(r) totals[r] = 0;
  int partial_terms = 0;
  for (int tap_y = 0; tap_y < parameters->y.taps; ++tap_y) {
    const int from_y = GetInputIndex(parameters->y, y, tap_y);
    const bool is_row_inside = IsInside(parameters->y, from_y);
    if (!is_row_inside && (is_short || parameters->padding_mode != kPaddingMultiplied)) continue;
    for (int tap_x = 0; tap_x < parameters->x.taps; ++tap_x) {
      global const float* rows[TILE_ROWS];
      FOR_ROWS(r) {
        const int from_x = GetInputIndex(parameters->x, min(x + r, parameters->x.output - 1), tap_x);
        rows[r] = is_row_inside && IsInside(parameters->x, from_x)
                      ? image + (from_y * parameters->input.y + from_x * parameters->input.x)
                      : zeros;
      }
      const int tap = parameters->first_tap + tap_y * parameters->tap_stride_y + tap_x * parameters->tap_stride_x;
      if (is_short) {
        AddTerms(sums, rows, parameters->depth_stride, panel + tap * parameters->depth, 0, parameters->depth);
        continue;
      }
      FOR_CHUNKS(first, end, parameters->depth) {
        if (NeedsCarry(&partial_terms, end - first) || parameters->padding_mode == kPaddingIgnored) {
          FOR_ROWS(r) CARRY(Columns, totals[r], sums[r]);
        }
        AddTerms(sums, rows, parameters->depth_stride, panel + tap * parameters->depth, first, end);
        if (parameters->padding_mode != kPaddingIgnored) continue;
        FOR_ROWS(r) sums[r] = rows[r] == zeros ? 0 : sums[r];
      }
    }
  }
  if (is_short) return;
  FOR_ROWS(r) sums[r] += totals[r];
}

KERNEL convolve(uint items, ConvolveParameters parameters, INPUT(input), INPUT(packed), INPUT(bias), OUTPUT(output)) {
  uint item = GetItemIndex();
  if (item >= items) return;
  const int in_band = ExtractCoordinateFast(&item, parameters.band);
  const int panel = ExtractCoordinateFast(&item, parameters.panels);
  uint tile = ExtractCoordinateFast(&item, parameters.bands) * parameters.band.value + in_band;
  const int x = ExtractCoordinateFast(&tile, parameters.tiles_across) * TILE_ROWS;
  const int y = ExtractCoordinateFast(&tile, parameters.tiles_down);
  const int image = tile, group = item;
  if (image >= parameters.images) return;
  const int3 at = GetOffsets(&parameters.groups, group);
  const int column = panel * TILE_COLUMNS, count = parameters.columns - column;

  Columns sums[TILE_ROWS];
  const Columns start = bias ? LoadColumns(bias + bias_at + group * parameters.columns + column, 1, count) : 0;
  FOR_ROWS(r) sums[r] = start;
  global const Weights* weights = (global const Weights*)(packed + packed_at);
  input += input_at + at.x + image * parameters.input.image;
  global const Weights* panel_weights = weights + at.y + panel * parameters.panel_stride;
  global const float* zeros = (global const float*)(weights + parameters.zeros);
  if (parameters.y.taps * parameters.x.taps * parameters.depth <= MAX_PARTIAL_TERMS &&
      parameters.padding_mode == kPaddingFastest) {
    AddWindow(sums, y, x, input, panel_weights, zeros, &parameters, true);
  } else {
    AddWindow(sums, y, x, input, panel_weights, zeros, &parameters, false);
  }

  output +=
      output_at + at.z + image * parameters.output.image + y * parameters.output.y + x * parameters.output.x + column;
  FOR_ROWS(r) {
    if (x + r < parameters.x.output) StoreColumns(sums[r], parameters.bounds, output + r * parameters.output.x, count);
  }
}
