// Validates the options of a plugin that a compile has not opened.
#pragma once

#include <string>

#include "tenon/options.h"
#include "tenon/result.h"

namespace tenon {

// Fails if there is no plugin `plugin_name`, or if it rejects `options.plugin_options[plugin_name]`. The plugin is
// asked in a child process, so that neither it nor its driver is loaded into an app that does not use it.
Status CheckUnusedPluginOptions(const std::string& plugin_name, Options options);

}  // namespace tenon
