// A row of a tile of a GEMM, as `pack` writes it and `convolve` reads it.

#define PASTE_TOKENS(a, b) a##b
#define PASTE(a, b) PASTE_TOKENS(a, b)
#define AS_WIDE_AS_TILE(name) PASTE(name, TILE_COLUMNS)

#if FP16_GEMM
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define WEIGHT half
#else
#define WEIGHT float
#endif

typedef WEIGHT Weight;
typedef AS_WIDE_AS_TILE(WEIGHT) Weights;
typedef AS_WIDE_AS_TILE(float) Columns;

// As Load and Store, these touch no more than `count` elements.
HELPER Columns LoadColumns(global const float* from, int stride, int count) {
#if TILE_COLUMNS == 8
  return Load(from, stride, count);
#else
  return (float16)(Load(from, stride, count),
                   count > kLanes ? Load(from + kLanes * stride, stride, count - kLanes) : 0);
#endif
}

HELPER void StoreColumns(Columns values, Bounds bounds, global float* to, int count) {
  values = values < bounds.low ? bounds.low : values;
  values = values > bounds.high ? bounds.high : values;
#if TILE_COLUMNS == 8
  Store(values, to, 1, count);
#else
  Store(values.lo, to, 1, count);
  if (count > kLanes) Store(values.hi, to + kLanes, 1, count - kLanes);
#endif
}
