#include "core/rewrite/convolution_add.h"

#include <gtest/gtest.h>

#include "core/ops/op_table.h"

namespace tenon::testing {
namespace {

// Builds a bound graph in which every tensor has the shape [1,4,4,2] unless a test changes it.
class ConvolutionAddTest : public ::testing::Test {
 protected:
  TensorId AddTensor() { return graph_.AddTensor({.shape = Shape{Dim(1), Dim(4), Dim(4), Dim(2)}}); }

  TensorId AddNode(const char* op, std::vector<TensorId> inputs) {
    const TensorId output = AddTensor();
    graph_.nodes.push_back(
        {.op = op, .inputs = std::move(inputs), .outputs = {output}, .def = OpTable::Builtins().Find(op)});
    return output;
  }

  TensorId AddLayer(const char* op = "CONV_2D") { return AddNode(op, {input_, filter_, bias_}); }

  // Returns the composite index of each node.
  std::vector<int> MarkNodes() {
    MarkConvolutionAddComposites(graph_);
    std::vector<int> indices;
    indices.reserve(graph_.nodes.size());
    for (const Node& node : graph_.nodes) indices.push_back(node.composite);
    return indices;
  }

  Graph graph_;
  const TensorId input_ = AddTensor(), filter_ = AddTensor(), bias_ = AddTensor(), addend_ = AddTensor();
};

TEST_F(ConvolutionAddTest, MarksEachLayerTypeInEitherOperandOrder) {
  const TensorId sum = AddNode("ADD", {AddLayer(), addend_});
  AddNode("ADD", {addend_, AddLayer("DEPTHWISE_CONV_2D")});
  AddNode("ADD", {AddNode("FULLY_CONNECTED", {input_, filter_}), addend_});
  ASSERT_EQ(MarkNodes(), (std::vector{0, 0, 1, 1, 2, 2}));
  EXPECT_EQ(graph_.composites[0].name, "tenon.convolution_add");
  EXPECT_EQ(graph_.composites[0].outputs, std::vector{sum});
  EXPECT_EQ(graph_.composites[0].inputs, (std::vector{input_, filter_, bias_, addend_}));
  EXPECT_EQ(graph_.composites[1].inputs, (std::vector{input_, filter_, bias_, addend_}));
  EXPECT_EQ(graph_.composites[2].inputs, (std::vector{input_, filter_, kNoTensor, addend_}));
}

TEST_F(ConvolutionAddTest, MarksQuantizedLayer) {
  AddNode("ADD", {AddLayer(), addend_});
  for (Tensor& tensor : graph_.tensors) tensor.type = DataType::kInt8;
  EXPECT_EQ(MarkNodes(), (std::vector{0, 0}));
}

TEST_F(ConvolutionAddTest, MarksLaterOfTwoLayers) {
  const TensorId earlier = AddLayer(), later = AddLayer();
  AddNode("ADD", {later, earlier});
  ASSERT_EQ(MarkNodes(), (std::vector{-1, 0, 0}));
  EXPECT_EQ(graph_.composites[0].inputs[3], earlier);
}

TEST_F(ConvolutionAddTest, SkipsBroadcastAddend) {
  graph_.tensors[addend_].shape = Shape{Dim(1), Dim(1), Dim(4), Dim(2)};
  AddNode("ADD", {AddLayer(), addend_});
  EXPECT_EQ(MarkNodes(), (std::vector{-1, -1}));
}

TEST_F(ConvolutionAddTest, SkipsLayerWithOtherUses) {
  const TensorId shared = AddLayer(), doubled = AddLayer(), exported = AddLayer();
  AddNode("ADD", {shared, addend_});
  AddNode("ABS", {shared});
  AddNode("ADD", {doubled, doubled});
  graph_.outputs = {exported, AddNode("ADD", {exported, addend_})};
  EXPECT_EQ(MarkNodes(), std::vector(7, -1));
}

TEST_F(ConvolutionAddTest, SkipsLayerInAnotherComposite) {
  AddNode("ADD", {AddLayer(), addend_});
  graph_.composites.push_back({.name = "acme.layer"});
  graph_.nodes[0].composite = 0;
  EXPECT_EQ(MarkNodes(), (std::vector{0, -1}));
}

}  // namespace
}  // namespace tenon::testing
