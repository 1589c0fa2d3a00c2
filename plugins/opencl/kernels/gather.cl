// Gathers rows of a table. An item copies one vector of a row.

KERNEL gather(uint items, GatherParameters parameters, INPUT(table), global const uint* indices, ulong indices_at,
              OUTPUT(output), global int* error_code, ulong error_code_at) {
  uint item = GetItemIndex();
  if (item >= items) return;
  const int x = ExtractChunkStart(&item, parameters.length, kLanes);
  output += output_at + item * parameters.length + x;
  const int index_position = ExtractCoordinate(&item, parameters.index_count);
  indices +=
      indices_at + (ulong)(item / parameters.tables * parameters.index_count + index_position) * parameters.index_words;

  // Read as unsigned, a negative index is too large.
  const ulong row = parameters.index_words == 2 ? *(global const ulong*)indices : *indices;
  const int count = parameters.length - x;
  float8 values = 0;
  if (row < (ulong)parameters.rows) {
    values = Load(table + table_at + (item * parameters.rows + row) * parameters.length + x, 1, count);
  } else {
    atomic_max(error_code + error_code_at, parameters.error_code);
  }
  Store(values, output, 1, count);
}
