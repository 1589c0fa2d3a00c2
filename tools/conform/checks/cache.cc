// Checks of the cache extension: saving and loading programs.
#include "tools/conform/checks/check_context.h"
#include "tools/conform/checks/operators.h"

namespace tenon::conform {
namespace {

const Device& RequireCacheExtension(CheckContext& check_context) {
  if (!check_context.device().cache) throw MakeDeclinedOutcome("the device has no cache extension");
  return check_context.device();
}

// Destroys the program and its constants before returning. Also verifies that the program still runs after `save`.
std::vector<std::byte> CompileAndSave(const Device& device, const GraphSpec& spec) {
  const Partition partition(device, spec);
  const TestVector test_vector = partition.MakeTestVector(kDefaultSize);
  std::vector<std::byte> bytes = partition.GetOrCompileProgram(test_vector)->Save();
  InstanceRunner(partition).Run(test_vector);
  return bytes;
}

void LoadAndRun(const Device& device, const GraphSpec& spec, const std::vector<std::byte>& bytes) {
  const Partition partition(device, spec);
  const TestVector test_vector = partition.MakeTestVector(kDefaultSize);
  InstanceRunner runner(partition, nullptr, std::make_shared<const Program>(partition, test_vector, &bytes));
  runner.Run(test_vector);
  if (device.setup.takes_fixed_shapes) return;
  for (const SymbolValues& symbol_values : kDefaultSizes) CatchDeclined([&] { runner.RunAt(symbol_values); });
}

void CheckSaveAndLoad(CheckContext& check_context, const Case& each) {
  const Device& device = RequireCacheExtension(check_context);
  const GraphSpec spec = check_context.SelectGraph({.cases = {&each}});
  LoadAndRun(device, spec, CompileAndSave(device, spec));
}

void CheckLoadInNewProcess(CheckContext& check_context, const GraphSpec& spec) {
  const Device& device = RequireCacheExtension(check_context);
  LoadAndRun(device, spec, check_context.RestartInNewProcess([&] { return CompileAndSave(device, spec); }));
}

}  // namespace

void AddCacheChecks(Checks& checks) {
  for (const std::span<const Case> cases : GetAllCases())
    AddCases(checks, "cache", Rule::kCache, cases, CheckSaveAndLoad, IsRepresentative);
  AddBehaviorChecks(checks, "cache", GetCategoryGroups(), {{"another-process", Rule::kCache, CheckLoadInNewProcess}});
}

}  // namespace tenon::conform
