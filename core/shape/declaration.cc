#include "core/shape/declaration.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "core/base/errors.h"
#include "core/base/text.h"

namespace tenon {
namespace {

std::string_view TrimWhitespace(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") + 1 - first);
}

// A last empty part is dropped, so "" has none and Python's "(3,)" has one.
std::vector<std::string_view> SplitText(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  while (!TrimWhitespace(text).empty()) {
    const size_t end = std::min(text.find_first_of(separators), text.size());
    parts.push_back(TrimWhitespace(text.substr(0, end)));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

Result<int64_t> ParseSize(std::string_view text) {
  int64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc() || end != text.data() + text.size() || size < 0 || size > kMaxExtent) {
    return MakeInvalidInputError("{} is not a size from 0 to {}", QuoteText(text), kMaxExtent);
  }
  return size;
}

bool IsName(std::string_view text) {
  const auto is_part = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) == 0 && std::ranges::all_of(text, is_part);
}

Result<Declaration::Axis> ParseAxis(std::string_view text) {
  Declaration::Axis axis;
  const size_t bound = text.find("<=");
  const std::string_view name = TrimWhitespace(text.substr(0, bound));
  const bool anonymous = name == "_" || name == "?" || name == "-1" || name == "None";
  if (!anonymous && !IsName(name)) {
    TENON_ASSIGN(axis.size, ParseSize(text));
    return axis;
  }
  if (!anonymous) axis.name = name;
  if (bound != std::string_view::npos) {
    TENON_ASSIGN(axis.max_size, ParseSize(TrimWhitespace(text.substr(bound + 2))));
  }
  return axis;
}

Status CheckRank(size_t rank) {
  if (rank <= kMaxRank) return {};
  return MakeError(ErrorCode::kLimitExceeded, "rank {} is too large; the maximum is {}", rank, kMaxRank);
}

Result<Declaration> ReadDeclaration(std::string_view text) {
  const size_t open = text.find('[');
  if (open == std::string_view::npos || !text.ends_with(']'))
    return MakeInvalidInputError("the axes are not in square brackets");
  Declaration declaration = {.type = std::string(TrimWhitespace(text.substr(0, open)))};
  for (const std::string_view part : SplitText(text.substr(open + 1, text.size() - open - 2), ",")) {
    TENON_ASSIGN(declaration.axes.emplace_back(), ParseAxis(part));
  }
  TENON_TRY(CheckRank(declaration.axes.size()));
  return declaration;
}

Result<Extents> ReadExtents(std::string_view text) {
  if (text.empty()) return MakeInvalidInputError("the text is empty");
  if ((text.starts_with('[') && text.ends_with(']')) || (text.starts_with('(') && text.ends_with(')'))) {
    text = text.substr(1, text.size() - 2);
  }
  Extents extents;
  for (const std::string_view part : SplitText(text, "xX,")) {
    TENON_ASSIGN(extents.emplace_back(), ParseSize(part));
  }
  TENON_TRY(CheckRank(extents.size()));
  return extents;
}

}  // namespace

Result<Declaration> ParseDeclaration(std::string_view text) {
  Result<Declaration> declaration = ReadDeclaration(TrimWhitespace(text));
  if (declaration.ok()) return declaration;
  return MakeError(declaration.error().code,
                   "cannot read the declaration {}: {}. Write it as [_,256,256,3] or [batch<=8,h,w,3].",
                   QuoteText(text), declaration.error().message);
}

Result<Extents> ParseExtents(std::string_view text) {
  Result<Extents> extents = ReadExtents(TrimWhitespace(text));
  if (extents.ok()) return extents;
  return MakeError(extents.error().code, "cannot read the shape {}: {}. Write it as 1x224x224x3, or [] for a scalar.",
                   QuoteText(text), extents.error().message);
}

}  // namespace tenon
