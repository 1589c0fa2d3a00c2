// Softmax, or its logarithm. A reduction group shares each row.

KERNEL softmax(uint items, SoftmaxParameters parameters, INPUT(input), OUTPUT(output)) {
  local float shared[GROUP_SIZE];
  const uint item = GetItemIndex();
  const int length = item < items ? parameters.length : 0;  // Idle items must still reach the barriers.
  input += input_at + item / REDUCTION_GROUP_SIZE * length;
  output += output_at + item / REDUCTION_GROUP_SIZE * length;

  const int extreme = parameters.beta < 0 ? kMinimum : kMaximum;
  float8 pivots = parameters.beta < 0 ? INFINITY : -INFINITY;
  FOR_ITEM_VECTORS(x, length) pivots = ApplyReducer(extreme, pivots, Load(input + x, 1, length - x));
  const float pivot = ReduceAcrossGroup(extreme, pivots, shared);

  KahanSum total = ZERO_KAHAN_SUM;
  FOR_ITEM_VECTORS(x, length) {
    const float8 exponents = parameters.beta * (Load(input + x, 1, length - x) - pivot);
    const float8 powers = exp(exponents);
    AddToSum(&total, powers, length - x);
    Store(parameters.is_logarithmic ? exponents : powers, output + x, 1, length - x);
  }
  const float sum = SumAcrossGroup(total, shared);

  const float scale = parameters.is_logarithmic ? 1 : 1 / sum;
  const float shift = parameters.is_logarithmic ? log(sum) : 0;
  FOR_ITEM_VECTORS(x, length) Store(Load(output + x, 1, length - x) * scale - shift, output + x, 1, length - x);
}
