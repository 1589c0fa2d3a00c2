// Functions of two elements, with broadcasting. All items take the same branch, so one kernel serves them all.

HELPER float8 Apply(int function, float8 a, float8 b) {
  switch (function) {
    case kSubtract: return a - b;
    case kDivide: return a / b;
    case kPower: return pow(a, b);
    case kPrelu: return a >= 0 ? a : a * b;
    case kSquaredDifference: return (a - b) * (a - b);
    default: return ApplyReducer(function, a, b);
  }
}

KERNEL binary(uint items, BinaryParameters parameters, INPUT(left), INPUT(right), OUTPUT(output)) {
  const uint item = GetItemIndex();
  if (item >= items) return;
  const int4 at = GetVectorOffsets(&parameters.nest, item);
  const int3 strides = GetStrides(parameters.nest.row);
  const float8 a = Load(left + left_at + at.x, strides.x, at.w);
  const float8 b = Load(right + right_at + at.y, strides.y, at.w);
  Store(Clamp(Apply(parameters.function, a, b), parameters.bounds), output + output_at + at.z, 1, at.w);
}
