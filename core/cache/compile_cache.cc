#include "core/cache/compile_cache.h"

#include <filesystem>

#include "core/backend/events.h"
#include "core/backend/graph_view.h"
#include "core/platform/mapped_pages.h"

namespace tenon {
namespace {

void AddTensor(const TenonTensor& tensor, Hasher& hasher) {
  hasher.AddNumbers(tensor.type, tensor.flags, tensor.quantized_axis, tensor.block_size);
  hasher.AddList(tensor.dims, tensor.rank);
  hasher.AddNumbers(ComputeValuesDigest(tensor));
}

void AddAttributes(std::span<const TenonAttribute* const> attributes, Hasher& hasher) {
  hasher.AddNumbers(attributes.size());
  for (const TenonAttribute* attribute : attributes) {
    hasher.AddText(attribute->name);
    hasher.AddNumbers(attribute->kind);
    hasher.AddList(GetTensorData(*attribute).data(), GetTensorData(*attribute).size());
  }
}

void AddNode(const TenonNode& node, Hasher& hasher) {
  hasher.AddText(node.op);
  hasher.AddNumbers(node.flags, node.composite);
  hasher.AddList(node.inputs, node.input_count);
  hasher.AddList(node.outputs, node.output_count);
  AddAttributes({node.attributes, node.attribute_count}, hasher);
  AddAttributes({node.resolved, node.resolved_count}, hasher);
}

// Covers all that a plugin can see of the graph, except its tensors' names.
Digest ComputeCacheKey(const TenonGraph& graph, Digest configuration_digest) {
  Hasher hasher;
  hasher.AddNumbers(configuration_digest, graph.tensor_count, graph.node_count, graph.composite_count);
  for (const TenonTensor* tensor : std::span(graph.tensors, graph.tensor_count)) AddTensor(*tensor, hasher);
  for (const TenonNode* node : std::span(graph.nodes, graph.node_count)) AddNode(*node, hasher);
  for (const TenonNode* composite : std::span(graph.composites, graph.composite_count)) AddNode(*composite, hasher);
  hasher.AddList(graph.inputs, graph.input_count);
  hasher.AddList(graph.outputs, graph.output_count);
  return hasher.digest();
}

// Shapes are compiled long after the load, when the app may be in another working directory.
std::string MakeAbsolutePath(const std::string& path) {
  std::error_code error;
  const std::string absolute = std::filesystem::absolute(path, error);
  return error ? path : absolute;
}

}  // namespace

Digest ComputeValuesDigest(const TenonTensor& tensor) {
  Hasher hasher;
  hasher.AddList(tensor.scales, tensor.scale_count);
  hasher.AddList(tensor.zero_points, tensor.scale_count);
  const std::span<const std::byte> data = GetTensorData(tensor);
  hasher.AddList(data.data(), data.size());
  DropMappedPages(data);  // If the entry is found, nothing may read the weights again.
  return hasher.digest();
}

CompileCache::CompileCache(const Options& options, Digest configuration_digest)
    : options_(options),
      directory_(MakeAbsolutePath(options.cache_dir), options.cache_bytes),
      configuration_digest_(configuration_digest) {}

Status CompileCache::LoadOrCompile(CacheableProgram& program) {
  const Digest key = ComputeCacheKey(program.partition(), configuration_digest_);
  if (std::optional<SharedBytes> saved = directory_.Find(key); saved && program.Load(*std::move(saved)).ok()) return {};
  TENON_TRY(program.Compile());
  return Store(key, [&](const CacheDirectory::Append& append) { return program.Save(append); });
}

Status CompileCache::Store(Digest key, const CacheDirectory::Writer& write) {
  TENON_TRY(CheckMappedFiles());
  const Status stored = directory_.Store(key, write);
  if (!stored.ok() && !has_warned_.test_and_set())
    ReportEvent(options_, {Event::Kind::kNote, "", stored.error().message});
  return {};
}

}  // namespace tenon
