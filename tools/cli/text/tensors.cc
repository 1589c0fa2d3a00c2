#include "tools/cli/text/tensors.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.h"

namespace tenon::cli {

std::string FormatShape(const TensorInfo& tensor) {
  if (!tensor.shape) return "unknown rank";
  std::vector<int64_t> sizes;
  std::vector<std::string> expressions;
  for (const Dimension& dimension : *tensor.shape) {
    sizes.push_back(dimension.size);
    expressions.push_back(dimension.expression);
  }
  return !std::ranges::contains(sizes, -1) ? FormatShape(sizes) : "[" + Join(expressions) + "]";
}

std::string FormatShape(std::span<const int64_t> shape) {
  std::vector<std::string> sizes;
  for (const int64_t size : shape) sizes.push_back(std::to_string(size));
  return sizes.empty() ? "[]" : Join(sizes, "x");
}

std::vector<std::string> MakeTensorRow(const TensorInfo& tensor, std::string more) {
  return {tensor.name, std::string(NameOf(tensor.type)), FormatShape(tensor),
          tensor.bytes ? fmt::format("{} bytes", *tensor.bytes) : "", std::move(more)};
}

std::vector<std::string> FindSymbols(const TensorInfo& tensor, const std::map<std::string, std::string>& symbols) {
  std::vector<std::string> found;
  if (!tensor.shape) return found;
  for (const Dimension& dimension : *tensor.shape) {
    for (std::string_view rest = dimension.expression; !rest.empty();) {
      const size_t end = std::min(rest.find_first_of("+-*/%(), "), rest.size());
      const std::string word(rest.substr(0, end));
      if (symbols.contains(word) && !std::ranges::contains(found, word)) found.push_back(word);
      rest.remove_prefix(std::min(end + 1, rest.size()));
    }
  }
  return found;
}

std::string JoinNames(std::span<const TensorInfo> tensors) {
  std::vector<std::string> names;
  for (const TensorInfo& tensor : tensors) names.push_back(QuoteText(tensor.name));
  return Join(names);
}

}  // namespace tenon::cli
