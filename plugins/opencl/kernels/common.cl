// Comes after parameters.h, and before tiles.cl and each kernel. The macros that it does not define are the fields of
// Tuning.

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
#define HELPER static inline __attribute__((always_inline))
#define UNROLLED _Pragma("unroll") for

// An operand starts `name_at` elements into its buffer. One that is left out is a null buffer.
#define INPUT(name) global const float *name, ulong name##_at
#define OUTPUT(name) global float *name, ulong name##_at

#define LANE_NUMBERS ((int8)(0, 1, 2, 3, 4, 5, 6, 7))

// The groups are laid out in two dimensions, but form one flat index.
HELPER uint GetItemIndex(void) {
  return (get_group_id(2) * get_num_groups(1) + get_group_id(1)) * GROUP_SIZE + get_local_id(0);
}

// Removes the innermost coordinate from a flat index, and returns it.
HELPER int ExtractCoordinate(uint* index, uint extent) {
  const uint rest = *index / extent;
  const uint coordinate = *index - rest * extent;
  *index = rest;
  return coordinate;
}

// As ExtractCoordinate, with no division.
HELPER int ExtractCoordinateFast(uint* index, Divisor extent) {
  const uint rest = (ulong)*index * extent.multiplier >> extent.shift;
  const uint coordinate = *index - rest * extent.value;
  *index = rest;
  return coordinate;
}

// As ExtractCoordinate, for an axis that is split into chunks. Returns where the chunk starts.
HELPER int ExtractChunkStart(uint* index, uint extent, uint chunk_size) {
  return ExtractCoordinate(index, (extent + chunk_size - 1) / chunk_size) * chunk_size;
}

HELPER int GetInputIndex(Window window, int output, int tap) {
  return output * window.stride + tap * window.dilation - window.before;
}
HELPER bool IsInside(Window window, int input) { return (uint)input < (uint)window.input; }

HELPER int3 GetStrides(Axis axis) { return (int3)(axis.strides[0], axis.strides[1], axis.strides[2]); }

// The offset in each of the loop nest's tensors.
HELPER int3 GetOffsets(const LoopNest* nest, uint index) {
  int3 at = 0;
  UNROLLED(int axis = 0; axis < kMaxAxes; ++axis) {
    if (axis >= nest->rank) break;
    const int coordinate = axis + 1 == nest->rank ? index : ExtractCoordinate(&index, nest->axes[axis].extent);
    at += coordinate * GetStrides(nest->axes[axis]);
  }
  return at;
}

// The offsets of an item's vector, and in `w` how much of the row is left.
HELPER int4 GetVectorOffsets(const VectorizedLoopNest* nest, uint item) {
  const int x = ExtractChunkStart(&item, nest->row.extent, kLanes);
  return (int4)(GetOffsets(&nest->rows, item) + x * GetStrides(nest->row), nest->row.extent - x);
}

HELPER float8 GatherLanes(global const float* from, int8 at) {
  return (float8)(from[at.s0], from[at.s1], from[at.s2], from[at.s3], from[at.s4], from[at.s5], from[at.s6],
                  from[at.s7]);
}

// Touches no more than `count` elements, which is at least 1. Further lanes repeat the last.
HELPER float8 Load(global const float* from, int stride, int count) {
  if (stride == 1 && count >= kLanes) return vload8(0, from);
  if (stride == 0) return *from;
  return GatherLanes(from, min(LANE_NUMBERS, (int8)(count - 1)) * stride);
}

HELPER void Store(float8 values, global float* to, int stride, int count) {
  if (stride == 1 && count >= kLanes) {
    vstore8(values, 0, to);
    return;
  }
  float lanes[kLanes];
  vstore8(values, 0, lanes);
  UNROLLED(int lane = 0; lane < kLanes; ++lane) {
    if (lane < count) to[lane * stride] = lanes[lane];
  }
}

HELPER float8 KeepLanes(float8 values, int count, float others) { return LANE_NUMBERS < count ? values : others; }

// Unlike the built-in functions, these three keep a NaN.
HELPER float8 ComputeMaximum(float8 a, float8 b) { return a > b || a != a ? a : b; }
HELPER float8 ComputeMinimum(float8 a, float8 b) { return a < b || a != a ? a : b; }
HELPER float8 Clamp(float8 x, Bounds bounds) {
  const float8 raised = x < bounds.low ? bounds.low : x;
  return raised > bounds.high ? bounds.high : raised;
}

HELPER float8 ApplyReducer(int function, float8 a, float8 b) {
  switch (function) {
    case kAdd: return a + b;
    case kMultiply: return a * b;
    case kMaximum: return ComputeMaximum(a, b);
    default: return ComputeMinimum(a, b);
  }
}

// Combines all lanes of all the items in a reduction group, and returns the result to each. The whole work-group
// must call it.
HELPER float ReduceAcrossGroup(int function, float8 x, local float* shared) {
  x = ApplyReducer(function, x, x.s45670123);
  x = ApplyReducer(function, x, x.s23016745);
  x = ApplyReducer(function, x, x.s10325476);
#if REDUCTION_GROUP_SIZE > 1
  const int self = get_local_id(0);
  for (int distance = 1; distance < REDUCTION_GROUP_SIZE; distance *= 2) {
    shared[self] = x.s0;
    barrier(CLK_LOCAL_MEM_FENCE);
    x = ApplyReducer(function, x, shared[self ^ distance]);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
#endif
  return x.s0;
}

// The vectors of a row that this item of a reduction group handles. Adjacent items read adjacent vectors.
#define FOR_ITEM_VECTORS(x, length) \
  for (int x = get_local_id(0) % REDUCTION_GROUP_SIZE * kLanes; x < (length); x += REDUCTION_GROUP_SIZE * kLanes)

// Kahan's summation. Moves `partial` into `total`, and leaves the rounding error in `partial` for the next terms.
// A total that is not finite has no rounding error: computing one would turn an infinity into NaN.
#define CARRY(Type, total, partial)                                             \
  do {                                                                          \
    const Type carried = (total) + (partial);                                   \
    (partial) = fabs(carried) < INFINITY ? (partial) - (carried - (total)) : 0; \
    (total) = carried;                                                          \
  } while (false)

// The most terms that are added to a partial sum between two carries. They lose at most 5e-6 of it.
#define MAX_PARTIAL_TERMS 256

// Counts `count` more terms of a partial sum. Returns true if the sum must be carried before they are added.
HELPER bool NeedsCarry(int* partial_terms, int count) {
  const bool is_full = *partial_terms + count > MAX_PARTIAL_TERMS;
  *partial_terms = is_full ? count : *partial_terms + count;
  return is_full;
}

// Splits [0, length) into chunks [first, end) that each fit a partial sum.
#define FOR_CHUNKS(first, end, length)                                        \
  for (int first = 0, end = min(MAX_PARTIAL_TERMS, length); first < (length); \
       first = end, end = min(end + MAX_PARTIAL_TERMS, length))

// A sum over a row. It is carried in chunks, since a carry costs several additions.
typedef struct KahanSum {
  float8 carried, partial;
  int partial_terms;
} KahanSum;

#define ZERO_KAHAN_SUM {(float8)0, (float8)0, 0}

HELPER void AddToSum(KahanSum* total, float8 values, int count) {
  if (NeedsCarry(&total->partial_terms, 1)) CARRY(float8, total->carried, total->partial);
  total->partial += KeepLanes(values, count, 0);
}

// The sum over a reduction group. The whole work-group must call it.
HELPER float SumAcrossGroup(KahanSum total, local float* shared) {
  return ReduceAcrossGroup(kAdd, total.carried + total.partial, shared);
}
