// The sums of MEAN and SUM: short blocks in float32, and their totals in float64.

// Sums one vector from each of `row_count` rows.
template <class In>
HWY_INLINE Floats SumRowVectors(const In* values, int64_t row_count, int64_t row_stride, Floats zero_point) {
  const auto load = [](const In* from) TENON_INLINE_LAMBDA {
    if constexpr (std::is_same_v<In, float>) {
      return Load(from);
    } else {
      return hn::PromoteTo(kInts, hn::LoadU(hn::Rebind<In, hn::ScalableTag<int32_t>>(), from));
    }
  };
  auto even = hn::Zero(hn::DFromV<decltype(load(values))>()), odd = even;
  for (int64_t row = 1; row < row_count; row += 2, values += 2 * row_stride) {
    even = even + load(values);
    odd = odd + load(values + row_stride);
  }
  if (row_count % 2 != 0) even = even + load(values);
  if constexpr (std::is_same_v<In, float>) {
    return even + odd;
  } else {
    return hn::ConvertTo(kFloats, even + odd) - zero_point * Splat(static_cast<float>(row_count));
  }
}

// Sums `count` consecutive 8-bit values. Flipping the sign bit adds 128 to an int8.
template <class In>
HWY_INLINE int64_t SumBytes(const In* from, int64_t count) {
  constexpr hn::ScalableTag<uint64_t> kTotals;
  constexpr uint8_t kOffset = std::is_signed_v<In> ? 128 : 0;
  const auto load = [=](int64_t i) TENON_INLINE_LAMBDA { return hn::Xor(hn::LoadU(kBytes, reinterpret_cast<const uint8_t*>(from) + i), hn::Set(kBytes, kOffset)); };
  auto totals = hn::Zero(kTotals);
  int64_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) totals = totals + hn::SumsOf8(load(i));
  if (i < count) totals = totals + hn::SumsOf8(hn::IfThenElseZero(hn::FirstN(kBytes, count - i), load(i)));
  return static_cast<int64_t>(hn::GetLane(hn::SumOfLanes(kTotals, totals))) - count * kOffset;
}

template <class In>
void AddColumnSums(const In* from, Floats zero_point, StridedAxis rows, int64_t column_count, double* sums) {
  constexpr int64_t kBlockRows = 64;
  for (int64_t first_row = 0; first_row < rows.count; first_row += kBlockRows) {
    const int64_t row_count = std::min(kBlockRows, rows.count - first_row);
    for (int64_t column = 0; column < column_count; column += kLanes) {
      float lanes[kLanes];
      Store(SumRowVectors(from + first_row * rows.stride + column, row_count, rows.stride, zero_point), kLanes, lanes);
      for (int64_t lane = 0; lane < kLanes; ++lane) sums[column + lane] += lanes[lane];
    }
  }
}

template <class In>
void ReduceAs(const ElementFormat& format, const void* data, StridedAxis rows, StridedAxis columns, double* sums) {
  const auto* from = static_cast<const In*>(data);
  const Floats zero_point = Splat(format.zero_point);
  if (rows.stride == 1) {
    for (int64_t column = 0; column < columns.count; ++column, from += columns.stride) {
      if constexpr (std::is_same_v<In, float>) {
        sums[column] += SumTerms(rows.count, [&](int64_t i, int64_t lane_count, Floats partial) TENON_INLINE_LAMBDA {
          return partial + KeepFirstLanes(Load(from + i), lane_count, Splat(0));
        });
      } else {
        sums[column] += static_cast<double>(SumBytes(from, rows.count) - rows.count * static_cast<int64_t>(format.zero_point));
      }
    }
    return;
  }
  // Dense rows that are narrower than a vector are summed kLanes at a time, as one wide row.
  if (columns.count < kLanes && rows.stride == columns.count && rows.count >= 8 * kLanes) {
    const int64_t width = columns.count * kLanes, wide_row_count = rows.count / kLanes;
    double wide_sums[kLanes * kLanes] = {};
    AddColumnSums(from, zero_point, {wide_row_count, width}, width, wide_sums);
    for (int64_t i = 0; i < width; ++i) sums[i % columns.count] += wide_sums[i];
    from += wide_row_count * width;
    rows.count %= kLanes;
  }
  AddColumnSums(from, zero_point, rows, columns.count, sums);
}

void Reduce(const ElementFormat& format, const void* from, StridedAxis rows, StridedAxis columns, double* sums) {
  const auto reduce = format.element == Element::kFloat  ? &ReduceAs<float>
                      : format.element == Element::kInt8 ? &ReduceAs<int8_t>
                                                         : &ReduceAs<uint8_t>;
  reduce(format, from, rows, columns, sums);
}
