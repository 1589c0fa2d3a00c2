// Text formatting for messages.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace tenon {

std::string Join(std::span<const std::string> parts, std::string_view separator = ", ");

// Text from a file or a plugin, with control characters and broken UTF-8 escaped, so that it cannot control a terminal.
std::string EscapeText(std::string_view text);

// EscapeText, in single quotes.
std::string QuoteText(std::string_view text);

// As QuoteText, but a name of more than 80 bytes is shortened to its start and end, with "..." between them.
std::string QuoteName(std::string_view name);

}  // namespace tenon
