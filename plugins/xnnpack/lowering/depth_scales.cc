#include "lowering/depth_scales.h"

#include <bit>

namespace tenon::xnnpack {
namespace {

struct FilterStatistics {
  std::vector<float> magnitudes;  // The largest at each index of the depth.
  double effective_values = 0;    // The sum of NormalizedGemm::measure_row.
  int64_t nonzero_row_count = 0;
};

FilterStatistics MeasureFilter(const Builder& builder, const Filter& filter, const NormalizedGemm& gemm, int64_t depth,
                               const float* rows) {
  // A large filter is released as it is read, since packing will read it again only a chunk at a time.
  const bool releases_pages = rows == filter.values.data<void>() && GetTensorBytes(filter.values) > (12 << 20);
  const int64_t row_count = filter.values.count() / depth, chunk_rows = CeilDiv(1 << 18, depth);
  const Workers workers = builder.MakePackingWorkers(filter.values);
  std::vector<FilterStatistics> parts(workers.count(), {std::vector<float>(RoundUp(depth, gemm.panel_width))});
  workers.ForEach(CeilDiv(row_count, chunk_rows), [&](int64_t worker, int64_t chunk) {
    const int64_t begin = chunk * chunk_rows, end = std::min(begin + chunk_rows, row_count);
    FilterStatistics part = std::move(parts[worker]);  // On the stack, where no other worker shares its cache line.
    for (int64_t row = begin; row < end; ++row) {
      const float effective_values = gemm.measure_row(rows + row * depth, depth, part.magnitudes.data());
      // Whole numbers, so that the sum does not depend on how the workers divide the rows.
      part.effective_values += std::ceil(effective_values);
      part.nonzero_row_count += effective_values != 0;
    }
    parts[worker] = std::move(part);
    if (releases_pages) plugin::host->done_with(rows + begin * depth, 4 * (end - begin) * depth);
  });
  FilterStatistics& total = parts[0];
  for (const FilterStatistics& part : std::span(parts).subspan(1)) {
    std::ranges::transform(total.magnitudes, part.magnitudes, total.magnitudes.begin(), std::ranges::max);
    total.effective_values += part.effective_values;
    total.nonzero_row_count += part.nonzero_row_count;
  }
  return std::move(total);
}

// Writes the rows' scales and then the panels', or leaves them 0 if the filter is unsuitable.
void ComputeDepthScales(const FilterStatistics& statistics, int64_t depth, float* scales) {
  // An output of a sparse filter, such as a mel filterbank, may be far smaller than the inputs that it does not read.
  constexpr double kMinDensity = 0.125;
  const bool is_dense =
      statistics.effective_values > kMinDensity * static_cast<double>(statistics.nonzero_row_count * depth);
  const float largest = std::ranges::max(statistics.magnitudes);
  if (!is_dense || largest < 0x1p-30f || largest > 0x1p30f) return;
  for (int64_t i = 0; i < depth; ++i) {
    // A power of two, so that scaling is exact, and at most 1, so that no input overflows.
    constexpr uint32_t kExponentBits = 0x7f800000;
    const float ratio = std::max(statistics.magnitudes[i] / largest, 0x1p-40f);
    const auto scale = std::bit_cast<float>(std::bit_cast<uint32_t>(ratio) & kExponentBits);
    scales[i] = statistics.magnitudes[i] == 0 ? 0 : scale;
    scales[depth + i] = 1 / scale;
  }
}

}  // namespace

NormalizedFormat PackDepthScales(Builder& builder, Node node, const Filter& filter, const NormalizedGemm* gemm,
                                 int64_t depth, const std::function<const float*()>& get_rows) {
  if (!gemm) return {};
  const float* const scales = builder.weights().GetOrCreate<float>(
      {node, "depth scales", filter.use, depth}, 2 * depth,
      [&](float* to) { ComputeDepthScales(MeasureFilter(builder, filter, *gemm, depth, get_rows()), depth, to); });
  return scales[depth] == 0 ? NormalizedFormat() : NormalizedFormat{gemm, scales, scales + depth};
}

}  // namespace tenon::xnnpack
