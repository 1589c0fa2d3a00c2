#include "tests/core/properties/random_graph.h"

#include <fmt/core.h>

#include <random>

#include "tests/support/test_graph.h"

namespace tenon::testing {
namespace {

// Each pattern maps float tensors of shape [?,?,?,4] to another such tensor.
class RandomGraphGenerator {
 public:
  explicit RandomGraphGenerator(uint32_t seed) : random_(seed), values_{g_.Input("f32[n,h,w,4]")} {}

  Model Generate() {
    const auto patterns = {&RandomGraphGenerator::AddUnary,
                           &RandomGraphGenerator::AddBinary,
                           &RandomGraphGenerator::AddConvolution,
                           &RandomGraphGenerator::AddPool,
                           &RandomGraphGenerator::AddPad,
                           &RandomGraphGenerator::AddSlice,
                           &RandomGraphGenerator::AddTranspose,
                           &RandomGraphGenerator::AddConcatenation,
                           &RandomGraphGenerator::AddDense,
                           &RandomGraphGenerator::AddResize,
                           &RandomGraphGenerator::AddMean,
                           &RandomGraphGenerator::AddLayerNorm,
                           &RandomGraphGenerator::AddAttention,
                           &RandomGraphGenerator::AddCrop,
                           &RandomGraphGenerator::AddDataDependentGather,
                           &RandomGraphGenerator::AddPerChannel,
                           &RandomGraphGenerator::AddDynamicReshape};
    for (const size_t requested_count = 4 + RandomBelow(10); values_.size() < requested_count;) {
      const Graph before = g_.graph;
      const TensorId result = (this->*PickRandom(patterns))(PickValue());
      Result<CompiledModel> compiled = g_.Build({result}).Compile(MakeTestOptions({"reference"}));
      if (compiled.ok() && RunsAtDefaultSize(*compiled)) {
        values_.push_back(result);
      } else {
        g_.graph = before;
      }
    }
    return g_.Build({values_.back(), PickValue()});
  }

 private:
  static bool RunsAtDefaultSize(const CompiledModel& compiled) {
    Session session = ValueOrThrow(compiled.CreateSession());
    return RunWithInputs(session, {"f32[2,9,8,4]"}).ok() && ValueOrThrow(session.Output(0)).bytes.size() < 40000;
  }

  int RandomBelow(size_t limit) { return static_cast<int>(random_() % limit); }
  template <class T>
  T PickRandom(std::initializer_list<T> choices) {
    return choices.begin()[RandomBelow(choices.size())];
  }
  // Mostly the latest, which makes the chains that rewrites look for.
  TensorId PickValue() { return RandomBelow(3) > 0 ? values_.back() : values_[RandomBelow(values_.size())]; }

  TensorId AddIntList(std::initializer_list<int> values, const char* shape = nullptr) {
    std::string text;
    for (const int value : values) text += fmt::format("{},", value);
    return g_.Constant(fmt::format("i32[{}]{{{}}}", shape ? shape : std::to_string(values.size()), text));
  }
  TensorId AddShapeGather(TensorId x, std::initializer_list<int> axes) {
    return g_.Op("GATHER", {g_.Op("SHAPE", {x}, {}, "i32"), AddIntList(axes)});
  }
  Attributes MakeWindowAttributes() {
    return {{"padding", PickRandom({"SAME", "VALID"})},
            {"stride_h", 1 + RandomBelow(2)},
            {"stride_w", 1 + RandomBelow(2)},
            {"filter_height", 2},
            {"filter_width", 2 + RandomBelow(2)}};
  }
  TensorId AddRowMean(TensorId x) { return g_.Op("MEAN", {x, AddIntList({-1})}, {{"keep_dims", 1}}); }

  TensorId AddUnary(TensorId x) { return g_.Op(PickRandom({"RELU", "RELU6", "TANH", "ABS", "NEG", "LOGISTIC"}), {x}); }
  TensorId AddBinary(TensorId x) {
    return g_.Op(PickRandom({"ADD", "SUB", "MUL", "MAXIMUM"}), {x, values_[RandomBelow(values_.size())]});
  }
  TensorId AddPerChannel(TensorId x) {
    return g_.Op(PickRandom({"ADD", "MUL"}), {x, g_.RandomConstant(PickRandom({"f32[4]", "f32[]"}))});
  }
  TensorId AddPool(TensorId x) {
    return g_.Op(PickRandom({"MAX_POOL_2D", "AVERAGE_POOL_2D"}), {x}, MakeWindowAttributes());
  }
  TensorId AddMean(TensorId x) { return g_.Op("MEAN", {x, AddIntList({RandomBelow(3)})}, {{"keep_dims", 1}}); }
  TensorId AddConcatenation(TensorId x) { return g_.Op("CONCATENATION", {x, PickValue()}, {{"axis", RandomBelow(3)}}); }
  TensorId AddTranspose(TensorId x) {
    return g_.Op("TRANSPOSE", {x, RandomBelow(2) > 0 ? AddIntList({0, 2, 1, 3}) : AddIntList({1, 2, 0, 3})});
  }
  TensorId AddPad(TensorId x) {
    return g_.Op("PAD", {x, AddIntList({0, 0, RandomBelow(2), 1, RandomBelow(2), 1, 0, 0}, "4,2")});
  }

  TensorId AddConvolution(TensorId x) {
    const bool is_depthwise = RandomBelow(3) == 0;
    const TensorId filter =
        g_.RandomConstant(is_depthwise ? "f32[1,3,3,4]" : PickRandom({"f32[4,3,3,4]", "f32[4,1,1,4]"}));
    return g_.Op(is_depthwise ? "DEPTHWISE_CONV_2D" : "CONV_2D", {x, filter, g_.RandomConstant("f32[4]")},
                 MakeWindowAttributes());
  }
  TensorId AddSlice(TensorId x) {
    return g_.Op("STRIDED_SLICE",
                 {x, AddIntList({0, RandomBelow(5) - 2, RandomBelow(3)}), AddIntList({9, RandomBelow(12) - 3, -1}),
                  AddIntList({1, PickRandom({1, 1, 2, -1}), 1})},
                 {{"begin_mask", RandomBelow(8)}, {"end_mask", RandomBelow(8)}});
  }
  TensorId AddCrop(TensorId x) {
    const TensorId sizes =
        g_.Op("MINIMUM", {AddShapeGather(x, {0, 1, 2, 3}), AddShapeGather(PickValue(), {0, 1, 2, 3})});
    return g_.Op("SLICE", {x, AddIntList({0, 0, 0, 0}), sizes});
  }
  TensorId AddDense(TensorId x) {
    const TensorId rows = g_.Op("RESHAPE", {x, AddIntList({-1, 4})});
    const TensorId dense = g_.Op("FULLY_CONNECTED", {rows, g_.RandomConstant("f32[4,4]"), kNoTensor});
    return g_.Op("RESHAPE", {dense, g_.Op("CONCATENATION", {AddShapeGather(x, {0, 1, 2}), AddIntList({4})})});
  }
  TensorId AddDynamicReshape(TensorId x) {
    const TensorId rows = g_.Op("MUL", {AddShapeGather(x, {0}), AddShapeGather(x, {2})});
    return g_.Op("RESHAPE", {x, g_.Op("CONCATENATION", {AddIntList({1}), rows, AddShapeGather(x, {1, 3})})});
  }
  TensorId AddResize(TensorId x) {
    const TensorId size = g_.Op("ADD", {AddShapeGather(PickValue(), {1, 2}), AddIntList({1, RandomBelow(3)})});
    return g_.Op(PickRandom({"RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"}), {x, size},
                 {{"half_pixel_centers", RandomBelow(2)}});
  }
  TensorId AddLayerNorm(TensorId x) {
    const TensorId mean = AddRowMean(x);
    const TensorId variance = AddRowMean(g_.Op("SQUARED_DIFFERENCE", {x, mean}));
    return g_.Op("MUL",
                 {g_.Op("SUB", {x, mean}), g_.Op("RSQRT", {g_.Op("ADD", {variance, g_.Constant("f32[]{0.5}")})})});
  }
  TensorId AddAttention(TensorId x) {
    const TensorId keys = g_.Op("TANH", {x});
    const TensorId scores = g_.Op("BATCH_MATMUL", {keys, g_.Op("TRANSPOSE", {keys, AddIntList({0, 1, 3, 2})})});
    return g_.Op("BATCH_MATMUL", {g_.Op("SOFTMAX", {scores}, {{"beta", 1.0}}), x});
  }
  // Picks rows by the input's own values, which no accelerator's rounding can change.
  TensorId AddDataDependentGather(TensorId x) {
    const TensorId peaks = g_.Op("REDUCE_MAX", {values_[0], AddIntList({0, 2, 3})});
    const TensorId rows = g_.Op("WHERE", {g_.Op("GREATER", {peaks, g_.Constant("f32[]{0.95}")}, {}, "b")}, {}, "i64");
    return g_.Op("GATHER", {x, g_.Op("RESHAPE", {rows, AddIntList({-1})})}, {{"axis", 1}});
  }

  std::mt19937 random_;
  TestGraph g_;
  std::vector<TensorId> values_;
};

}  // namespace

Model GenerateRandomModel(uint32_t seed) { return RandomGraphGenerator(seed).Generate(); }

}  // namespace tenon::testing
