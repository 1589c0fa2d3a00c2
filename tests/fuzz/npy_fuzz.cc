// The command's reader of .npy files.
#include "core/shape/shape.h"
#include "tests/fuzz/fuzz.h"
#include "tools/cli/files/npy.h"

namespace tenon::fuzz {
namespace {

std::string MakeNpyFile(DataType type, const std::vector<int64_t>& shape, char fill) {
  return cli::FormatNpyHeader(type, shape) + std::string(BytesOf(type, ElementCount(shape)), fill);
}

std::string ReplaceFirst(std::string text, std::string_view before, std::string_view after) {
  return text.replace(text.find(before), before.size(), after);
}

}  // namespace

const std::vector<std::string>& GetExamples() {
  using enum DataType;
  static const std::vector<std::string> kExamples = {MakeNpyFile(kFloat32, {2, 3}, 1), MakeNpyFile(kBool, {}, 2),
                                                     MakeNpyFile(kInt64, {kMaxExtent, 0, kMaxExtent}, 0),
                                                     ReplaceFirst(MakeNpyFile(kComplex64, {2}, 3), "<", ">"),
                                                     ReplaceFirst(MakeNpyFile(kInt16, {2, 1, 3}, 4), "False", "True ")};
  return kExamples;
}

void TestInput(std::string_view input) {
  const Result<cli::Array> array = cli::ParseNpy(AsBytes(input));
  if (!Succeeded(array)) return;
  Require(array->bytes.size() == cli::ComputeDenseBytes(array->type, array->shape), "an array's bytes fit its shape");
  const std::string data(reinterpret_cast<const char*>(array->bytes.data()), array->bytes.size());
  const Result<cli::Array> again = cli::ParseNpy(AsBytes(cli::FormatNpyHeader(array->type, array->shape) + data));
  Require(again.ok() && again->shape == array->shape && again->bytes == array->bytes,
          "a written array survives a round trip");
}

}  // namespace tenon::fuzz
