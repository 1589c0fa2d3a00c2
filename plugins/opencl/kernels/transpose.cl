// A copy whose input and output are dense along different axes. An item transposes a square block in its registers, so
// that both its loads and its stores are whole vectors.

KERNEL transpose(uint items, TransposeParameters parameters, INPUT(input), OUTPUT(output)) {
  uint item = GetItemIndex();
  if (item >= items) return;
  const int x = ExtractChunkStart(&item, parameters.written.extent, kLanes);
  const int y = ExtractChunkStart(&item, parameters.read.extent, kLanes);
  const int3 at =
      GetOffsets(&parameters.matrices, item) + x * GetStrides(parameters.written) + y * GetStrides(parameters.read);
  const int width = parameters.written.extent - x;
  const int height = parameters.read.extent - y;

  float block[kLanes][kLanes];
  UNROLLED(int i = 0; i < kLanes; ++i) {
    vstore8(Load(input + input_at + at.x + min(i, width - 1) * parameters.written.strides[0], 1, height), 0, block[i]);
  }
  UNROLLED(int i = 0; i < kLanes; ++i) {
    if (i >= height) break;
    const float8 row = (float8)(block[0][i], block[1][i], block[2][i], block[3][i], block[4][i], block[5][i],
                                block[6][i], block[7][i]);
    Store(row, output + output_at + at.y + i * parameters.read.strides[1], 1, width);
  }
}
