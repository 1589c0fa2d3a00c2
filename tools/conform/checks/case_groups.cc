#include "tools/conform/checks/case_groups.h"

#include <map>

#include "tools/conform/checks/check_context.h"
#include "tools/conform/graphs/chains.h"

namespace tenon::conform {
namespace {

const char* GetEncodingFamily(const Encoding& encoding) {
  if (encoding.data.quantized) return "quantized";
  if (encoding.weights.quantized) return "dynamic";
  return (kF32 | kHalves).Contains(encoding.data.set()) ? "float" : "integer";
}

bool IsChain(const Case& each) { return each.graph_text.contains(';'); }

const char* GetCategory(const Case& each) {
  const auto is_one_of = [&](std::string_view names) { return std::ranges::contains(Split(names, ' '), each.op); };
  if (IsChain(each)) return "chain";
  if (is_one_of("CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV")) return "convolution";
  if (is_one_of("FULLY_CONNECTED BATCH_MATMUL")) return "product";
  return is_one_of("ADD SUB MUL RELU RELU6 LOGISTIC TANH") ? "elementwise" : "other";
}

template <class GetName>
std::vector<CaseGroup> GroupCasesBy(const GetName& get_name) {
  std::map<std::string, std::vector<const Case*>> cases_by_name;
  for (const std::span<const Case> cases : GetAllCases()) {
    for (const Case& each : cases) {
      if (!each.is_extreme) cases_by_name[get_name(each)].push_back(&each);
    }
  }
  std::vector<CaseGroup> groups;
  groups.reserve(cases_by_name.size());
  for (auto& [name, cases] : cases_by_name) groups.push_back({name, std::move(cases)});
  return groups;
}

}  // namespace

std::span<const Case> GetOperatorCases() {
  static const std::vector<Case> kCases = ExpandRows(GetOperatorRows());
  return kCases;
}

std::array<std::span<const Case>, 3> GetAllCases() {
  return {GetOperatorCases(), GetPatternCases(), GetCompositeCases()};
}

std::span<const CaseGroup> GetCaseGroups() {
  static const auto kGroups =
      GroupCasesBy([](const Case& each) { return fmt::format("{}/{}", each.op, GetEncodingFamily(*each.encoding)); });
  return kGroups;
}

std::span<const CaseGroup> GetOperatorGroups() {
  static const auto kGroups = [] {
    std::vector<CaseGroup> groups;
    for (const CaseGroup& group : GetCaseGroups()) {
      if (!IsChain(*group.cases[0])) groups.push_back({group.name, group.cases, true});
    }
    return groups;
  }();
  return kGroups;
}

std::span<const CaseGroup> GetCategoryGroups() {
  static const auto kGroups = GroupCasesBy(GetCategory);
  return kGroups;
}

void AddBehaviorChecks(Checks& checks, const char* area, std::span<const CaseGroup> groups,
                       std::initializer_list<BehaviorCheck> behaviors) {
  for (const CaseGroup& group : groups) {
    for (const BehaviorCheck& behavior : behaviors) {
      checks.push_back({fmt::format("{}/{}/{}", area, group.name, behavior.name), behavior.rule,
                        [&group, check = behavior.check](CheckContext& check_context) {
                          check(check_context, check_context.SelectGraph(group));
                        }});
    }
  }
}

}  // namespace tenon::conform
