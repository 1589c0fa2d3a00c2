#include "highway/steps/rounded_input.h"

#include "steps/extreme_values.h"

namespace tenon::xnnpack {

size_t RoundedInputStep::Resize(Graph sized) {
  ScratchLayout layout;
  layout.Add(static_cast<int64_t>(layer_->Resize(sized)));  // It declines an empty input.
  const Tensor input = sized.tensor(plan_.input);
  image_count_ = input.dim(0);
  image_size_ = input.count() / image_count_;
  workers_.SetWorkEstimate(Workers::kMoveCost * static_cast<double>(image_size_));
  worker_ranges_ = layout.Add(8 * workers_.count());
  rounded_images_ = layout.Add(4 * input.count());
  return layout.size();
}

std::array<float, 2> RoundedInputStep::FindImageRange(const float* image, float* worker_ranges) const {
  std::fill_n(worker_ranges, 2 * workers_.count(), 0);
  workers_.ForEachRange(image_size_, [&](int64_t worker, int64_t begin, int64_t end) {
    float* const range = worker_ranges + 2 * worker;
    const auto [min, max] = FindRange(std::span(image + begin, end - begin));
    std::ranges::copy(FindRange(std::array{min, max, range[0], range[1]}), range);
  });
  return FindRange(std::span(worker_ranges, 2 * workers_.count()));
}

void RoundedInputStep::RoundImage(const float* image, std::array<float, 2> range, float* rounded) const {
  const float scale = (range[1] - range[0]) / 255;
  if (!std::isnormal(scale)) return static_cast<void>(std::copy_n(image, image_size_, rounded));
  const ElementFormat format = {Element::kUint8, scale, std::round(-range[0] / scale), 0, 255};
  workers_.ForEachCacheLineRange(image_size_, [&](int64_t begin, int64_t end) {
    std::array<uint8_t, 4096> levels;
    for (; begin < end; begin += std::ssize(levels)) {
      const int64_t count = std::min(std::ssize(levels), end - begin);
      plan_.kernels->from_float(format, image + begin, count, levels.data());
      plan_.kernels->to_float(format, levels.data(), count, rounded + begin);
    }
  });
}

void RoundedInputStep::Run(const Memory& memory) {
  auto* const worker_ranges = reinterpret_cast<float*>(memory.scratch + worker_ranges_);
  auto* const rounded = reinterpret_cast<float*>(memory.scratch + rounded_images_);
  for (int64_t offset = 0; offset < image_count_ * image_size_; offset += image_size_) {
    const float* const image = memory.data(plan_.input) + offset;
    RoundImage(image, FindImageRange(image, worker_ranges), rounded + offset);
  }
  Memory layer_memory = memory;
  layer_memory.rounded_input = rounded;
  layer_->Run(layer_memory);
}

}  // namespace tenon::xnnpack
