#include "tools/cli/text/table.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.h"

namespace tenon::cli {

void Table::Add(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = EscapeForTerminal(cell);
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  rows_.push_back(std::move(cells));
}

void Table::Print(std::string_view heading) const {
  if (rows_.empty()) return;
  // A row's last cell, or one very long name, does not push the other rows across the screen.
  constexpr size_t kMaxColumnWidth = 56;
  std::vector<size_t> widths;
  for (const std::vector<std::string>& row : rows_) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i + 1 < row.size(); ++i)
      widths[i] = std::max(widths[i], std::min(row[i].size(), kMaxColumnWidth));
  }
  fmt::print("{}\n", EscapeForTerminal(heading));
  for (const std::vector<std::string>& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) fmt::print("  {:{}}", row[i], i + 1 < row.size() ? widths[i] : 0);
    fmt::print("\n");
  }
}

std::string EscapeForTerminal(std::string_view text, Lines lines) {
  const std::string_view unescaped = lines == Lines::kMany ? "\\\"\n" : "\\\"";
  std::string escaped;
  for (size_t end = 0; (end = text.find_first_of(unescaped)) != std::string_view::npos; text.remove_prefix(end + 1)) {
    escaped += EscapeText(text.substr(0, end)) + text[end];
  }
  return escaped + EscapeText(text);
}

std::string FormatCount(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string JoinAbridged(const std::vector<std::string>& items, size_t max_count) {
  if (items.size() <= max_count) return Join(items);
  return fmt::format("{} and {} more", Join(std::span(items).first(max_count)), items.size() - max_count);
}

}  // namespace tenon::cli
