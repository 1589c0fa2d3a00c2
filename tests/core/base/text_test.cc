// Quoting of names in messages.
#include "core/base/text.h"

#include <gtest/gtest.h>

namespace tenon::testing {
namespace {

std::string RepeatText(const std::string& text, int count) {
  std::string repeated;
  for (int index = 0; index < count; ++index) repeated += text;
  return repeated;
}

TEST(QuoteName, ShortensOnlyLongNames) {
  const struct {
    const char* description;
    std::string name;
    std::string expected;
  } cases[] = {
      {"empty", "", ""},
      {"control character", "a\nb", "a\\nb"},
      {"at the limit", RepeatText("a", 80), RepeatText("a", 80)},
      {"over the limit", RepeatText("a", 40) + RepeatText("z", 41), RepeatText("a", 38) + "..." + RepeatText("z", 38)},
      {"three-byte characters", RepeatText("€", 50), RepeatText("€", 12) + "..." + RepeatText("€", 12)},
      {"invalid UTF-8", RepeatText("\x80", 100), RepeatText("\\x80", 35) + "..." + RepeatText("\\x80", 35)},
  };
  for (const auto& row : cases) EXPECT_EQ(QuoteName(row.name), "'" + row.expected + "'") << row.description;
}

}  // namespace
}  // namespace tenon::testing
