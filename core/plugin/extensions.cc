#include "core/plugin/extensions.h"

#include <span>

#include "core/plugin/host.h"

namespace tenon {

void Extensions::FindExtensions(const TenonPlugin& table, TenonDevice* device) {
  if (!table.find_extension) return;
  const auto find = [&]<class Table>(const Table*& found, const char* name, auto... required) {
    const auto* raw = static_cast<const Table*>(InvokePlugin(table.find_extension, device, name));
    found = raw && raw->struct_size >= sizeof(Table) && (... && (raw->*required)) ? raw : nullptr;
  };
  using Memory = TenonMemoryExtension;
  find(memory, TENON_EXTENSION_MEMORY, &Memory::allocate, &Memory::release, &Memory::upload, &Memory::download);
  find(fences, TENON_EXTENSION_FENCES, &TenonFenceExtension::submit, &TenonFenceExtension::wait);
  find(cache, TENON_EXTENSION_CACHE, &TenonCacheExtension::save, &TenonCacheExtension::load);
  find(cost, TENON_EXTENSION_COST);
  find(operators, TENON_EXTENSION_OPERATORS, &TenonOperatorExtension::names, &TenonOperatorExtension::infer);
  find(state, TENON_EXTENSION_STATE, &TenonStateExtension::get_updated_input);
}

std::vector<std::string> Extensions::ListExtensionNames() const {
  std::vector<std::string> names;
  if (memory) names.emplace_back(TENON_EXTENSION_MEMORY);
  if (fences) names.emplace_back(TENON_EXTENSION_FENCES);
  if (cache) names.emplace_back(TENON_EXTENSION_CACHE);
  if (cost) names.emplace_back(TENON_EXTENSION_COST);
  if (operators) names.emplace_back(TENON_EXTENSION_OPERATORS);
  if (state) names.emplace_back(TENON_EXTENSION_STATE);
  return names;
}

DeviceCapabilities Extensions::GetCapabilities() const {
  DeviceCapabilities capabilities = {.extensions = ListExtensionNames()};
  if (cost) capabilities.cost = *cost;
  if (!operators) return capabilities;
  for (const char* name : std::span(operators->names, operators->name_count)) {
    if (name) capabilities.operators.emplace_back(name);
  }
  return capabilities;
}

}  // namespace tenon
