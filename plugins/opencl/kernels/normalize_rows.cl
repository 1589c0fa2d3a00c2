// Layer, RMS and L2 normalization. A reduction group shares each row.

KERNEL normalize_rows(uint items, NormalizeParameters parameters, INPUT(input), INPUT(scale), INPUT(bias),
                      OUTPUT(output)) {
  local float shared[GROUP_SIZE];
  const uint item = GetItemIndex();
  const int length = item < items ? parameters.length : 0;  // Idle items must still reach the barriers.
  input += input_at + item / REDUCTION_GROUP_SIZE * length;
  output += output_at + item / REDUCTION_GROUP_SIZE * length;

  KahanSum values = ZERO_KAHAN_SUM;
  FOR_ITEM_VECTORS(x, parameters.is_centred ? length : 0) AddToSum(&values, Load(input + x, 1, length - x), length - x);
  const float mean = SumAcrossGroup(values, shared) / parameters.divisor;

  // The squares may overflow where the result does not, so they are also summed at a smaller scale.
  const float kShrink = 0x1p-80f;
  KahanSum squares = ZERO_KAHAN_SUM, shrunk_squares = squares;
  FOR_ITEM_VECTORS(x, length) {
    const float8 centred = Load(input + x, 1, length - x) - mean;
    AddToSum(&squares, centred * centred, length - x);
    AddToSum(&shrunk_squares, (centred * kShrink) * (centred * kShrink), length - x);
  }
  const float norm = sqrt(SumAcrossGroup(squares, shared) / parameters.divisor + parameters.epsilon);
  const float shrunk_norm = sqrt(SumAcrossGroup(shrunk_squares, shared) / parameters.divisor);
  const float shrink = isfinite(norm) ? 1 : kShrink;
  const float factor = 1 / (!isfinite(norm) ? shrunk_norm : norm < parameters.min_norm ? parameters.min_norm : norm);

  FOR_ITEM_VECTORS(x, length) {
    const int count = length - x;
    float8 result = (Load(input + x, 1, count) - mean) * shrink * factor;
    if (scale) result *= Load(scale + scale_at + x * parameters.scale_stride, parameters.scale_stride, count);
    if (bias) result += Load(bias + bias_at + x * parameters.bias_stride, parameters.bias_stride, count);
    Store(Clamp(result, parameters.bounds), output + x, 1, count);
  }
}
