#include "core/plugin/plugin_accelerator.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/cache/shape_specialization_cache.h"
#include "core/ops/custom_op.h"
#include "core/platform/file_io.h"
#include "core/plugin/plugin_program.h"

namespace tenon {
namespace {

constexpr const char* kOutsideAbi = "plugins are not offered operands of unknown rank or of that type";

struct NodeSupportCollector : TenonVerdicts {
  explicit NodeSupportCollector(size_t nodes)
      : TenonVerdicts{sizeof(TenonVerdicts), Accept, Decline}, node_support(nodes) {}

  static void Record(TenonVerdicts* self, uint32_t node, NodeSupport support) {
    std::vector<NodeSupport>& node_support = static_cast<NodeSupportCollector*>(self)->node_support;
    if (node < node_support.size()) node_support[node] = std::move(support);
  }
  static void Accept(TenonVerdicts* self, uint32_t node, uint32_t group) { Record(self, node, {true, group}); }
  static void Decline(TenonVerdicts* self, uint32_t node, const char* reason) {
    Record(self, node, {.reason = EscapeText(reason ? reason : "")});
  }

  std::vector<NodeSupport> node_support;
};

// Passes the plugin a single-node graph with the inputs' current shapes.
Result<CustomOperator::Shapes> InferOutputShapes(const PluginDevice& device, const ShapeContext& op) {
  Graph single = {.nodes = {op.node()}};
  Node& node = single.nodes[0];
  node.composite = -1;
  for (int i = 0; i < op.input_count(); ++i) {
    if (!op.has_input(i)) continue;
    node.inputs[i] = single.AddTensor(op.input_tensor(i));
    single.tensors.back().shape = op.shape(i);
  }
  for (int i = 0; i < op.output_count(); ++i) {
    single.outputs.push_back(node.outputs[i] = single.AddTensor(op.output_tensor(i)));
    single.tensors.back().shape.emplace();
  }
  if (!FitsAbi(single, node)) return MakeUnsupportedError("{}", kOutsideAbi);
  const GraphView view(single, MakeRegion(single, Uses(single), {0}));
  std::vector<TenonShape> inferred_shapes(node.outputs.size());
  TENON_TRY(CallPlugin(device.operators->infer, device.handle, &view.raw(), inferred_shapes.data()));
  CustomOperator::Shapes shapes;
  for (const TenonShape& shape : inferred_shapes) {
    if (shape.rank < 0 || shape.rank > TENON_MAX_RANK)
      return MakeInvalidInputError("'{}' inferred an output of rank {}; expected 0 to {}", device.name, shape.rank,
                                   int{TENON_MAX_RANK});
    shapes.emplace_back(shape.dims, shape.dims + shape.rank);
  }
  return shapes;
}

Digest ComputeSettingsDigest(const PluginDevice& device, const Options& options) {
  Hasher hasher;
  hasher.AddText(device.info.name);
  hasher.AddText(device.info.driver);
  hasher.AddNumbers(TENON_ABI_MAJOR, TENON_ABI_MINOR, device.index, device.info.kind, device.info.flags,
                    options.precision);
  if (const auto own = options.plugin_options.find(device.table.name); own != options.plugin_options.end()) {
    for (const auto& [key, value] : own->second) {
      if (IsHandleOption(key)) continue;  // It differs in each process.
      hasher.AddText(key);
      hasher.AddText(value);
    }
  }
  return hasher.digest();
}

// For the compile cache, where the plugin is identified by its file's contents.
Digest ComputeConfigurationDigest(const PluginDevice& device, const Options& options) {
  Hasher hasher;
  const size_t file_bytes =
      ReadFileChunks(device.library.file, [&](std::span<const std::byte> chunk) { hasher.Append(chunk); });
  hasher.AddNumbers(file_bytes, ComputeSettingsDigest(device, options));
  return hasher.digest();
}

// For sharing within the process. It covers `cache_dir`, because weights that are found in memory are not stored.
Digest ComputeSharingDigest(const PluginDevice& device, const Options& options) {
  Hasher hasher;
  hasher.AddNumbers(&device.library, ComputeSettingsDigest(device, options));
  hasher.AddText(options.cache_dir);
  return hasher.digest();
}

}  // namespace

void DefineDeviceOperators(std::span<const std::string> names, const DeviceGetter& get_device, OpTable& table) {
  const auto rule = [get_device](ShapeContext& op) -> Result<CustomOperator::Shapes> {
    TENON_ASSIGN(const std::shared_ptr<const PluginDevice> open, get_device());
    if (!open->operators) return MakeUnsupportedError("'{}' no longer has shape rules", open->name);
    return InferOutputShapes(*open, op);
  };
  for (const std::string& name : names) {
    if (!table.Find(name) && !OpTable::Builtins().Find(name)) table.Add(MakeCustomOp(name, rule));
  }
}

PluginAccelerator::PluginAccelerator(std::shared_ptr<const PluginDevice> device, Options options)
    : device_(std::move(device)), options_(std::move(options)) {
  packing_.configuration = ComputeSharingDigest(*device_, options_);
  if (options_.cache_dir.empty()) return;
  // A saved program may depend on the thread count. Packed weights do not.
  packing_.cache_configuration = ComputeConfigurationDigest(*device_, options_);
  Hasher hasher;
  hasher.AddNumbers(packing_.cache_configuration, device_->threads.worker_count);
  packing_.cache = &cache_.emplace(options_, hasher.digest());
}

Result<std::vector<NodeSupport>> PluginAccelerator::Query(const Graph& graph, std::span<const NodeId> offered) {
  std::vector<NodeId> visible_nodes;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (FitsAbi(graph, graph.nodes[id])) visible_nodes.push_back(id);
  }
  const auto get_position = [&](NodeId id) {
    return std::ranges::lower_bound(visible_nodes, id) - visible_nodes.begin();
  };
  GraphView view(graph, MakeRegion(graph, Uses(graph), visible_nodes));
  for (const NodeId id : offered) {
    if (!GetUnsupportedReason(graph, graph.nodes[id])) view.Offer(get_position(id));
  }
  NodeSupportCollector collector(visible_nodes.size());
  TENON_TRY(CallPlugin(device_->table.query, device_->handle, &view.raw(), &collector));

  std::vector<NodeSupport> node_support;
  for (const NodeId id : offered) {
    const char* unsupported_reason = GetUnsupportedReason(graph, graph.nodes[id]);
    NodeSupport& support =
        node_support.emplace_back(unsupported_reason ? NodeSupport{.reason = unsupported_reason}
                                                     : std::move(collector.node_support[get_position(id)]));
    if (!support.accepted && support.reason.empty()) support.reason = "the plugin reported no reason";
  }
  return node_support;
}

const char* PluginAccelerator::GetUnsupportedReason(const Graph& graph, const Node& node) const {
  if (!FitsAbi(graph, node)) return kOutsideAbi;
  if (takes_fixed_shapes() && !options_.compile_in_run && node.varies_in_run && node.node_class != NodeClass::kStatic) {
    return "the node's shapes depend on data or a loop, and the device takes fixed shapes, so any run might have to "
           "compile. Set "
           "compile_in_run to allow that.";
  }
  return nullptr;
}

Result<std::shared_ptr<Program>> PluginAccelerator::Compile(const Graph& graph, const Region& region) {
  const auto is_static = [&](NodeId id) { return graph.nodes[id].node_class == NodeClass::kStatic; };
  if (!takes_fixed_shapes() || std::ranges::all_of(region.nodes, is_static)) return CompileAt(graph, region, nullptr);
  return std::make_shared<ShapeSpecializationCache>(
      region, std::max(options_.kept_shapes, 0),
      [this, &graph](const Region& nodes, const GraphSizes& sizes) { return CompileAt(graph, nodes, &sizes); });
}

Result<std::shared_ptr<Program>> PluginAccelerator::CompileAt(const Graph& graph, const Region& region,
                                                              const GraphSizes* sizes) {
  auto program = std::make_shared<PluginProgram>(*device_, graph, region, sizes, packing_);
  TENON_TRY(cache_ && device_->cache ? cache_->LoadOrCompile(*program) : program->Compile());
  return program;
}

Result<std::unique_ptr<Context>> PluginAccelerator::CreateContext() { return CreatePluginContext(*device_); }

}  // namespace tenon
