// One pass of a reduction. Long axes take several, which gives more items work and keeps sums accurate.

// Where the axis is the innermost, a reduction group shares each run.
HELPER void ReduceRows(uint item, bool is_idle, const ReduceParameters* parameters, global const float* input,
                       global float* output, local float* shared) {
  float8 result = parameters->start;
  if (!is_idle) {
    uint row = item / REDUCTION_GROUP_SIZE;
    const int first = ExtractCoordinate(&row, parameters->chunk_count) * parameters->run;
    const int length = min(parameters->run, parameters->length - first);
    FOR_ITEM_VECTORS(x, length) {
      const float8 values = Load(input + row * parameters->length + first + x, 1, length - x);
      result = ApplyReducer(parameters->function, result, KeepLanes(values, length - x, parameters->start));
    }
  }
  const float total = ReduceAcrossGroup(parameters->function, result, shared);
  if (!is_idle && item % REDUCTION_GROUP_SIZE == 0) output[item / REDUCTION_GROUP_SIZE] = total / parameters->divisor;
}

// Elsewhere, an item goes down a vector of columns.
HELPER void ReduceColumns(uint item, const ReduceParameters* parameters, global const float* input,
                          global float* output) {
  const int column = ExtractChunkStart(&item, parameters->inner, kLanes);
  output += item * parameters->inner + column;
  const int first = ExtractCoordinate(&item, parameters->chunk_count) * parameters->run;
  const int count = parameters->inner - column;
  float8 result = parameters->start;
  for (int row = first; row < min(first + parameters->run, parameters->length); ++row) {
    const float8 values = Load(input + (item * parameters->length + row) * parameters->inner + column, 1, count);
    result = ApplyReducer(parameters->function, result, values);
  }
  Store(result / parameters->divisor, output, 1, count);
}

KERNEL reduce(uint items, ReduceParameters parameters, INPUT(input), OUTPUT(output)) {
  local float shared[GROUP_SIZE];
  const uint item = GetItemIndex();
  const bool has_rows = parameters.inner == 1;
  if (!has_rows && item < items) ReduceColumns(item, &parameters, input + input_at, output + output_at);
  ReduceRows(item, !has_rows || item >= items, &parameters, input + input_at, output + output_at, shared);
}
