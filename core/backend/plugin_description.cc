#include "core/backend/plugin_description.h"

#include "core/base/errors.h"
#include "core/base/text.h"

namespace tenon {

Status CheckPluginName(std::string_view name) {
  if (name.empty() || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string_view::npos ||
      name == "auto" || name == "core" || name == "reference") {
    return MakeInvalidInputError("the plugin name {} is reserved or is not made of lower-case letters, digits and '_'",
                                 QuoteText(name));
  }
  return {};
}

}  // namespace tenon
