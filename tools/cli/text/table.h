// Text for a terminal. Control characters in the names from a model or a plugin are escaped.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tenon::cli {

// Rows whose cells line up.
class Table {
 public:
  void Add(std::vector<std::string> cells);
  // Indented, under a heading. Prints nothing if there are no rows.
  void Print(std::string_view heading) const;

 private:
  std::vector<std::vector<std::string>> rows_;
};

enum class Lines : bool { kOne, kMany };
// As EscapeText, but leaves quotes and backslashes alone, since messages come with their names escaped already.
std::string EscapeForTerminal(std::string_view text, Lines lines = Lines::kOne);

// "1 node", "2 nodes".
std::string FormatCount(size_t count, std::string_view noun);
// "a, b, c and 4 more".
std::string JoinAbridged(const std::vector<std::string>& items, size_t max_count);

}  // namespace tenon::cli
