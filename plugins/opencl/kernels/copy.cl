// Copies between any two strided views. With no input, it writes zeros.

KERNEL copy(uint items, VectorizedLoopNest nest, INPUT(input), OUTPUT(output)) {
  const uint item = GetItemIndex();
  if (item >= items) return;
  const int4 at = GetVectorOffsets(&nest, item);
  const int3 strides = GetStrides(nest.row);
  const float8 values = input ? Load(input + input_at + at.x, strides.x, at.w) : 0;
  Store(values, output + output_at + at.y, strides.y, at.w);
}
