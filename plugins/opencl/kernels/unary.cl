// Functions of one element. All items take the same branch, so one kernel serves them all.

HELPER float8 ComputeLogistic(float8 x) { return 1 / (1 + exp(-x)); }

// The normal distribution's tail is exp(-x * x / 2) times a smooth function, which this polynomial fits to 4e-7 of its
// value. The built-in erfc is several times slower.
HELPER float8 ComputeGelu(float8 x) {
  const float coefficients[] = {0.0355842236f, -0.156910937f, 0.205998675f, -0.0534951502f,
                                0.128535178f,  0.0998995303f, 0.120759605f, 0.119628721f};
  const float8 t = 1 / (1 + 0.3f * fabs(x));
  float8 factor = 0;
  UNROLLED(int i = 0; i < 8; ++i) factor = (factor + coefficients[i]) * t;
  const float8 tail = factor * exp(-0.5f * x * x);
  return x * (x < 0 ? tail : 1 - tail);
}

HELPER float8 Apply(int function, float8 x, float parameter) {
  const Bounds relu6 = {0, 6};
  switch (function) {
    case kAbs: return fabs(x);
    case kCeil: return ceil(x);
    case kCos: return cos(x);
    case kElu: return x < 0 ? expm1(x) : x;
    case kExp: return exp(x);
    case kFloor: return floor(x);
    case kFromInt: return convert_float8(as_int8(x));
    case kGelu: return ComputeGelu(x);
    case kGeluByTanh: return x * ComputeLogistic(M_2_SQRTPI_F * M_SQRT2_F * (x + 0.044715f * x * x * x));
    case kHardSwish: return x * (Clamp(x + 3, relu6) * (1.0f / 6));
    case kLeakyRelu: return x > 0 ? x : x * parameter;
    case kLog: return log(x);
    case kLogistic: return ComputeLogistic(x);
    case kNegate: return -x;
    case kRsqrt: return 1 / sqrt(parameter == 0 ? x : x + parameter);
    case kSqrt: return sqrt(x);
    case kRound: return rint(x);
    case kSign: return x > 0 ? 1 : x < 0 ? (float8)-1 : x != x ? x : 0;
    case kSin: return sin(x);
    case kSquare: return x * x;
    case kTanh: return tanh(x);
    default: return x;
  }
}

KERNEL unary(uint items, UnaryParameters parameters, INPUT(input), OUTPUT(output)) {
  const uint item = GetItemIndex();
  if (item >= items) return;
  const int at = item * kLanes;
  const int count = parameters.count - at;
  const float8 result = Apply(parameters.function, Load(input + input_at + at, 1, count), parameters.parameter);
  Store(Clamp(result, parameters.bounds), output + output_at + at, 1, count);
}
