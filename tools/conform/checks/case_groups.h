// A behavior check needs a graph, but no graph is accepted by every plugin, so it selects one from a CaseGroup.
#pragma once

#include "tools/conform/checks/check.h"
#include "tools/conform/graphs/graph_text.h"

namespace tenon::conform {

struct CaseGroup {
  std::string name;
  std::vector<const Case*> cases;
  bool is_ordered = false;  // Select the first accepted case instead of a random one.
};

std::span<const Case> GetOperatorCases();
// The operator, pattern and composite cases.
std::array<std::span<const Case>, 3> GetAllCases();

// One group per operator, pattern or composite and encoding family, such as "CONV_2D/quantized".
std::span<const CaseGroup> GetCaseGroups();
// The single-operator groups, ordered. The first cases have few channels, and so many rows for their element count.
std::span<const CaseGroup> GetOperatorGroups();
// One group per category, such as "convolution". For checks that are slow or independent of the operator.
std::span<const CaseGroup> GetCategoryGroups();

struct GraphSpec;

struct BehaviorCheck {
  const char* name;
  Rule rule;
  // The device accepts `spec`.
  void (*check)(CheckContext& check_context, const GraphSpec& spec);
};

// Adds "AREA/GROUP/BEHAVIOR" for each combination of group and behavior.
void AddBehaviorChecks(Checks& checks, const char* area, std::span<const CaseGroup> groups,
                       std::initializer_list<BehaviorCheck> behaviors);

}  // namespace tenon::conform
