// JSON for scripts.
#pragma once

#include <nlohmann/json.hpp>

namespace tenon::cli {

using Json = nlohmann::ordered_json;

// ASCII only, whatever bytes the names hold.
inline std::string SerializeJson(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace tenon::cli
