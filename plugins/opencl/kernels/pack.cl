// Lays out weights for `convolve`, as [groups, panels, depth, TILE_COLUMNS], followed by zeros.
// An item writes one row of a panel.

KERNEL pack(uint items, PackParameters parameters, INPUT(weights), OUTPUT(packed)) {
  uint item = GetItemIndex();
  if (item >= items) return;
  global Weights* row = (global Weights*)(packed + packed_at) + item;
  const int k = ExtractCoordinate(&item, parameters.depth);
  const int column = ExtractCoordinate(&item, parameters.panels) * TILE_COLUMNS;
  const int group = item;

  Columns values = 0;
  if (group < parameters.groups) {
    const int at = group * parameters.group_stride + column * parameters.column_stride + k * parameters.depth_stride;
    values = LoadColumns(weights + weights_at + at, parameters.column_stride, parameters.columns - column);
  }
  *row = AS_WIDE_AS_TILE(PASTE(convert_, WEIGHT))(values);
}
