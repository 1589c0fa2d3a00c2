// Loads a plugin in a child process first, so that a crash during its initialization does not end the app.
#pragma once

#include <string>

#include "tenon/result.h"

namespace tenon {

// Fails if loading the plugin crashes or hangs a child process. A success is cached until the file changes.
Status CheckPluginLoadsInChild(const std::string& path);

}  // namespace tenon
