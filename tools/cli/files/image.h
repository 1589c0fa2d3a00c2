// PNG and JPEG files as inputs.
#pragma once

#include "tenon/description.h"
#include "tenon/result.h"
#include "tools/cli/files/array.h"

namespace tenon::cli {

// The dequantized values of a black and of a white pixel.
struct PixelRange {
  float black = 0;
  float white = 1;
};

Result<PixelRange> ParsePixelRange(std::string_view text);

// Takes the input's channels and layout, and is scaled to whichever of its height and width are fixed. With no range,
// 8-bit inputs get the pixels over their type's whole range, and others get 0 to 1.
Result<Array> ReadImage(std::span<const std::byte> file, const TensorInfo& input, std::optional<PixelRange> range);

}  // namespace tenon::cli
