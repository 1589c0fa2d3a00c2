// Parses and checks the app's options for a device. Every error is a Failure with TENON_INVALID_INPUT.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "tenon/plugin/failure.hpp"

namespace tenon::plugin {

// A view of `config`, valid while the device is being opened. Each getter returns nullopt if the app did not set
// `key`, and the last value if it set it more than once.
class DeviceOptions {
 public:
  using Names = std::initializer_list<std::string_view>;

  // Fails if `config` has an option that is not among `known_keys`.
  DeviceOptions(const TenonDeviceConfig& config, Names known_keys) : config_(&config) {
    for (uint32_t i = 0; i < config.option_count; ++i) {
      const std::string_view key = config.option_keys[i];
      if (std::ranges::count(known_keys, key) > 0) continue;
      throw Failure(TENON_INVALID_INPUT, "unknown option '" + std::string(key) + "'; expected " +
                                             (known_keys.size() == 0 ? "no options" : JoinNames(known_keys)));
    }
  }

  std::optional<std::string_view> GetText(std::string_view key) const {
    return Parse(key, "text", [](std::string_view value) { return std::optional(value); });
  }

  std::optional<std::string_view> GetChoice(std::string_view key, Names choices) const {
    return Parse(key, JoinNames(choices), [&](std::string_view value) {
      return std::ranges::count(choices, value) > 0 ? std::optional(value) : std::nullopt;
    });
  }

  std::optional<uint64_t> GetPositiveInteger(std::string_view key) const {
    return Parse(key, "a positive number, in decimal or after 0x", [](std::string_view value) {
      const bool is_hex = value.starts_with("0x");
      const char* const end = value.data() + value.size();
      uint64_t number = 0;
      const auto [parsed_end, error] = std::from_chars(value.data() + (is_hex ? 2 : 0), end, number, is_hex ? 16 : 10);
      return error == std::errc() && parsed_end == end && number > 0 ? std::optional(number) : std::nullopt;
    });
  }

 private:
  static std::string JoinNames(Names names) {
    std::string text;
    for (const std::string_view& name : names) {
      if (&name != names.begin()) text += &name + 1 == names.end() ? " or " : ", ";
      text += name;
    }
    return text;
  }

  template <class ParseValue>
  auto Parse(std::string_view key, const std::string& expected, const ParseValue& parse_value) const
      -> decltype(parse_value(key)) {
    decltype(parse_value(key)) result;
    for (uint32_t i = 0; i < config_->option_count; ++i) {
      if (key != config_->option_keys[i]) continue;
      result = parse_value(config_->option_values[i]);
      if (result) continue;
      throw Failure(TENON_INVALID_INPUT,
                    "option " + std::string(key) + " is '" + config_->option_values[i] + "'; expected " + expected);
    }
    return result;
  }

  const TenonDeviceConfig* config_;
};

}  // namespace tenon::plugin
