#include "core/base/text.h"

#include <fmt/format.h>

namespace tenon {

std::string Join(std::span<const std::string> parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::string EscapeText(std::string_view text) {
  const std::string in_double_quotes = fmt::format("{:?}", text);
  return in_double_quotes.substr(1, in_double_quotes.size() - 2);
}

std::string QuoteText(std::string_view text) { return "'" + EscapeText(text) + "'"; }

std::string QuoteName(std::string_view name) {
  constexpr size_t kMaxNameBytes = 80;
  constexpr size_t kRetainedBytes = 38;  // At each end.
  if (name.size() <= kMaxNameBytes) return QuoteText(name);
  const auto is_utf8_continuation = [&](size_t index) {
    return (static_cast<unsigned char>(name[index]) & 0xc0) == 0x80;
  };
  size_t prefix_end = kRetainedBytes;
  size_t suffix_begin = name.size() - kRetainedBytes;
  // A valid sequence has at most three continuation bytes.
  for (int step = 0; step < 3; ++step) {
    if (is_utf8_continuation(prefix_end)) --prefix_end;
    if (is_utf8_continuation(suffix_begin)) ++suffix_begin;
  }
  return QuoteText(fmt::format("{}...{}", name.substr(0, prefix_end), name.substr(suffix_begin)));
}

}  // namespace tenon
