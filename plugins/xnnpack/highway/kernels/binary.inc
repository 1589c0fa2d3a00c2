// Functions of two operands, either of which may be broadcast.

HWY_INLINE Floats AddVectors(Floats a, Floats b) { return a + b; }
HWY_INLINE Floats SubtractVectors(Floats a, Floats b) { return a - b; }
HWY_INLINE Floats MultiplyVectors(Floats a, Floats b) { return a * b; }
HWY_INLINE Floats DivideVectors(Floats a, Floats b) { return a / b; }
HWY_INLINE Floats SquaredDifference(Floats a, Floats b) { return (a - b) * (a - b); }

template <class T>
HWY_INLINE Floats ApplyScaling(Floats values, Scaling scaling) {
  return std::is_same_v<T, float> ? values : hn::MulAdd(values, Splat(scaling.scale), Splat(scaling.offset));
}

template <class T, Floats (*kFunction)(Floats, Floats)>
void ApplyBinary(const BinaryParameters parameters, StridedOperand a, StridedOperand b, int64_t rows, int64_t columns, const Epilogue& epilogue) {
  const WriterFor<T> write(epilogue);
  const T *a_row = static_cast<const T*>(a.data), *b_row = static_cast<const T*>(b.data);
  for (int64_t row = 0, offset = 0; row < rows; ++row, offset += columns, a_row += a.row_stride, b_row += b.row_stride) {
    // The output may be an operand, so a single value is read before anything is written.
    const Floats a_scalar = Splat(*a_row), b_scalar = Splat(*b_row);
    for (int64_t i = 0; i < columns; i += kLanes) {
      const Floats result = kFunction(ApplyScaling<T>(a.varies ? LoadAsFloat(a_row + i, Splat(0)) : a_scalar, parameters.a),
                                      ApplyScaling<T>(b.varies ? LoadAsFloat(b_row + i, Splat(0)) : b_scalar, parameters.b));
      write(ApplyScaling<T>(result, parameters.result), offset + i, columns - i);
    }
  }
}

template <class T>
auto ChooseBinaryKernel(BinaryOp binary_op) {
  switch (binary_op) {
    case BinaryOp::kAdd: return &ApplyBinary<T, AddVectors>;
    case BinaryOp::kSub: return &ApplyBinary<T, SubtractVectors>;
    case BinaryOp::kMul: return &ApplyBinary<T, MultiplyVectors>;
    case BinaryOp::kDiv: return &ApplyBinary<T, DivideVectors>;
    case BinaryOp::kMaximum: return &ApplyBinary<T, MaxKeepingNan>;
    case BinaryOp::kMinimum: return &ApplyBinary<T, MinKeepingNan>;
    case BinaryOp::kPrelu: return &ApplyBinary<T, ApplyPrelu>;
    default: return &ApplyBinary<T, SquaredDifference>;
  }
}

template <class T>
HWY_NOINLINE void ComputeBinaryRows(const BinaryParameters& parameters, StridedOperand a, StridedOperand b, int64_t rows, int64_t columns, const Epilogue& epilogue) {
  const auto binary = ChooseBinaryKernel<T>(parameters.binary_op);
  if (a.varies && b.varies && a.row_stride == columns && b.row_stride == columns) return binary(parameters, a, b, 1, rows * columns, epilogue);
  constexpr int64_t kMaxShortRowLength = 2 * kLanes;
  StridedOperand &repeated = a.row_stride == 0 ? a : b, &dense = a.row_stride == 0 ? b : a;
  if (columns % kLanes == 0 || columns > kMaxShortRowLength || rows < 2 * kLanes || !a.varies || !b.varies ||
      repeated.row_stride != 0 || dense.row_stride != columns) {
    return binary(parameters, a, b, rows, columns, epilogue);
  }
  // Each short row would end in part of a vector. A row for each lane, end to end, is whole vectors.
  T copies[(kMaxShortRowLength + 1) * kLanes];
  for (int64_t copy = 0; copy < kLanes; ++copy) std::copy_n(static_cast<const T*>(repeated.data), columns, copies + copy * columns);
  const int64_t done = rows / kLanes * kLanes * columns;
  repeated.data = copies;
  dense.row_stride = kLanes * columns;
  binary(parameters, a, b, rows / kLanes, kLanes * columns, epilogue);
  dense.data = static_cast<const T*>(dense.data) + done;
  if (done < rows * columns) binary(parameters, a, b, 1, rows * columns - done, epilogue.OffsetBy(0, done));
}

// If rows are shorter than a vector, an operand that has one value for each row is first expanded to dense rows.
template <class T>
void ComputeBinaryAs(const BinaryParameters& parameters, StridedOperand a, StridedOperand b, int64_t rows, int64_t columns, const Epilogue& epilogue) {
  if (columns >= kLanes || rows < 2 * kLanes || a.varies == b.varies) return ComputeBinaryRows<T>(parameters, a, b, rows, columns, epilogue);
  constexpr int64_t kBlockRows = 256;
  T expanded[kBlockRows * kLanes];
  StridedOperand &scalars = a.varies ? b : a, &other = a.varies ? a : b;
  const StridedOperand stored = std::exchange(scalars, {expanded, columns, true});
  for (int64_t first = 0; first < rows; first += kBlockRows) {
    const int64_t row_count = std::min(kBlockRows, rows - first);
    for (int64_t row = 0; row < row_count; ++row) {
      constexpr hn::Rebind<T, hn::ScalableTag<float>> kValues;
      hn::StoreU(hn::Set(kValues, static_cast<const T*>(stored.data)[(first + row) * stored.row_stride]), kValues, expanded + row * columns);
    }
    ComputeBinaryRows<T>(parameters, a, b, row_count, columns, epilogue.OffsetBy(0, first * columns));
    other.data = static_cast<const T*>(other.data) + row_count * other.row_stride;
  }
}

void ComputeBinary(const BinaryParameters& parameters, StridedOperand a, StridedOperand b, int64_t rows, int64_t columns, const Epilogue& epilogue) {
  const auto compute = epilogue.element == Element::kFloat ? &ComputeBinaryAs<float> : epilogue.element == Element::kInt8 ? &ComputeBinaryAs<int8_t> : &ComputeBinaryAs<uint8_t>;
  compute(parameters, a, b, rows, columns, epilogue);
}
