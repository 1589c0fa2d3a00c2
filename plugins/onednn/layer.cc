#include "layer.h"

#include <atomic>

#include "tenon/plugin/loops.hpp"

namespace tenon::onednn {
namespace {

using plugin::CeilDiv;
using plugin::Node;
using plugin::Tensor;

int64_t GetValueBytes(const Arithmetic& arithmetic) { return &arithmetic == &kInt8 ? 1 : 4; }

bool IsPerTensorInt8(Tensor tensor) {
  return tensor.type() == TENON_INT8 && tensor.scales().size() == 1 && tensor.scales()[0] > 0 &&
         tensor.zero_points()[0] == static_cast<int8_t>(tensor.zero_points()[0]);
}

bool HasInt8Operands(Node node) {
  const Tensor weights = node.input(1), bias = node.input(2);
  const bool symmetric = weights.is_quantized() && weights.raw().block_size == 0 &&
                         std::ranges::all_of(weights.zero_points(), std::logical_not()) &&
                         (weights.scales().size() == 1 || weights.raw().quantized_axis == 0);
  constexpr int64_t kMaxDepth = 1 << 15;  // For sums of 32 bits.
  return IsPerTensorInt8(node.input(0)) && IsPerTensorInt8(node.output()) && weights.type() == TENON_INT8 &&
         symmetric && (!bias || bias.type() == TENON_INT32) && weights.count() / weights.dim(0) <= kMaxDepth;
}

bool HasFloatOperands(Node node) {
  return node.input(0).type() == TENON_FLOAT32 && node.output().type() == TENON_FLOAT32 &&
         (node.input(1).type() == TENON_FLOAT32 || node.input(1).type() == TENON_FLOAT16);
}

std::vector<float> ExpandConstant(Tensor constant) {
  std::vector<float> values(constant.count());
  if (plugin::host->expand(&constant.raw(), values.data()) == TENON_OK) return values;
  throw plugin::Failure(TENON_UNSUPPORTED, "cannot expand " + plugin::DescribeTensor(constant) + " to float32");
}

}  // namespace

plugin::UnsupportedReason GetUnsupportedReason(Node node) {
  if (node.op() != "CONV_2D" && node.op() != "FULLY_CONNECTED") return "onednn runs only CONV_2D and FULLY_CONNECTED";
  const Tensor input = node.input(0), weights = node.input(1), bias = node.input(2);
  for (const Tensor tensor : {weights, bias}) {
    if (auto reason = plugin::CheckConstant(tensor)) return reason;
  }
  if (weights.count() == 0) return "the weights are empty; expected at least one element";
  if (bias && bias.count() != weights.dim(0)) {
    return "the bias has " + std::to_string(bias.count()) + " values; expected one for each of " +
           std::to_string(weights.dim(0)) + " channels";
  }
  if (node.op() == "CONV_2D" && input.dim(3) >= 0 && input.dim(3) != weights.dim(3)) {
    return "the convolution is grouped, with " + std::to_string(weights.dim(3)) + " filter channels; expected " +
           std::to_string(input.dim(3));
  }
  if (node.Text("weights_format", "DEFAULT") != "DEFAULT") return "weights_format is shuffled; expected DEFAULT";
  if (auto reason = plugin::CheckActivationIsClamp(node)) return reason;
  if (HasFloatOperands(node) || HasInt8Operands(node)) return {};
  return "unsupported types or quantization (" + std::string(plugin::GetTypeName(input.type())) + " input, " +
         std::string(plugin::GetTypeName(weights.type())) +
         " weights); expected float32 with float weights, or int8 with symmetric int8 weights";
}

Layer::Layer(Node node, const Arithmetic& arithmetic)
    : arithmetic_(arithmetic),
      columns_(node.input(1).dim(0)),
      depth_(node.input(1).count() / columns_),
      slice_count_(CeilDiv(depth_ * arithmetic.terms, arithmetic.max_slice_terms)),
      // AMX takes rows in whole cache lines.
      slice_bytes_(CeilDiv(depth_ * arithmetic.terms * arithmetic.term_bytes, slice_count_ * 64) * 64),
      group_count_(CeilDiv(columns_, kMaxColumns)),
      group_columns_(CeilDiv(columns_, group_count_ * 16) * 16),
      large_tile_gemm_(arithmetic.types, kLargeTileRows, slice_bytes_ / arithmetic.term_bytes, group_columns_),
      small_tile_gemm_(arithmetic.types, kSmallTileRows, slice_bytes_ / arithmetic.term_bytes, group_columns_,
                       &large_tile_gemm_),
      library_scratch_bytes_(
          plugin::RoundUp(std::max(large_tile_gemm_.scratch_bytes(), small_tile_gemm_.scratch_bytes()), 64)),
      padding_(node.input(1).dim(-1) * GetValueBytes(arithmetic)),
      bias_(columns_),
      bounds_(plugin::GetStoredActivationBounds(node)) {
  group_count_ = CeilDiv(columns_, group_columns_);
  if (is_quantized()) {
    PrepareIntegers(node);
  } else if (node.input(2)) {
    bias_ = ExpandConstant(node.input(2));
  }
  PackWeights(node);
}

void Layer::PackWeights(Node node) {
  const auto key = plugin::WeightKey(node, "tiles", arithmetic_.terms, arithmetic_.types).SetProcessLocal();
  tiles_ =
      packed_weights_.GetOrCreate<std::byte>(key, group_count_ * slice_count_ * tile_bytes(), [&](std::byte* tiles) {
        const Tensor weights = node.input(1);
        const bool is_usable = is_quantized() || weights.type() == TENON_FLOAT32;
        PackTiles(is_usable ? weights.data<void>() : ExpandConstant(weights).data(), tiles);
        plugin::host->done_with(weights.data<void>(), plugin::GetTensorBytes(weights));
      });
}

void Layer::PackTiles(const void* weights, std::byte* tiles) const {
  for (int64_t first = 0; first < columns_; first += group_columns_) {
    std::vector<std::byte> rows(group_columns_ * row_bytes()), slice_rows(group_columns_ * slice_bytes_);
    for (int64_t row = 0; row < std::min(group_columns_, columns_ - first); ++row) {
      arithmetic_.encode_weights(
          static_cast<const std::byte*>(weights) + (first + row) * depth_ * GetValueBytes(arithmetic_), depth_,
          &rows[row * row_bytes()], depth_);
    }
    for (int64_t slice = 0; slice < slice_count_; ++slice, tiles += tile_bytes()) {
      for (int64_t row = 0; row < group_columns_; ++row) {
        std::copy_n(&rows[row * row_bytes() + slice * slice_bytes_], slice_bytes_, &slice_rows[row * slice_bytes_]);
      }
      large_tile_gemm_.Pack(slice_rows.data(), tiles);
    }
  }
}

void Layer::PrepareIntegers(Node node) {
  const Tensor input = node.input(0), weights = node.input(1), bias = node.input(2);
  const float step = node.output().scales()[0];
  const auto zero = static_cast<float>(node.output().zero_points()[0]);
  std::ranges::fill(padding_, input.zero_points()[0]);
  for (int64_t column = 0; column < columns_; ++column) {
    const int8_t* row = weights.data<int8_t>() + column * depth_;
    offsets_.push_back(-(input.zero_points()[0] + 128) * std::accumulate(row, row + depth_, 0));
    scales_.push_back(input.scales()[0] * weights.scales()[column % weights.scales().size()] / step);
    bias_[column] = zero + (bias ? static_cast<float>(bias.data<int32_t>()[column]) * scales_.back() : 0);
  }
}

void Layer::EncodeTile(const Im2Col& im2col, const void* input, int64_t first, int64_t count,
                       std::byte* scratch) const {
  const int64_t used_bytes = depth_ * arithmetic_.terms * arithmetic_.term_bytes;
  for (int64_t row = 0; row < count; ++row) {
    std::byte* const encoded = scratch + (slice_count_ == 1 ? row * slice_bytes_ : left_bytes() + 3 * sums_bytes());
    im2col.Encode(arithmetic_, input, padding_.data(), first + row, encoded);
    std::fill(encoded + used_bytes, encoded + row_bytes(), std::byte());
    if (slice_count_ == 1) continue;
    for (int64_t slice = 0; slice < slice_count_; ++slice) {
      std::copy_n(encoded + slice * slice_bytes_, slice_bytes_,
                  scratch + (slice * kLargeTileRows + row) * slice_bytes_);
    }
  }
}

void Layer::RunTile(int64_t first, int64_t count, int64_t group, void* output, std::byte* scratch) const {
  std::byte* const sums = scratch + left_bytes();
  const auto multiply_slice = [&](int64_t slice) {
    (count > kSmallTileRows ? large_tile_gemm_ : small_tile_gemm_)
        .Run(scratch + slice * kLargeTileRows * slice_bytes_, tiles_ + (group * slice_count_ + slice) * tile_bytes(),
             sums, sums + sums_bytes() + slicing_bytes());
  };
  if (slice_count_ == 1) {
    multiply_slice(0);
  } else {
    auto* const totals = reinterpret_cast<double*>(sums + sums_bytes());
    std::fill_n(totals, count * group_columns_, 0.0);
    for (int64_t slice = 0; slice < slice_count_; ++slice) {
      multiply_slice(slice);
      AddToTotals(reinterpret_cast<const float*>(sums), count * group_columns_, totals);
    }
    NarrowTotals(totals, count * group_columns_, reinterpret_cast<float*>(sums));
  }
  const int64_t column = group * group_columns_, width = std::min(group_columns_, columns_ - column);
  for (int64_t row = 0; row < count; ++row) {
    const int64_t from = row * group_columns_, to = (first + row) * columns_ + column;
    if (is_quantized()) {
      ApplyInt8Epilogue(reinterpret_cast<const int32_t*>(sums) + from, width,
                        {&bias_[column], &scales_[column], &offsets_[column], bounds_.min, bounds_.max},
                        static_cast<int8_t*>(output) + to);
    } else {
      ApplyFloatEpilogue(reinterpret_cast<const float*>(sums) + from, width,
                         {.bias = &bias_[column], .min = bounds_.min, .max = bounds_.max},
                         static_cast<float*>(output) + to);
    }
  }
}

void Layer::Run(const TenonThreads& threads, const Im2Col& im2col, const void* input, void* output,
                std::byte* scratch) const {
  const auto worker_count = static_cast<int64_t>(threads.worker_count);
  const int64_t block_count = CeilDiv(im2col.count(), kLargeTileRows);
  // With few rows, the columns are partitioned among workers too.
  const int64_t column_task_count = block_count < 4 * worker_count ? std::min(worker_count, group_count_) : 1;
  std::atomic<TenonCode> outcome = TENON_OK;
  plugin::ParallelFor(threads, block_count * column_task_count, [&](size_t worker, size_t task) {
    const int64_t first = static_cast<int64_t>(task) % block_count * kLargeTileRows,
                  column_task = static_cast<int64_t>(task) / block_count;
    const int64_t count = std::min(kLargeTileRows, im2col.count() - first);
    std::byte* const worker_scratch = scratch + worker * scratch_bytes();
    EncodeTile(im2col, input, first, count, worker_scratch);
    TenonMessage unused;
    const TenonCode code = plugin::Guard(&unused, [&] {
      for (int64_t group = column_task; group < group_count_; group += column_task_count)
        RunTile(first, count, group, output, worker_scratch);
    });
    if (code != TENON_OK) outcome = code;
  });
  if (outcome != TENON_OK) throw plugin::Failure(outcome, "oneDNN could not run a GEMM");
}

}  // namespace tenon::onednn
