#include "core/session/share_constants.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <unordered_map>

#include "core/cache/digest.h"
#include "core/ops/control/control.h"
#include "core/platform/fork.h"
#include "core/platform/mapped_pages.h"

namespace tenon {
namespace {

// Guards every ModelFile::prepared_graphs.
ForkDelayingMutex prepared_graphs_mutex;

using ConstantsByAddress = std::unordered_map<const std::byte*, SharedBytes>;

void CollectConstants(const Graph& graph, ConstantsByAddress& constants) {
  for (const Tensor& tensor : graph.tensors) {
    if (tensor.is_constant()) constants.emplace(tensor.data.data(), tensor.data);
  }
  for (const Node& node : graph.nodes) {
    if (GetControlKind(node) == Control::kNone) continue;
    for (const auto& body : node.bodies) CollectConstants(*body, constants);
  }
}

// Finds equal constants by their sizes and then their first and last bytes, so that few weights are read.
class ConstantIndex {
 public:
  void Add(const SharedBytes& constant) { unsampled_[constant.size()].push_back(constant); }

  const SharedBytes* FindEqual(const SharedBytes& constant) {
    const auto same_size = unsampled_.find(constant.size());
    if (same_size == unsampled_.end()) return nullptr;
    for (const SharedBytes& each : std::exchange(same_size->second, {})) sampled_.emplace(HashSample(each), each);
    const auto candidate = sampled_.find(HashSample(constant));
    if (candidate == sampled_.end()) return nullptr;
    const bool is_equal = std::memcmp(candidate->second.data(), constant.data(), constant.size()) == 0;
    DropMappedPages(candidate->second.span());
    DropMappedPages(constant.span());
    return is_equal ? &candidate->second : nullptr;
  }

 private:
  static Digest HashSample(const SharedBytes& constant) {
    const size_t sample_bytes = std::min<size_t>(constant.size(), 4096);
    Hasher hasher;
    hasher.AddNumbers(constant.size());
    hasher.Append(constant.span().first(sample_bytes));
    hasher.Append(constant.span().last(sample_bytes));
    return hasher.digest();
  }

  std::map<size_t, std::vector<SharedBytes>> unsampled_;  // By size.
  std::map<Digest, SharedBytes> sampled_;
};

// `replacements` is keyed by the address of the replaced constant.
void ReplaceConstants(Graph& graph, const ConstantsByAddress& replacements) {
  for (Tensor& tensor : graph.tensors) {
    const auto entry = replacements.find(tensor.data.data());
    // A file's constant is aligned only for its own type.
    if (entry != replacements.end() && entry->second.size() == tensor.data.size() &&
        reinterpret_cast<uintptr_t>(entry->second.data()) % std::clamp(BitsOf(tensor.type) / 8, 1, 8) == 0) {
      tensor.data = entry->second;
    }
  }
  for (Node& node : graph.nodes) TransformBodies(node, [&](Graph& body) { ReplaceConstants(body, replacements); });
}

void ReplaceDuplicates(Graph& graph, std::span<const std::shared_ptr<const Graph>> earlier_graphs) {
  ConstantsByAddress own;
  ConstantsByAddress earlier;
  CollectConstants(graph, own);
  for (const auto& each : earlier_graphs) CollectConstants(*each, earlier);
  ConstantIndex index;
  for (const auto& [address, constant] : earlier) {
    if (own.erase(address) == 0 && constant.size() > 0) index.Add(constant);
  }
  ConstantsByAddress replacements;
  for (const auto& [address, constant] : own) {
    if (const SharedBytes* equal = index.FindEqual(constant)) replacements.emplace(address, *equal);
  }
  if (!replacements.empty()) ReplaceConstants(graph, replacements);
}

}  // namespace

std::shared_ptr<const Graph> ShareConstants(const ModelFile& file, Graph graph) {
  std::vector<std::shared_ptr<const Graph>> earlier_graphs;
  {
    const std::scoped_lock lock(prepared_graphs_mutex);
    std::erase_if(file.prepared_graphs, [](const auto& each) { return each.expired(); });
    for (const auto& each : file.prepared_graphs) {
      if (auto live = each.lock()) earlier_graphs.push_back(std::move(live));
    }
  }
  if (!earlier_graphs.empty()) ReplaceDuplicates(graph, earlier_graphs);
  auto shared = std::make_shared<const Graph>(std::move(graph));
  const std::scoped_lock lock(prepared_graphs_mutex);
  file.prepared_graphs.push_back(shared);
  return shared;
}

}  // namespace tenon
