// Descriptions as JSON, as the `tenon` command prints them. The text is ASCII, and keys are only ever added.
#pragma once

#include <string>
#include <vector>

#include "tenon/description.h"
#include "tenon/tune.h"

namespace tenon {

std::string ToJson(const Interface& interface);
std::string ToJson(const PlanInfo& plan);
std::string ToJson(const std::vector<PluginInfo>& plugins);
std::string ToJson(const Tuning& tuning);

}  // namespace tenon
