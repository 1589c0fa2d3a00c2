#include "tools/cli/commands/input_arguments.h"

#include <algorithm>
#include <filesystem>

#include "core/base/errors.h"
#include "core/base/text.h"
#include "core/platform/read_file.h"
#include "tools/cli/files/npy.h"
#include "tools/cli/files/npz.h"
#include "tools/cli/text/tensors.h"

namespace tenon::cli {
namespace {

using Shape = std::vector<int64_t>;

struct Source {
  std::string path;
  std::optional<Array> member;  // Read already, if `path` is an archive.
};

// The files and shapes for one input.
struct Series {
  std::vector<Source> files;
  std::vector<Shape> shapes;
};

std::string GetExtension(const std::string& path) {
  std::string extension = std::filesystem::path(path).extension();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  return extension;
}

// Names and paths may both hold "=", so the split goes where it leaves a name that the model has.
Result<std::pair<std::optional<int>, std::string>> SplitFileArgument(const std::string& text, const Session& session) {
  for (size_t at = text.find('='); at != std::string::npos; at = text.find('=', at + 1)) {
    const Result<int> input = session.FindInput(std::string_view(text).substr(0, at));
    if (input.ok()) return std::pair(std::optional(*input), text.substr(at + 1));
  }
  std::error_code ignored;
  if (text.contains('=') && !std::filesystem::exists(text, ignored)) {
    return session.FindInput(text.substr(0, text.find('='))).error();
  }
  return std::pair(std::optional<int>(), text);
}

// An array goes to the input of its own name, unless the archive as a whole is for one input.
Status AddArchive(const std::string& path, std::optional<int> input, const Session& session, std::vector<Series>& all) {
  TENON_ASSIGN(auto arrays, ReadNpz(path));
  if (arrays.empty()) return MakeInvalidInputError("{} holds no arrays", QuoteText(path));
  const size_t before = input ? all[*input].files.size() : 0;
  for (auto& [name, array] : arrays) {
    const Result<int> named_input = session.FindInput(name);
    const bool is_sole = arrays.size() == 1 && (input || all.size() == 1);
    if (!is_sole && !input && !named_input.ok()) return AddErrorContext(QuoteText(path), named_input.error());
    if (!is_sole && input && (!named_input.ok() || *named_input != *input)) continue;
    TENON_TRY(array);
    all[is_sole ? input.value_or(0) : *named_input].files.push_back({path, *std::move(array)});
  }
  if (input && all[*input].files.size() == before) {
    return MakeInvalidInputError("{} holds several arrays, and none has the input's name", QuoteText(path));
  }
  return {};
}

Status AddFile(const std::string& argument, const Session& session, std::vector<Series>& all) {
  TENON_ASSIGN(const auto split, SplitFileArgument(argument, session));
  const auto& [input, path] = split;
  if (GetExtension(path) == ".npz") return AddArchive(path, input, session, all);
  if (!input && all.size() != 1) {
    return MakeInvalidInputError("--input {} does not name an input; use --input NAME=FILE. The inputs are: {}.",
                                 QuoteText(path), JoinNames(session.Describe().inputs));
  }
  all[input.value_or(0)].files.push_back({path});
  return {};
}

Result<Array> ReadRaw(std::span<const std::byte> bytes, const TensorInfo& input) {
  Array array = {.type = input.type, .bytes = {bytes.begin(), bytes.end()}};
  if (!input.bytes)
    return MakeInvalidInputError("a raw file does not hold its shape, and {} is not fixed; give --shape",
                                 FormatShape(input));
  if (*input.bytes != bytes.size()) {
    return MakeInvalidInputError("the file has {} bytes, but {} {} takes {}", bytes.size(), NameOf(input.type),
                                 FormatShape(input), *input.bytes);
  }
  for (const Dimension& dimension : *input.shape) array.shape.push_back(dimension.size);
  return array;
}

Result<Array> ReadSource(const Source& source, const TensorInfo& input, const std::optional<PixelRange>& range) {
  if (source.member) return *source.member;
  TENON_ASSIGN(const std::string content, ReadWholeFile(source.path));
  const std::span<const std::byte> file = std::as_bytes(std::span(content));
  const std::string extension = GetExtension(source.path);
  if (extension == ".npy") return ParseNpy(file);
  if (extension == ".png" || extension == ".jpg" || extension == ".jpeg") return ReadImage(file, input, range);
  if (extension == ".raw" || extension == ".bin") return ReadRaw(file, input);
  return MakeInvalidInputError(
      "the file name must end in .npy, .npz, .png, .jpg or .jpeg, or, for raw bytes, in .raw or .bin");
}

// `shape` may be null.
Result<Array> ReadChecked(const Source& source, TensorInfo input, const Shape* shape,
                          const std::optional<PixelRange>& range) {
  if (shape != nullptr) {
    input.shape.emplace();
    for (const int64_t size : *shape) input.shape->push_back({size, std::to_string(size)});
    input.bytes = ComputeDenseBytes(input.type, *shape);
    if (!input.bytes) return MakeInvalidInputError("--shape {} is too large", FormatShape(input));
  }
  TENON_ASSIGN(Array array, ReadSource(source, input, range));
  if (array.type != input.type) {
    return MakeInvalidInputError("the file holds {0}, but the input is {1}. Save it with astype('{1}').",
                                 NameOf(array.type), NameOf(input.type));
  }
  if (shape != nullptr && array.shape != *shape) {
    return MakeInvalidInputError("the file's shape is {}, but --shape is {}", FormatShape(array.shape),
                                 FormatShape(*shape));
  }
  return array;
}

template <class T>
const T* GetItemOrLast(const std::vector<T>& items, size_t index) {
  return items.empty() ? nullptr : &items[std::min(index, items.size() - 1)];
}

}  // namespace

void InputArguments::Declare(Arguments arguments) {
  arguments.AddRepeatable("--input", "[NAME=]FILE", ".npy, .npz, .png, .jpg, or raw bytes in .raw or .bin",
                          [this](std::string_view text) {
                            files.emplace_back(text);
                            return Status();
                          });
  arguments.AddRepeatable("--pixel-range", "LOW,HIGH",
                          "What black and white become; for float inputs the default is 0,1",
                          [this](std::string_view text) -> Status {
                            TENON_ASSIGN(pixel_range, ParsePixelRange(text));
                            return {};
                          });
  arguments.AddValue("--seed", "N", "For the random data of inputs that have no file", seed);
}

Result<Inputs> InputArguments::Read(const ModelArguments& model, const Session& session) const {
  const std::vector<TensorInfo> tensors = session.Describe().inputs;
  std::vector<Series> all(tensors.size());
  for (const std::string& argument : files) TENON_TRY(AddFile(argument, session, all));
  for (const ShapeArgument& argument : model.shapes) {
    TENON_ASSIGN(const std::string name, argument.GetInputName(tensors));
    TENON_ASSIGN(const int input, session.FindInput(name));
    all[input].shapes.push_back(argument.shape);
  }
  size_t count = 1;
  for (const Series& series : all) count = std::max({count, series.files.size(), series.shapes.size()});

  Inputs inputs = {std::vector<Sample>(count), {tensors.size(), fmt::format("random data, seed {}", seed)}};
  for (size_t i = 0; i < tensors.size(); ++i) {
    for (size_t k = 0; k < count; ++k) {
      const Shape* shape = GetItemOrLast(all[i].shapes, k);
      if (const Source* file = GetItemOrLast(all[i].files, k)) {
        Result<Array> array = ReadChecked(*file, tensors[i], shape, pixel_range);
        if (!array.ok()) {
          return AddErrorContext(fmt::format("{} for input {}", QuoteText(file->path), QuoteText(tensors[i].name)),
                                 array.error());
        }
        inputs.paths.push_back(file->path);
        if (k == 0) inputs.sources[i] = array->remark.empty() ? file->path : file->path + ", " + array->remark;
        inputs.samples[k][tensors[i].name] = {std::move(array->shape), std::move(array->bytes)};
      } else if (shape != nullptr) {
        inputs.samples[k][tensors[i].name] = {.shape = *shape};
      }
    }
  }
  return inputs;
}

}  // namespace tenon::cli
