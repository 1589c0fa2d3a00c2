#include "tools/conform/checks/check.h"

namespace tenon::conform {

std::span<const Check> GetAllChecks() {
  static const Checks kChecks = [] {
    Checks checks;
    for (const auto add :
         {AddPluginChecks, AddOperatorChecks, AddChainChecks, AddResizeChecks, AddBufferChecks, AddSharingChecks,
          AddMemoryChecks, AddFenceChecks, AddCacheChecks, AddStateChecks, AddLeakChecks}) {
      add(checks);
    }
    return checks;
  }();
  return kChecks;
}

}  // namespace tenon::conform
