// Decodes PNG and JPEG files to the pixels that a viewer shows.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "tenon/result.h"

namespace tenon::cli {

// Red, green, blue and alpha, each from 0 to 65,535.
using Pixel = std::array<uint16_t, 4>;

struct Image {
  int width = 0;
  int height = 0;
  std::vector<Pixel> pixels;
};

// Detects the format from the content, not the file's name, and applies the EXIF orientation. A damaged file is an
// error.
Result<Image> DecodeImage(std::span<const std::byte> file);

}  // namespace tenon::cli
