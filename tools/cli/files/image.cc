#include "tools/cli/files/image.h"

#include <stb_image_resize.h>

#include <algorithm>
#include <climits>
#include <sstream>
#include <utility>

#include "core/base/errors.h"
#include "core/base/text.h"
#include "tenon/benchmark_input.h"
#include "tools/cli/files/image_decoder.h"
#include "tools/cli/text/tensors.h"

namespace tenon::cli {
namespace {

// The image layout that an input requires. A size of -1 is dynamic.
struct Layout {
  int height;
  int width;
  int channels;
  bool channels_first;
};

Result<Layout> GetImageLayout(const TensorInfo& input) {
  std::vector<int> sizes;
  for (const Dimension& dimension : input.shape.value_or(std::vector<Dimension>())) sizes.push_back(dimension.size);
  if (sizes.size() == 4 && (sizes[0] == 1 || sizes[0] == -1)) sizes.erase(sizes.begin());
  const auto is_channels = [](int size) { return size == 1 || size == 3 || size == 4; };
  if (sizes.size() == 3 && !std::ranges::contains(sizes, 0)) {
    if (is_channels(sizes[2])) return Layout{sizes[0], sizes[1], sizes[2], false};
    if (is_channels(sizes[0])) return Layout{sizes[1], sizes[2], sizes[0], true};
  }
  return MakeInvalidInputError("an image needs an input of [1,H,W,C] or [1,C,H,W] with 1, 3 or 4 channels, not {}",
                               FormatShape(input));
}

// One channel is the luma of ITU-R BT.601, with weights that sum to 65,536 so that grey is unchanged.
std::vector<uint16_t> SelectChannels(const Image& image, int channel_count) {
  std::vector<uint16_t> samples;
  samples.reserve(image.pixels.size() * channel_count);
  for (const Pixel& pixel : image.pixels) {
    if (channel_count == 1) {
      samples.push_back((19595U * pixel[0] + 38470U * pixel[1] + 7471U * pixel[2] + 32768U) >> 16);
    } else {
      samples.append_range(std::span(pixel).first(channel_count));
    }
  }
  return samples;
}

// Sets the layout's dynamic sizes.
Result<std::vector<uint16_t>> DecodePixels(std::span<const std::byte> file, Layout& layout, std::string& remark) {
  TENON_ASSIGN(const Image image, DecodeImage(file));
  std::vector<uint16_t> samples = SelectChannels(image, layout.channels);
  if (layout.width < 0) layout.width = image.width;
  if (layout.height < 0) layout.height = image.height;
  if (layout.width == image.width && layout.height == image.height) return samples;

  const int64_t count = int64_t{layout.width} * layout.height;
  if (std::cmp_greater(count, INT_MAX / sizeof(Pixel)))
    return MakeInvalidInputError("{}x{} is too large an image", layout.width, layout.height);
  std::vector<uint16_t> scaled(count * layout.channels);
  remark = fmt::format("scaled from {}x{} to {}x{}, ", image.width, image.height, layout.width, layout.height);
  if (stbir_resize_uint16_generic(samples.data(), image.width, image.height, 0, scaled.data(), layout.width,
                                  layout.height, 0, layout.channels, STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP,
                                  STBIR_FILTER_DEFAULT, STBIR_COLORSPACE_LINEAR, nullptr) == 0) {
    return MakeError(ErrorCode::kOutOfMemory, "there is not enough memory to scale the image");
  }
  return scaled;
}

PixelRange GetDefaultRange(DataType type) {
  if (type == DataType::kUInt8) return {0, 255};
  if (type == DataType::kInt8) return {-128, 127};
  return {};
}

}  // namespace

Result<PixelRange> ParsePixelRange(std::string_view text) {
  std::istringstream stream{std::string(text)};
  PixelRange range;
  char comma = 0;
  if (stream >> range.black >> comma >> range.white && comma == ',' && stream.eof()) return range;
  return MakeInvalidInputError("expected two numbers, such as -1,1, not {}", QuoteText(text));
}

Result<Array> ReadImage(std::span<const std::byte> file, const TensorInfo& input, std::optional<PixelRange> range) {
  using enum DataType;
  constexpr DataType kImageTypes[] = {kFloat32, kFloat16, kBFloat16, kUInt8, kInt8};
  if (!std::ranges::contains(kImageTypes, input.type) && !input.quantization) {
    return MakeInvalidInputError("an image needs a float, 8-bit or quantized input, not {}", NameOf(input.type));
  }
  Array array = {.type = input.type};
  TENON_ASSIGN(Layout layout, GetImageLayout(input));
  TENON_ASSIGN(const std::vector<uint16_t> pixels, DecodePixels(file, layout, array.remark));

  const bool as_stored = !range && BitsOf(input.type) == 8;
  const auto [black, white] = range.value_or(GetDefaultRange(input.type));
  array.remark += fmt::format("pixels as {} to {}", black, white);
  std::vector<float> values(pixels.size());
  const size_t plane = pixels.size() / layout.channels;
  for (size_t i = 0; i < pixels.size(); ++i) {
    const size_t target = layout.channels_first ? i % layout.channels * plane + i / layout.channels : i;
    values[target] = static_cast<float>(black + (double{white} - black) * pixels[i] / UINT16_MAX);
  }

  array.shape = {layout.height, layout.width};
  array.shape.insert(layout.channels_first ? array.shape.begin() : array.shape.end(), layout.channels);
  if (input.shape->size() == 4) array.shape.insert(array.shape.begin(), 1);
  const Quantization* quantization = input.quantization && !as_stored ? &*input.quantization : nullptr;
  if (quantization != nullptr && !quantization->per_tensor())
    return MakeInvalidInputError("an image needs an input with one scale, not {}", quantization->scales.size());
  array.bytes = EncodeValues(values, input.type, quantization);
  return array;
}

}  // namespace tenon::cli
