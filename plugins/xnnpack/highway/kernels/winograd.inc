// The three transforms of Winograd's convolution. Each is one transform of a line, applied down and then across.
//
// A line of outputs is a product of polynomials, found from its values at a few points.

template <int kSide>
struct LineTransform;

// At 0, 1, -1 and infinity.
template <>
struct LineTransform<2> {
  static HWY_INLINE void TransformFilterLine(const Floats (&g)[3], Floats (&to)[4]) {
    const Floats even = g[0] + g[2];
    to[0] = hn::Neg(g[0]);
    to[1] = (even + g[1]) * Splat(0.5f);
    to[2] = (even - g[1]) * Splat(0.5f);
    to[3] = g[2];
  }
  static HWY_INLINE void TransformInputLine(const Floats (&d)[4], Floats (&to)[4]) {
    to[0] = d[2] - d[0];
    to[1] = d[2] + d[1];
    to[2] = d[2] - d[1];
    to[3] = d[3] - d[1];
  }
  static HWY_INLINE void TransformOutputLine(const Floats (&m)[4], Floats (&to)[2]) {
    to[0] = m[0] + m[1] + m[2];
    to[1] = m[1] - m[2] + m[3];
  }
};

// At 0, a, -a, b, -b and infinity. These values of a and b give less rounding error than the standard 1 and 2.
template <>
struct LineTransform<4> {
  static constexpr float kA = 0.625f, kB = 1.5f, kA2 = kA * kA, kB2 = kB * kB;

  static HWY_INLINE void TransformFilterLine(const Floats (&g)[3], Floats (&to)[6]) {
    const Floats even_a = hn::MulAdd(g[2], Splat(kA2), g[0]), by_a = Splat(1 / (2 * kA2 * (kA2 - kB2)));
    const Floats even_b = hn::MulAdd(g[2], Splat(kB2), g[0]), by_b = Splat(1 / (2 * kB2 * (kB2 - kA2)));
    to[0] = g[0] * Splat(1 / (kA2 * kB2));
    to[1] = hn::MulAdd(g[1], Splat(kA), even_a) * by_a;
    to[2] = hn::NegMulAdd(g[1], Splat(kA), even_a) * by_a;
    to[3] = hn::MulAdd(g[1], Splat(kB), even_b) * by_b;
    to[4] = hn::NegMulAdd(g[1], Splat(kB), even_b) * by_b;
    to[5] = g[2];
  }
  static HWY_INLINE void TransformInputLine(const Floats (&d)[6], Floats (&to)[6]) {
    const Floats even_a = hn::NegMulAdd(d[2], Splat(kB2), d[4]), odd_a = hn::NegMulAdd(d[1], Splat(kB2), d[3]);
    const Floats even_b = hn::NegMulAdd(d[2], Splat(kA2), d[4]), odd_b = hn::NegMulAdd(d[1], Splat(kA2), d[3]);
    to[0] = hn::NegMulAdd(hn::NegMulAdd(d[0], Splat(kB2), d[2]), Splat(kA2), even_a);
    to[1] = hn::MulAdd(odd_a, Splat(kA), even_a);
    to[2] = hn::NegMulAdd(odd_a, Splat(kA), even_a);
    to[3] = hn::MulAdd(odd_b, Splat(kB), even_b);
    to[4] = hn::NegMulAdd(odd_b, Splat(kB), even_b);
    to[5] = hn::NegMulAdd(odd_a, Splat(kA2), hn::NegMulAdd(d[3], Splat(kB2), d[5]));
  }
  static HWY_INLINE void TransformOutputLine(const Floats (&m)[6], Floats (&to)[4]) {
    const Floats even_a = m[1] + m[2], odd_a = (m[1] - m[2]) * Splat(kA);
    const Floats even_b = m[3] + m[4], odd_b = (m[3] - m[4]) * Splat(kB);
    to[0] = m[0] + even_a + even_b;
    to[1] = odd_a + odd_b;
    to[2] = hn::MulAdd(even_a, Splat(kA2), even_b * Splat(kB2));
    to[3] = hn::MulAdd(odd_a, Splat(kA2), hn::MulAdd(odd_b, Splat(kB2), m[5]));
  }
};

// `square.Get(row, column)` gives what is transformed, and `square.Put(row, column, values)` takes the result.
template <int kFrom, int kTo, void (*kTransform)(const Floats (&)[kFrom], Floats (&)[kTo]), class Square>
HWY_INLINE void TransformSquare(const Square& square) {
  Floats intermediate[kFrom][kTo], line[kFrom], result[kTo];
  for (int column = 0; column < kFrom; ++column) {
    TENON_UNROLLED
    for (int row = 0; row < kFrom; ++row) line[row] = square.Get(row, column);
    kTransform(line, intermediate[column]);
  }
  for (int row = 0; row < kTo; ++row) {
    TENON_UNROLLED
    for (int column = 0; column < kFrom; ++column) line[column] = intermediate[column][row];
    kTransform(line, result);
    TENON_UNROLLED
    for (int column = 0; column < kTo; ++column) square.Put(row, column, result[column]);
  }
}

// One vector in each plane. Storing a whole vector is safe, since each plane is padded.
template <int kSide>
struct Planes {
  float* first;
  int64_t stride;

  HWY_INLINE Floats Get(int row, int column) const { return Load(first + (row * (kSide + 2) + column) * stride); }
  HWY_INLINE void Put(int row, int column, Floats values) const {
    Store(values, kLanes, first + (row * (kSide + 2) + column) * stride);
  }
};

template <int kSide>
struct FilterSquare : Planes<kSide> {
  const float* taps;
  int64_t tap_stride;

  HWY_INLINE Floats Get(int row, int column) const { return Load(taps + (row * 3 + column) * tap_stride); }
};

template <int kSide, class In, bool kClipped>
struct InputSquare : Planes<kSide> {
  const In* image;
  int64_t y, x, height, width, channels;
  float zero_point;

  HWY_INLINE Floats Get(int row, int column) const {
    if (kClipped && (y + row < 0 || y + row >= height || x + column < 0 || x + column >= width)) return Splat(0);
    return LoadAsFloat(image + ((y + row) * width + x + column) * channels, Splat(zero_point));
  }
};

template <int kSide, class Out>
struct OutputSquare : Planes<kSide> {
  Writer<Out> write;
  Floats bias;
  int64_t corner, row_stride, column_stride, rows, columns, lanes;

  HWY_INLINE void Put(int row, int column, Floats values) const {
    if (row < rows && column < columns) write(values + bias, corner + row * row_stride + column * column_stride, lanes);
  }
};

template <int kSide>
void TransformFilter(const float* taps, int64_t count, float* planes, int64_t plane_stride) {
  for (int64_t i = 0; i < count; i += kLanes) {
    TransformSquare<3, kSide + 2, LineTransform<kSide>::TransformFilterLine>(FilterSquare<kSide>{{planes + i, plane_stride}, taps + i, count});
  }
}

template <int kSide, class In, bool kClipped>
HWY_INLINE void TransformInputTile(InputSquare<kSide, In, kClipped> square) {
  for (int64_t channel = 0; channel < square.channels; channel += kLanes) {
    TransformSquare<kSide + 2, kSide + 2, LineTransform<kSide>::TransformInputLine>(square);
    square.image += kLanes;
    square.first += kLanes;
  }
}

template <int kSide, class In>
void TransformInput(const Images& images, const OutputGeometry& output_geometry, const WinogradTiles& tiles) {
  const int64_t height = images.height, width = images.width, channels = images.channels;
  const auto zero_point = static_cast<float>(images.zero_point);
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    const TileCorner corner(output_geometry, kSide, tiles.first + tile);
    const int64_t y = corner.y - output_geometry.top, x = corner.x - output_geometry.left;
    const In* image = static_cast<const In*>(images.data) + corner.image * height * width * channels;
    const Planes<kSide> planes = {tiles.planes + tile * tiles.channels, tiles.plane_stride};
    if (y >= 0 && x >= 0 && y + kSide + 2 <= height && x + kSide + 2 <= width) {
      TransformInputTile<kSide, In, false>({planes, image, y, x, height, width, channels, zero_point});
    } else {
      TransformInputTile<kSide, In, true>({planes, image, y, x, height, width, channels, zero_point});
    }
  }
}

template <int kSide, class Out>
void TransformOutput(const WinogradTiles& tiles, const OutputGeometry& output_geometry, const Epilogue& epilogue) {
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    const TileCorner corner(output_geometry, kSide, tiles.first + tile);
    const int64_t pixel = (corner.image * output_geometry.height + corner.y) * output_geometry.width + corner.x;
    for (int64_t channel = 0; channel < tiles.channels; channel += kLanes) {
      TransformSquare<kSide + 2, kSide, LineTransform<kSide>::TransformOutputLine>(OutputSquare<kSide, Out>{
          {tiles.planes + tile * tiles.channels + channel, tiles.plane_stride},
          Writer<Out>(epilogue),
          Load(epilogue.bias + channel),
          pixel * epilogue.stride + channel,
          output_geometry.width * epilogue.stride,
          epilogue.stride,
          output_geometry.height - corner.y,
          output_geometry.width - corner.x,
          tiles.channels - channel});
    }
  }
}

void WinogradFilter(int64_t side, const float* taps, int64_t count, float* planes, int64_t plane_stride) {
  (side == 2 ? &TransformFilter<2> : &TransformFilter<4>)(taps, count, planes, plane_stride);
}

template <int kSide>
auto ChooseInputTransform(Element element) {
  if (element == Element::kFloat) return &TransformInput<kSide, float>;
  return element == Element::kInt8 ? &TransformInput<kSide, int8_t> : &TransformInput<kSide, uint8_t>;
}

void WinogradInput(const Images& images, const OutputGeometry& output_geometry, const WinogradTiles& tiles) {
  (tiles.side == 2 ? ChooseInputTransform<2>(images.element) : ChooseInputTransform<4>(images.element))(images, output_geometry, tiles);
}

template <int kSide>
auto ChooseOutputTransform(Element element) {
  return element == Element::kFloat ? &TransformOutput<kSide, float> : &TransformOutput<kSide, uint8_t>;
}

void WinogradOutput(const WinogradTiles& tiles, const OutputGeometry& output_geometry, const Epilogue& epilogue) {
  (tiles.side == 2 ? ChooseOutputTransform<2>(epilogue.element) : ChooseOutputTransform<4>(epilogue.element))(tiles, output_geometry, epilogue);
}

bool AreFinite(const float* values, int64_t count, const std::array<int64_t, 4>& offsets) {
  constexpr float kHeadroom = 0x1p16f;  // Values near the largest float could overflow in the other planes.
  Floats nan_probe = Splat(0);
  for (int64_t i = 0; i < count; i += kLanes) {
    const Floats sum = (Load(values + offsets[0] + i) + Load(values + offsets[1] + i)) + (Load(values + offsets[2] + i) + Load(values + offsets[3] + i));
    nan_probe = hn::MulAdd(KeepFirstLanes(sum * Splat(kHeadroom), count - i, Splat(0)), Splat(0), nan_probe);
  }
  return hn::AllFalse(kFloats, hn::IsNaN(nan_probe));
}
