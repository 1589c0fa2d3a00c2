#include "core/selection/plugin_options.h"

#include "core/base/errors.h"
#include "core/base/text.h"
#include "core/plugin/plugin_device.h"

namespace tenon {

Status CheckUnusedPluginOptions(const std::string& plugin_name, Options options) {
  options.isolate = true;
  const Result<const PluginLibrary*> library = FindPlugin(plugin_name, options);
  if (library.ok() ? (*library)->table.name != plugin_name : library.error().code == ErrorCode::kNotFound) {
    return MakeInvalidInputError(
        "plugin_options names {}, but no plugin of that name was found. Give the name that `tenon plugins` shows, with "
        "no path or device index.",
        QuoteText(plugin_name));
  }
  // A plugin that is broken, or that has no device on this machine, cannot be asked.
  if (!library.ok()) return {};
  std::erase_if(options.plugin_options[plugin_name], [](const auto& option) { return IsHandleOption(option.first); });
  const auto device = PluginDevice::Open(**library, 0, options);
  return !device.ok() && device.error().code == ErrorCode::kInvalidInput ? device.error() : Status();
}

}  // namespace tenon
