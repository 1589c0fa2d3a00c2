#include "lowering/dynamic_range.h"

#include <bit>
#include <cstring>
#include <numeric>

#include "lowering/method.h"
#include "lowering/packing.h"

namespace tenon::xnnpack {
namespace {

// Unlike XNNPACK's, these kernels take blocks whose scale is negative or 0, as GGML's Q4_0 has.
bool IsDynamicRangeMatrix(const Filter& filter) {
  const int64_t block_size = filter.values.raw().block_size;
  if (block_size == 0) return filter.is_matrix() && filter.is_symmetric();
  const std::span<const int32_t> zero_points = filter.values.zero_points();
  return filter.use == Filter::kMatrix && filter.values.type() == TENON_INT4 && block_size % kSliceDepth == 0 &&
         filter.depth() % block_size == 0 && std::ranges::fold_left(zero_points, 0, std::bit_or()) == 0;
}

// Its filter has the layout of a matrix, whose rows of activations come from im2col.
bool IsDynamicRangeConvolution(const Builder& builder, Node node, const Filter& filter) {
  // With VNNI the kernels would round a rounded input to 8 bits again. Only those for plain AVX2 are sure to keep 16.
  if (NeedsRoundedInput(node) && (builder.kernels() != FindAvx2Kernels() || filter.values.type() != TENON_INT8))
    return false;
  return filter.use == Filter::kConvolution && filter.IsDynamicOn(node.input(0)) && GetGroupCount(node) == 1 &&
         ChooseMethod(builder, node) == Method::kXnn;
}

// Rounds a value of magnitude below 65504 to float16. One below 2^-14 may have an error of up to 2^-15. A cast would
// call a library function, since this code is compiled without F16C.
uint16_t RoundToFloat16(float value) {
  constexpr int32_t kExponentBiasDifference = (127 - 15) << 23;
  const auto bits = std::bit_cast<int32_t>(value);
  const int32_t magnitude = std::max((bits & INT32_MAX) - kExponentBiasDifference + (1 << 12), 0) >> 13;
  return static_cast<uint16_t>((bits >> 16 & 0x8000) | magnitude);
}

void XorLine(const int32_t* __restrict from, int32_t bits, int32_t* __restrict to) {
  for (int64_t i = 0; i < kLineWords; ++i) to[i] = from[i] ^ bits;
}

class QuantizedMatrixPacker {
 public:
  QuantizedMatrixPacker(Builder& builder, const Filter& filter, int64_t panel_width)
      : builder_(builder),
        filter_(filter),
        workers_(builder.MakePackingWorkers(filter.values)),
        depth_(filter.depth()),
        columns_(filter.channels()),
        panel_width_(panel_width),
        panel_count_(CeilDiv(columns_, panel_width)),
        value_bits_(filter.values.type() == TENON_INT4 ? 4 : 8),
        step_count_(RoundUp(depth_, kSliceDepth) * value_bits_ / 32),
        stream_stride_(panel_count_ * step_count_ / kStreamCount * panel_width),
        block_size_(filter.values.raw().block_size != 0 ? filter.values.raw().block_size : depth_),
        block_count_(depth_ / block_size_) {}

  QuantizedMatrix Pack(Node node) const {
    PackedWeights& weights = builder_.weights();
    const auto make_key = [&](std::string_view name) { return WeightKey(node, name, filter_.use, panel_width_); };
    QuantizedMatrix matrix = {
        .depth = depth_, .columns = columns_, .panel_count = panel_count_, .stream_stride = stream_stride_};
    matrix.column_scales = weights.GetOrCreate<float>(make_key("column scales"), columns_, [&](float* scales) {
      workers_.ForEach(columns_, [&](int64_t, int64_t column) { scales[column] = ChooseColumnScale(column); });
    });
    // As `reference` and LiteRT do, so that results agree closely.
    if (value_bits_ == 8 && node.op() == "FULLY_CONNECTED" && node.Int("asymmetric_quantize_inputs") != 0) {
      matrix.column_sums =
          weights.GetOrCreate<float>(make_key("column sums"), columns_, [&](float* sums) { SumColumns(sums); });
    }
    if (value_bits_ == 4) {
      matrix.block_count = block_count_;
      matrix.slices_per_block = CeilDiv(block_size_, kSliceDepth);
      matrix.block_scales =
          weights.GetOrCreate<uint16_t>(make_key("block scales"), panel_count_ * block_count_ * panel_width_,
                                        [&](uint16_t* scales) { PackBlockScales(matrix.column_scales, scales); });
    }
    matrix.words = weights.GetOrCreate<int32_t>(make_key("streams"), kStreamCount * stream_stride_,
                                                [&](int32_t* words) { PackWords(words); });
    return matrix;
  }

 private:
  std::span<const float> GetStoredScales(int64_t column) const {
    const std::span<const float> scales = filter_.values.scales();
    return scales.size() == 1 ? scales : scales.subspan(column * block_count_, block_count_);
  }

  // For int4, this puts the column's largest block scale at 2^14, near the top of float16's range.
  float ChooseColumnScale(int64_t column) const {
    if (value_bits_ == 8) return GetStoredScales(column)[0];
    float largest = 0x1p-112f;  // Keeps the result normal.
    for (const float scale : GetStoredScales(column)) largest = std::max(largest, std::abs(scale));
    return largest * 0x1p-14f;
  }

  void SumColumns(float* sums) const {
    constexpr int64_t kChunkSize = 256;  // Its sum fits in 16 bits, which vectorizes several times better.
    workers_.ForEach(columns_, [&](int64_t, int64_t column) {
      const int8_t* const values = filter_.values.data<int8_t>() + column * depth_;
      int64_t sum = 0;
      for (int64_t first = 0; first < depth_; first += kChunkSize) {
        sum += std::accumulate(values + first, values + std::min(first + kChunkSize, depth_), int16_t{0});
      }
      sums[column] = static_cast<float>(sum);
    });
  }

  void PackBlockScales(const float* column_scales, uint16_t* block_scales) const {
    workers_.ForEach(panel_count_ * panel_width_, [&](int64_t, int64_t column) {
      uint16_t* const to = block_scales + column / panel_width_ * block_count_ * panel_width_ + column % panel_width_;
      const int64_t stored_column = std::min(column, columns_ - 1);  // The padding repeats the last column.
      const std::span<const float> scales = GetStoredScales(stored_column);
      const float factor = 1 / column_scales[stored_column];
      for (int64_t block = 0; block < block_count_; ++block) {
        to[block * panel_width_] = RoundToFloat16(scales[block] * factor);
      }
    });
  }

  // Copies a panel's columns to the start of consecutive rows of `step_count_` words.
  void GatherColumns(int64_t panel, uint8_t* rows) const {
    const int64_t first = panel * panel_width_, count = std::min(panel_width_, columns_ - first);
    const int64_t row_bytes = 4 * step_count_, stored_bytes = depth_ * value_bits_ / 8;
    if (count < panel_width_ || stored_bytes < row_bytes) std::fill_n(rows, panel_width_ * row_bytes, 0);
    if (filter_.use != Filter::kTransposedMatrix && depth_ * value_bits_ % 8 == 0) {
      for (int64_t i = 0; i < count; ++i) {
        std::memcpy(rows + i * row_bytes, filter_.values.data<uint8_t>() + (first + i) * stored_bytes, stored_bytes);
      }
      return;
    }
    const int64_t column_stride = filter_.GetIndex(1, 0), term_stride = filter_.GetIndex(0, 1);
    for (int64_t term = 0; term < depth_; ++term) {
      for (int64_t i = 0; i < count; ++i) {
        const auto value =
            static_cast<uint8_t>(filter_.GetSignedValue((first + i) * column_stride + term * term_stride));
        uint8_t& byte = rows[i * row_bytes + term * value_bits_ / 8];
        byte = value_bits_ == 8 ? value : term % 2 == 0 ? value & 0x0f : byte | value << 4;
      }
    }
  }

  // `buffer` has the capacity for two panels.
  void PackPanel(int64_t panel, int32_t* buffer, int32_t* words) const {
    const int64_t width = panel_width_;
    int32_t* const steps = buffer + step_count_ * width;
    GatherColumns(panel, reinterpret_cast<uint8_t*>(buffer));
    builder_.kernels()->pack(buffer, 4 * step_count_, width, step_count_, PackedFormat::kU8S8x4, steps);
    const auto sign_bits = static_cast<int32_t>(value_bits_ == 4 ? 0x88888888 : 0x80808080);
    for (int64_t stream = 0; stream < kStreamCount; ++stream) {
      int32_t* to = words + stream * stream_stride_ + panel * step_count_ / kStreamCount * width;
      for (int64_t step = stream; step < step_count_; step += kStreamCount) {
        for (int64_t column = 0; column < width; column += kLineWords, to += kLineWords) {
          XorLine(steps + step * width + column, sign_bits, to);
        }
      }
    }
  }

  // Releases the stored weights group by group, to reduce peak memory.
  void PackWords(int32_t* words) const {
    const int64_t panel_words = step_count_ * panel_width_, panel_bytes = panel_width_ * depth_ * value_bits_ / 8;
    const int64_t group_size = RoundUp(CeilDiv(2 << 20, panel_bytes), workers_.count());
    std::vector<int32_t> buffers(workers_.count() * 2 * panel_words);
    for (int64_t first = 0; first < panel_count_; first += group_size) {
      workers_.ForEach(std::min(group_size, panel_count_ - first), [&](int64_t worker, int64_t index) {
        PackPanel(first + index, &buffers[worker * 2 * panel_words], words);
      });
      if (filter_.use == Filter::kMatrix && first + group_size < panel_count_) {
        plugin::host->done_with(filter_.values.data<std::byte>() + first * panel_bytes, group_size * panel_bytes);
      }
    }
    ReleaseConstantPages(filter_.values);
  }

  Builder& builder_;
  const Filter& filter_;
  Workers workers_;
  int64_t depth_, columns_, panel_width_, panel_count_;
  int64_t value_bits_, step_count_, stream_stride_;
  int64_t block_size_, block_count_;  // Without blockwise scales, a column is one block.
};

}  // namespace

std::optional<DynamicRangePlan> PlanDynamicRangeMatmul(Builder& builder, Node node) {
  const Filter filter = GetLayerFilter(node);
  if (builder.prefers_xnn() || !IsFloat(node.input(0))) return std::nullopt;
  if (!IsDynamicRangeMatrix(filter) && !IsDynamicRangeConvolution(builder, node, filter)) return std::nullopt;
  const DynamicRangeKernels* kernels = FindDynamicRangeKernels(*builder.kernels(), filter.values.type() == TENON_INT4);
  if (!kernels) return std::nullopt;
  return DynamicRangePlan{kernels, DescribeLayer(builder, node, filter), filter,
                          QuantizedMatrixPacker(builder, filter, kernels->panel_width).Pack(node),
                          IsPointwise(node) ? nullptr : builder.kernels()};
}

}  // namespace tenon::xnnpack
