#include "tools/cli/files/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "core/base/errors.h"
#include "core/base/text.h"
#include "tenon/option_table.h"

namespace tenon::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

using enum DataType;
constexpr std::pair<DataType, std::string_view> kTypeCodes[] = {
    {kBool, "b1"},    {kInt8, "i1"},    {kInt16, "i2"},     {kInt32, "i4"},       {kInt64, "i8"},
    {kUInt8, "u1"},   {kUInt16, "u2"},  {kUInt32, "u4"},    {kUInt64, "u8"},      {kFloat16, "f2"},
    {kFloat32, "f4"}, {kFloat64, "f8"}, {kComplex64, "c8"}, {kComplex128, "c16"},
};

std::string_view GetTypeCode(DataType type) {
  for (const auto& [known, code] : kTypeCodes) {
    if (known == type) return code;
  }
  return {};
}

// The magic, two bytes of version, the header's length, the header, the data.
Result<std::string_view> FindHeader(std::string_view file) {
  if (!file.starts_with(kMagic) || file.size() < 12)
    return MakeInvalidInputError("the content is not a .npy file; write one with numpy.save");
  const int version = static_cast<uint8_t>(file[kMagic.size()]);
  if (version < 1 || version > 3) return MakeInvalidInputError("the .npy version is {}; expected 1 to 3", version);
  const size_t length_bytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, file.data() + kMagic.size() + 2, length_bytes);
  file.remove_prefix(kMagic.size() + 2 + length_bytes);
  if (length > file.size()) return MakeInvalidInputError("the file ends in its header");
  return file.substr(0, length);
}

// The header is a Python dictionary, whose values are a quoted string, a tuple and a word.
Result<std::string_view> FindHeaderField(std::string_view header, std::string_view key) {
  const size_t start = header.find_first_not_of(": ", header.find(':', header.find(key)));
  if (start == std::string_view::npos) return MakeInvalidInputError("the .npy header has no '{}'", key);
  header.remove_prefix(start);
  if (header.starts_with('(')) return header.substr(0, header.find(')') + 1);
  if (header.starts_with('\'') || header.starts_with('"')) return header.substr(1, header.find(header[0], 1) - 1);
  return header.substr(0, header.find_first_of(" ,}"));
}

Result<DataType> ParseTypeCode(std::string_view description) {
  for (const auto& [type, code] : kTypeCodes) {
    if (description.find_first_of("<>|=") == 0 && description.substr(1) == code) return type;
  }
  return MakeInvalidInputError("the dtype {} is not a numeric or boolean type", QuoteText(description));
}

void SwapBytes(Array& array) {
  const bool is_complex = array.type == kComplex64 || array.type == kComplex128;
  const int width = BitsOf(array.type) / (is_complex ? 16 : 8);
  for (auto number = array.bytes.begin(); number != array.bytes.end(); number += width) {
    std::reverse(number, number + width);
  }
}

// In Fortran order the first axis varies fastest.
void CopyFromFortranOrder(std::string_view data, Array& array) {
  const size_t width = BytesOf(array.type, 1);
  std::vector<int64_t> strides(array.shape.size(), 1);
  for (size_t axis = strides.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * array.shape[axis - 1];
  std::vector<int64_t> index(array.shape.size());
  int64_t target = 0;
  for (size_t source = 0; source < data.size(); source += width) {
    std::memcpy(&array.bytes[target * width], &data[source], width);
    for (size_t axis = 0; axis < index.size(); ++axis) {
      target += strides[axis];
      if (++index[axis] < array.shape[axis]) break;
      target -= std::exchange(index[axis], 0) * strides[axis];
    }
  }
}

}  // namespace

Result<Array> ParseNpy(std::span<const std::byte> file) {
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  TENON_ASSIGN(const std::string_view header, FindHeader(text));
  TENON_ASSIGN(const std::string_view description, FindHeaderField(header, "descr"));
  TENON_ASSIGN(const std::string_view fortran_order, FindHeaderField(header, "fortran_order"));
  TENON_ASSIGN(const std::string_view shape_text, FindHeaderField(header, "shape"));
  TENON_ASSIGN(const DataType type, ParseTypeCode(description));
  TENON_ASSIGN(const std::vector<int64_t> shape, ParseShape(shape_text));
  if (fortran_order != "True" && fortran_order != "False")
    return MakeInvalidInputError("'fortran_order' in the .npy header is {}; expected True or False",
                                 QuoteText(fortran_order));

  Array array = {.type = type, .shape = shape};
  const size_t start = header.data() + header.size() - text.data();
  if (ComputeDenseBytes(type, array.shape) != file.size() - start) {
    return MakeInvalidInputError("the file has {} bytes of data, which does not match {} [{}]", file.size() - start,
                                 NameOf(type), fmt::join(shape, ","));
  }
  array.bytes.assign(file.begin() + start, file.end());
  if (fortran_order == "True" && !array.bytes.empty()) CopyFromFortranOrder(text.substr(start), array);
  if (description.starts_with('>')) SwapBytes(array);
  if (type == kBool) std::ranges::replace_if(array.bytes, [](std::byte b) { return b != std::byte{0}; }, std::byte{1});
  return array;
}

bool IsNumpyType(DataType type) { return !GetTypeCode(type).empty(); }

std::string FormatNpyHeader(DataType type, std::span<const int64_t> shape) {
  std::string sizes;
  for (const int64_t size : shape) sizes += fmt::format("{}, ", size);
  const std::string fields =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({})}}", GetTypeCode(type), sizes);
  constexpr size_t kPrefix = kMagic.size() + 4;
  constexpr size_t kDataAlignment = 64;
  const size_t length = ((kPrefix + fields.size()) / kDataAlignment + 1) * kDataAlignment - kPrefix;
  const char version_and_length[] = {1, 0, static_cast<char>(length), static_cast<char>(length >> 8)};
  return fmt::format("{}{}{:<{}}\n", kMagic, std::string_view(version_and_length, 4), fields, length - 1);
}

bool HasOwnNpyHeader(std::string_view file) {
  const Result<Array> array = ParseNpy(std::as_bytes(std::span(file)));
  return array.ok() && file.starts_with(FormatNpyHeader(array->type, array->shape));
}

}  // namespace tenon::cli
