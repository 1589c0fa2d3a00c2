// The check registry. Each file in this directory adds the checks for one part of the ABI.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tools/conform/check_outcome.h"

namespace tenon::conform {

class CheckContext;

struct Check {
  std::string id;  // Components joined by '/', most general first. Independent of the plugin and the seed.
  Rule rule;
  std::function<void(CheckContext&)> run;
};
using Checks = std::vector<Check>;

std::span<const Check> GetAllChecks();

void AddPluginChecks(Checks& checks);
void AddOperatorChecks(Checks& checks);
void AddChainChecks(Checks& checks);
void AddResizeChecks(Checks& checks);
void AddBufferChecks(Checks& checks);
void AddSharingChecks(Checks& checks);
void AddMemoryChecks(Checks& checks);
void AddFenceChecks(Checks& checks);
void AddCacheChecks(Checks& checks);
void AddStateChecks(Checks& checks);
void AddLeakChecks(Checks& checks);

}  // namespace tenon::conform
