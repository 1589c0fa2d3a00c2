// The SDK's optional C++ helpers, on graphs that are built directly in the ABI's structs.
#include <gtest/gtest.h>

#include <deque>
#include <map>

#include "tenon/plugin/buffers.hpp"
#include "tenon/plugin/extensions.hpp"
#include "tenon/plugin/loops.hpp"
#include "tenon/plugin/options.hpp"
#include "tenon/plugin/query.hpp"
#include "tenon/plugin/window.hpp"

// The namespace keeps these names apart from those of the other files in this translation unit.
namespace tenon::plugin::helpers_test {
namespace {

using Dims = std::vector<int64_t>;
using Ids = std::vector<int32_t>;
using Kind = AssignedBuffer::Kind;

class AbiGraphBuilder {
 public:
  using Attributes = std::map<std::string, Dims>;

  int32_t AddTensor(Dims dims = {}, TenonType type = TENON_FLOAT32) {
    const Dims& stored = dims_.emplace_back(std::move(dims));
    tensor_list_.push_back(&tensors_.emplace_back(
        TenonTensor{.name = "t", .type = type, .dims = stored.data(), .rank = static_cast<int32_t>(stored.size())}));
    return static_cast<int32_t>(tensors_.size() - 1);
  }
  void AddTensors(int count) {
    for (int i = 0; i < count; ++i) AddTensor();
  }
  TenonTensor& tensor(int32_t id) { return tensors_[id]; }

  TenonNode& AddNode(const char* op, Ids inputs, Ids outputs, int32_t composite = -1) {
    node_list_.push_back(&MakeNode(op, std::move(inputs), std::move(outputs), composite));
    return nodes_.back();
  }
  void AddComposite(const char* op, Ids inputs, Ids outputs) {
    composite_list_.push_back(&MakeNode(op, std::move(inputs), std::move(outputs), -1));
  }

  void SetAttributes(TenonNode& node, const Attributes& attributes, const char* activation = "NONE") {
    std::vector<const TenonAttribute*>& list = MakeAttributeList(attributes);
    list.push_back(
        &attributes_.emplace_back(TenonAttribute{0, "fused_activation_function", activation, TENON_ATTRIBUTE_TEXT,
                                                 static_cast<uint32_t>(std::strlen(activation))}));
    node.attributes = list.data();
    node.attribute_count = list.size();
  }
  void SetResolved(TenonNode& node, const Attributes& attributes) {
    node.resolved = MakeAttributeList(attributes).data();
    node.resolved_count = attributes.size();
  }

  Graph Build(Ids inputs = {}, Ids outputs = {}) {
    graph_ = {.tensors = tensor_list_.data(),
              .nodes = node_list_.data(),
              .composites = composite_list_.data(),
              .tensor_count = static_cast<uint32_t>(tensor_list_.size()),
              .node_count = static_cast<uint32_t>(node_list_.size()),
              .composite_count = static_cast<uint32_t>(composite_list_.size())};
    StoreIds(std::move(inputs), graph_.inputs, graph_.input_count);
    StoreIds(std::move(outputs), graph_.outputs, graph_.output_count);
    return Graph(graph_);
  }

 private:
  void StoreIds(Ids ids, const int32_t*& data, uint32_t& count) {
    count = ids.size();
    data = ids_.emplace_back(std::move(ids)).data();
  }
  TenonNode& MakeNode(const char* op, Ids inputs, Ids outputs, int32_t composite) {
    TenonNode& node = nodes_.emplace_back(TenonNode{.op = op, .flags = TENON_NODE_OFFERED, .composite = composite});
    StoreIds(std::move(inputs), node.inputs, node.input_count);
    StoreIds(std::move(outputs), node.outputs, node.output_count);
    return node;
  }
  std::vector<const TenonAttribute*>& MakeAttributeList(const Attributes& attributes) {
    std::vector<const TenonAttribute*>& list = attribute_lists_.emplace_back();
    for (const auto& [name, values] : attribute_values_.emplace_back(attributes)) {
      list.push_back(&attributes_.emplace_back(
          TenonAttribute{0, name.c_str(), values.data(), TENON_ATTRIBUTE_INTS, static_cast<uint32_t>(values.size())}));
    }
    return list;
  }

  std::deque<Dims> dims_;
  std::deque<Ids> ids_;
  std::deque<TenonTensor> tensors_;
  std::deque<TenonNode> nodes_;
  std::deque<Attributes> attribute_values_;
  std::deque<TenonAttribute> attributes_;
  std::deque<std::vector<const TenonAttribute*>> attribute_lists_;
  std::vector<const TenonTensor*> tensor_list_;
  std::vector<const TenonNode*> node_list_, composite_list_;
  TenonGraph graph_ = {};
};

// "code: message", or "" if `body` does not throw.
template <class Body>
std::string CaptureFailure(const Body& body) {
  TenonMessage error = {};
  const TenonCode code = Guard(&error, body);
  return code == TENON_OK ? "" : std::to_string(code) + ": " + error.text;
}

TEST(SdkTypes, ComputesBytesOfPackedAndWideTypes) {
  AbiGraphBuilder builder;
  const int32_t packed = builder.AddTensor({3, 3}, TENON_INT4), wide = builder.AddTensor({3}, TENON_INT64);
  const Graph graph = builder.Build();
  EXPECT_EQ(GetTensorBytes(graph.tensor(packed)), 5);
  EXPECT_EQ(GetTensorBytes(graph.tensor(wide)), 24);
  EXPECT_EQ(CheckType(graph.tensor(packed), {TENON_FLOAT32, TENON_INT8}),
            "tensor 't' has type int4; expected float32 or int8");
  EXPECT_EQ(CheckType(Tensor(), {TENON_FLOAT32}), std::nullopt);
  EXPECT_EQ(GetTypeName(999), "unknown");
}

TEST(SdkActivation, QuantizesBoundsAndLimitsThemToTheType) {
  const std::tuple<const char*, TenonType, int32_t, ActivationBounds> cases[] = {
      {"RELU6", TENON_INT8, -10, {-10, 2}},      {"NONE", TENON_INT8, -10, {-128, 127}},
      {"RELU", TENON_UINT8, 7, {7, 255}},        {"RELU_N1_TO_1", TENON_UINT8, 1, {0, 3}},
      {"TANH", TENON_INT16, 0, {-32768, 32767}}, {"RELU6", TENON_FLOAT32, 0, {0, 6}},
  };
  const float scale = 0.5F;
  for (const auto& [activation, type, zero_point, expected] : cases) {
    AbiGraphBuilder builder;
    TenonTensor& output = builder.tensor(builder.AddTensor({}, type));
    output.scales = &scale;
    output.zero_points = &zero_point;
    output.scale_count = 1;
    builder.SetAttributes(builder.AddNode("ADD", {}, {0}), {}, activation);
    EXPECT_EQ(GetStoredActivationBounds(builder.Build().node(0)), expected) << activation << " " << GetTypeName(type);
  }
  EXPECT_EQ(FindActivationBounds("TANH"), std::nullopt);
}

TEST(SdkWindow, ReadsConvolutionsAndPools) {
  AbiGraphBuilder builder;
  const int32_t input = builder.AddTensor({1, 9, 8, 2}), filter = builder.AddTensor({4, 3, 2, 2});
  const int32_t output = builder.AddTensor({1, 5, 8, 4});
  TenonNode& convolution = builder.AddNode("CONV_2D", {input, filter}, {output});
  builder.SetAttributes(convolution, {{"stride_h", {2}}, {"dilation_w_factor", {3}}});
  builder.SetResolved(convolution, {{"padding", {1, 1, 1, 2}}});
  TenonNode& pool = builder.AddNode("MAX_POOL_2D", {input}, {output});
  builder.SetAttributes(pool, {{"filter_height", {4}}, {"filter_width", {5}}});
  builder.SetResolved(pool, {{"padding", {1, 1, TENON_UNKNOWN, TENON_UNKNOWN}}});
  const Graph graph = builder.Build();

  const Window window = GetWindow(graph.node(0));
  EXPECT_EQ(window.height.GetInputIndex(4, 2), 9);
  EXPECT_FALSE(window.height.IsInsideInput(9));
  EXPECT_EQ(window.width.effective_filter_size(), 4);
  EXPECT_EQ(window.width.padding_after, 2);
  EXPECT_EQ(GetWindow(graph.node(1)).tap_count(), 20);
  EXPECT_FALSE(GetWindow(graph.node(1)).is_padded());
}

TEST(SdkWindow, ComputesResizeCoordinates) {
  AbiGraphBuilder builder;
  const int32_t input = builder.AddTensor({1, 2, 2, 1}), output = builder.AddTensor({1, 4, 3, 1});
  builder.SetAttributes(builder.AddNode("RESIZE_BILINEAR", {input}, {output}), {{"half_pixel_centers", {1}}});
  builder.SetAttributes(builder.AddNode("RESIZE_NEAREST_NEIGHBOR", {input}, {output}), {{"align_corners", {1}}});
  const Graph graph = builder.Build();
  const std::tuple<int64_t, int64_t, float> expected[] = {{0, 0, 0.75F}, {0, 1, 0.25F}, {0, 1, 0.75F}, {1, 1, 0.25F}};
  for (int i = 0; i < 4; ++i) {
    const auto [first, second, weight] = ResizeAxis(graph.node(0), 1).GetBilinearCoordinate(i);
    EXPECT_EQ(std::tuple(first, second, weight), expected[i]) << i;
  }
  EXPECT_EQ(ResizeAxis(graph.node(1), 2).GetNearestIndex(1), 1);  // 0.5 rounds up.
}

TEST(SdkLoops, MergesContiguousLoopsAndBroadcasts) {
  const auto nest = LoopNest<2>::Broadcast(Dims{2, 1, 2, 2}, Dims{2, 1, 2, 2}, Dims{2, 2});
  EXPECT_EQ(nest.rank(), 2);
  EXPECT_EQ(nest[0].extent, 4);
  Dims visited;
  nest.ForEach([&](const auto& offsets) { visited.push_back(10 * offsets[0] + offsets[1]); });
  EXPECT_EQ(visited, (Dims{0, 11, 22, 33, 40, 51, 62, 73}));
}

TEST(SdkLoops, VisitsAScalarOnceAndAnEmptyTensorNever) {
  for (const Dims& dims : {Dims{}, Dims{3, 0}, Dims{0, 3}}) {
    int64_t visit_count = 0;
    LoopNest<2>::Broadcast(dims, dims, Dims{}).ForEach([&](const auto&) { ++visit_count; });
    EXPECT_EQ(visit_count, dims.empty() ? 1 : 0);
  }
}

TEST(SdkLoops, ExtractsALoop) {
  LoopNest<2> nest(Dims{3, 2}, Dims{1, 3}, GetDenseStrides(Dims{3, 2}));
  EXPECT_EQ(nest.ExtractLoop(0).strides, (LoopNest<2>::Offsets{3, 1}));
  EXPECT_EQ(nest.GetOffsets(2), (LoopNest<2>::Offsets{2, 4}));
  EXPECT_EQ(nest.ExtractLoop(1).extent, 1);
}

TEST(SdkBuffers, OverwritesOnlyScratchThatIsNoLongerLive) {
  BufferAssignment buffers(6, Ids{0}, Ids{5});
  buffers.AddStep(Ids{0}, Ids{1}, Ids{0});
  buffers.AddAlias(1, 2);
  buffers.AddStep(Ids{1}, Ids{3}, Ids{1});  // Tensor 1 is still live through its alias.
  buffers.AddStep(Ids{2, 3}, Ids{4}, Ids{2, 3});
  buffers.AddStep(Ids{4}, Ids{5}, Ids{4});
  buffers.Finish();
  EXPECT_EQ(buffers.buffers().size(), 3);
  EXPECT_EQ(buffers.buffer(0).kind, Kind::kInput);
  for (const int32_t tensor : {1, 2, 4, 5}) EXPECT_EQ(buffers.buffer(tensor).kind, Kind::kOutput) << tensor;
  EXPECT_EQ(buffers.buffer(3).kind, Kind::kScratch);
  EXPECT_EQ(std::pair(buffers.buffer(3).first_step, buffers.buffer(3).last_step), std::pair(2, 3));
}

TEST(SdkBuffers, NeverOverwritesAnOutputAConstantOrAnotherOperand) {
  BufferAssignment buffers(7, Ids{}, Ids{1, 6});
  buffers.AddStep(Ids{0, -1}, Ids{1}, Ids{0});
  buffers.AddStep(Ids{1}, Ids{2}, Ids{1});
  buffers.AddAlias(2, 3);
  buffers.AddStep(Ids{2, 3}, Ids{4}, Ids{2});
  buffers.AddStep(Ids{4, 4}, Ids{6}, Ids{4});
  buffers.Finish();
  EXPECT_EQ(buffers.buffer(0).kind, Kind::kConstant);
  EXPECT_FALSE(buffers.has_buffer(5));
  EXPECT_EQ(buffers.buffers().size(), 5);
}

TEST(SdkBuffers, CopiesAliasedOutputsAndFollowsMovedBuffers) {
  AbiGraphBuilder builder;
  builder.AddTensors(2);
  const Graph graph = builder.Build({0}, {1});
  BufferAssignment buffers(graph);
  buffers.AddAlias(0, 1);
  buffers.Finish();

  TenonRequirement input = {}, output = {.same_as_input = -1}, scratch = {};
  TenonRequirement *const inputs = &input, *const outputs = &output;
  TenonRequirements requirements = {0, &inputs, &outputs, &scratch};
  HostMemoryPlan plan(graph, buffers);
  plan.BeginResize(graph);
  plan.AddWorkspace(0, 100);
  plan.FinishResize(requirements, 16);
  EXPECT_EQ(output.same_as_input, 0);
  EXPECT_EQ(input.padding, 16);
  EXPECT_EQ(scratch.bytes, 128 + 16);

  std::array<float, 2> values = {3, 4};
  for (float& value : values) {
    float result = 0;
    const TenonBuffer input_buffer = {.memory = &value}, output_buffer = {.memory = &result}, scratch_buffer = {};
    const TenonBuffer *const input_buffers = &input_buffer, *const output_buffers = &output_buffer;
    const TenonIo io = {0, &input_buffers, &output_buffers, &scratch_buffer};
    plan.BindBuffers(io);
    plan.CopyOutputs(io);
    EXPECT_EQ(result, value);
  }
}

// Records each node's group, or -1 if it is declined.
struct VerdictRecorder : TenonVerdicts {
  VerdictRecorder()
      : TenonVerdicts{0, [](TenonVerdicts* self, uint32_t node, uint32_t group) { Record(self, node, group); },
                      [](TenonVerdicts* self, uint32_t node, const char*) { Record(self, node, -1); }} {}
  static void Record(TenonVerdicts* self, uint32_t node, int64_t group) {
    static_cast<VerdictRecorder*>(self)->groups[node] = group;
  }
  std::map<uint32_t, int64_t> groups;
};

TEST(SdkQuery, GroupsOnlyKnownCompositesWhoseNodesAreAllAccepted) {
  struct Row {
    std::string_view op;
  };
  constexpr Row kRows[] = {{"ADD"}};
  AbiGraphBuilder builder;
  for (const char* name : {"known", "known", "unknown"}) builder.AddComposite(name, {}, {});
  for (const int32_t composite : {0, 0, 1, 2}) builder.AddNode("ADD", {}, {}, composite);
  builder.AddNode("ADD_N", {}, {}, 1);
  builder.AddNode("ADD", {}, {}).flags = 0;
  VerdictRecorder recorder;
  QuerySupportedNodes(
      builder.Build(), Verdicts(recorder),
      [&](Node node) { return CheckOperator(kRows, node, [](const Row&, Node) { return UnsupportedReason(); }); },
      [](Node composite) { return composite.op() == "known"; });
  EXPECT_EQ(recorder.groups, (std::map<uint32_t, int64_t>{{0, 1}, {1, 1}, {2, 0}, {3, 0}, {4, -1}}));
}

TEST(SdkQuery, SubstitutesACompositeOnlyIfNoOtherNodeNeedsItsInnerTensors) {
  const std::tuple<bool, int32_t, Ids, Ids, const char*> cases[] = {
      // Can fuse, NEG's input, the composite's outputs, the partition's outputs, expected.
      {true, 0, {3}, {3}, "NEG fused "},       {false, 0, {3}, {3}, "ABS NEG ADD "},
      {true, 1, {3}, {3}, "ABS NEG ADD "},     {true, 0, {3}, {1, 3}, "ABS NEG ADD "},
      {true, 0, {1, 3}, {1, 3}, "NEG fused "}, {true, 1, {1, 3}, {3}, "ABS NEG ADD "},
  };
  for (const auto& [can_fuse, negated, composite_outputs, outputs, expected] : cases) {
    AbiGraphBuilder builder;
    builder.AddTensors(4);
    builder.AddComposite("fused", {0, 2}, composite_outputs);
    builder.AddNode("ABS", {0}, {1}, 0);
    builder.AddNode("NEG", {negated}, {2});
    builder.AddNode("ADD", {1, 2}, {3}, 0);
    const Graph graph = builder.Build({0}, outputs);
    std::string actual;
    for (const NodeIndex index : SubstituteComposites(graph, [&](Node) { return can_fuse; })) {
      actual.append(index.GetNode(graph).op()).append(" ");
    }
    EXPECT_EQ(actual, expected);
  }
}

TEST(SdkOptions, ParsesValuesAndNamesWhatWasExpected) {
  const char *const keys[] = {"mode", "limit", "mode"}, *const values[] = {"slow", "0x10", "fast"};
  const TenonDeviceConfig config = {.option_keys = keys, .option_values = values, .option_count = 3};
  const DeviceOptions options(config, {"mode", "limit", "path"});
  EXPECT_EQ(options.GetChoice("mode", {"slow", "fast"}), "fast");
  EXPECT_EQ(options.GetPositiveInteger("limit"), 16);
  EXPECT_EQ(options.GetText("path"), std::nullopt);
  EXPECT_EQ(CaptureFailure([&] { options.GetChoice("mode", {"fast", "exact", "auto"}); }),
            "2: option mode is 'slow'; expected fast, exact or auto");
  EXPECT_EQ(CaptureFailure([&] { options.GetPositiveInteger("mode"); }),
            "2: option mode is 'slow'; expected a positive number, in decimal or after 0x");
  EXPECT_EQ(CaptureFailure([&] { return DeviceOptions(config, {"mode"}); }),
            "2: unknown option 'limit'; expected mode");
}

struct VendorError {};

struct ThrowingDevice : Device {
  using VendorException = VendorError;
  static constexpr const char* kOperatorNames[] = {"acme.op"};

  static Failure TranslateException(const VendorError&) { return {TENON_DEVICE_LOST, "reset"}; }
  static std::vector<DeviceInfo> List() { throw VendorError(); }
  ThrowingDevice(uint32_t, const TenonDeviceConfig&) {}
  void Query(Graph, Verdicts) override {}
  std::unique_ptr<Program> Compile(Graph) override { throw std::bad_alloc(); }
  void InferShapes(Node, std::span<TenonShape>) { throw VendorError(); }
  const void* FindExtension(std::string_view name) override {
    return SelectExtension(name, kOperatorExtension<ThrowingDevice>, cost);
  }

  TenonCostExtension cost = {};
};

TEST(SdkExport, TranslatesVendorExceptionsInCallsAndExtensions) {
  const TenonPlugin& table = *Export<ThrowingDevice>(host, "throwing", "1");
  AbiGraphBuilder builder;
  builder.AddNode("acme.op", {}, {});
  const TenonGraph& graph = builder.Build().raw();
  ThrowingDevice device(0, {});
  TenonMessage error = {};
  EXPECT_EQ(table.list_devices(nullptr, &error), TENON_DEVICE_LOST);
  EXPECT_STREQ(error.text, "reset");
  TenonProgram* program = nullptr;
  EXPECT_EQ(table.compile(&device, &graph, &program, &error), TENON_OUT_OF_MEMORY);

  EXPECT_EQ(table.find_extension(&device, TENON_EXTENSION_COST), &device.cost);
  EXPECT_EQ(table.find_extension(&device, TENON_EXTENSION_MEMORY), nullptr);
  const auto* operators =
      static_cast<const TenonOperatorExtension*>(table.find_extension(&device, TENON_EXTENSION_OPERATORS));
  EXPECT_EQ(operators->infer(&device, &graph, nullptr, &error), TENON_DEVICE_LOST);
}

}  // namespace
}  // namespace tenon::plugin::helpers_test
