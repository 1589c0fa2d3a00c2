#include "tools/cli/files/image_decoder.h"

#include <cstdio>
// jpeglib.h needs FILE, and jerror.h needs jpeglib.h.
#include <jpeglib.h>
//
#include <jerror.h>
#include <libexif/exif-data.h>
#include <spng.h>

#include <algorithm>
#include <memory>
#include <stdexcept>

#include "core/base/errors.h"

namespace tenon::cli {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kExifPrefix = "Exif\0\0"sv;

Image AllocateImage(uint32_t width, uint32_t height) {
  constexpr uint64_t kMaxPixels = 1 << 28;
  const uint64_t pixel_count = uint64_t{width} * height;
  if (pixel_count > kMaxPixels) {
    throw std::runtime_error(fmt::format("{}x{} exceeds the limit of {} pixels", width, height, kMaxPixels));
  }
  return {static_cast<int>(width), static_cast<int>(height), std::vector<Pixel>(pixel_count)};
}

// From 1 to 8. `exif` starts with kExifPrefix.
int ReadOrientation(std::string_view exif) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(exif.data()), exif.size()), exif_data_unref);
  const ExifEntry* entry = data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
}

Image ApplyOrientation(Image stored, int orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  const bool flips_columns = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool flips_rows = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool transposes = orientation >= 5;
  Image oriented = transposes ? AllocateImage(stored.height, stored.width) : AllocateImage(stored.width, stored.height);
  for (int y = 0; y < stored.height; ++y) {
    for (int x = 0; x < stored.width; ++x) {
      const int row = flips_rows ? stored.height - 1 - y : y;
      const int column = flips_columns ? stored.width - 1 - x : x;
      oriented.pixels[transposes ? column * oriented.width + row : row * oriented.width + column] =
          stored.pixels[y * stored.width + x];
    }
  }
  return oriented;
}

Image DecodePng(std::string_view file) {
  const auto check = [](int code) {
    if (code != 0) throw std::runtime_error(spng_strerror(code));
  };
  const std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)> png(spng_ctx_new(0), spng_ctx_free);
  spng_ihdr header;
  check(spng_set_png_buffer(png.get(), file.data(), file.size()));
  check(spng_get_ihdr(png.get(), &header));
  Image image = AllocateImage(header.width, header.height);
  check(spng_decode_image(png.get(), image.pixels.data(), image.pixels.size() * sizeof(Pixel), SPNG_FMT_RGBA16,
                          SPNG_DECODE_TRNS));
  check(spng_decode_chunks(png.get()));  // Verifies the last checksum of the pixels.
  spng_exif exif;
  if (spng_get_exif(png.get(), &exif) != 0) return image;
  return ApplyOrientation(std::move(image), ReadOrientation(std::string(kExifPrefix).append(exif.data, exif.length)));
}

void ThrowJpegError(j_common_ptr jpeg) {
  char message[JMSG_LENGTH_MAX];
  jpeg->err->format_message(jpeg, message);
  throw std::runtime_error(message);
}

// libjpeg only warns about damaged pixel data. It also warns about oddities in the headers that cameras write.
void HandleJpegMessage(j_common_ptr jpeg, int level) {
  const int code = jpeg->err->msg_code;
  const bool is_in_header = reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number == 0;
  const bool is_harmless = code == JWRN_NOT_SEQUENTIAL || (is_in_header && code != JWRN_JPEG_EOF);
  if (level < 0 && !is_harmless) ThrowJpegError(jpeg);
}

Image DecodeJpeg(std::string_view file) {
  jpeg_error_mgr errors;
  jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&errors)};
  errors.error_exit = ThrowJpegError;
  errors.emit_message = HandleJpegMessage;
  jpeg_create_decompress(&jpeg);
  const std::unique_ptr<jpeg_decompress_struct, decltype(&jpeg_destroy_decompress)> owner(&jpeg,
                                                                                          jpeg_destroy_decompress);
  jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(file.data()), file.size());
  jpeg_save_markers(&jpeg, JPEG_APP0 + 1, 0xFFFF);
  jpeg_read_header(&jpeg, TRUE);
  int orientation = 1;
  for (jpeg_saved_marker_ptr marker = jpeg.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view content(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (content.starts_with(kExifPrefix)) orientation = ReadOrientation(content);
  }

  const bool is_cmyk = jpeg.out_color_space == JCS_CMYK;
  if (!is_cmyk) jpeg.out_color_space = JCS_EXT_RGBA;
  Image image = AllocateImage(jpeg.image_width, jpeg.image_height);
  std::vector<std::array<JSAMPLE, 4>> row(image.width);
  jpeg_start_decompress(&jpeg);
  for (auto pixel = image.pixels.begin(); pixel != image.pixels.end();) {
    JSAMPROW first_sample = row.front().data();
    jpeg_read_scanlines(&jpeg, &first_sample, 1);
    // CMYK is stored inverted, so the fourth sample scales the others. Without it, that sample is an alpha of 255.
    for (const auto [red, green, blue, factor] : row) {
      const auto widen = [factor](int sample) { return static_cast<uint16_t>(sample * factor * 257 / 255); };
      *pixel++ = {widen(red), widen(green), widen(blue), UINT16_MAX};
    }
  }
  jpeg_finish_decompress(&jpeg);
  return ApplyOrientation(std::move(image), orientation);
}

}  // namespace

Result<Image> DecodeImage(std::span<const std::byte> file) {
  const std::string_view content(reinterpret_cast<const char*>(file.data()), file.size());
  try {
    return content.starts_with("\xFF\xD8") ? DecodeJpeg(content) : DecodePng(content);
  } catch (const std::runtime_error& error) {
    return MakeInvalidInputError("the image cannot be decoded as PNG or JPEG: {}. Save or copy it again.",
                                 error.what());
  }
}

}  // namespace tenon::cli
