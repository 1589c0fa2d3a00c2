// Property tests on random graphs and sizes. TENON_TEST_SEEDS sets the number of graphs.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "core/session/prepared_graph.h"
#include "tests/core/properties/random_graph.h"
#include "tests/support/node_by_node.h"
#include "tests/support/test_graph.h"

namespace tenon::testing {
namespace {

// Allows for a chain of about 40 operators, each with a relative error of 1e-5, and for cancellation in subtractions.
constexpr double kChainTolerance = 1e-3;

void ExpectSymbolicShapesHold(const PreparedGraph& prepared, const Extents& input, const Session& session) {
  const Interface predicted = prepared.Describe(std::span(&input, 1));
  const Interface actual = session.Describe();
  for (size_t i = 0; i < actual.outputs.size(); ++i) {
    ASSERT_EQ(predicted.outputs[i].shape->size(), actual.outputs[i].shape->size());
    for (size_t axis = 0; axis < actual.outputs[i].shape->size(); ++axis) {
      const Dimension& dim = predicted.outputs[i].shape->at(axis);
      if (!dim.expression.contains('?')) {
        EXPECT_EQ(dim.size, actual.outputs[i].shape->at(axis).size);
      }
    }
  }
}

Options MakeRandomPartitionOptions(const Model& model, std::mt19937& random) {
  Options options = MakeTestOptions({SCRIPTED_PLUGIN, "xnnpack"});
  for (int node = 0; node < std::ssize(model.file().subgraphs[0]->nodes); ++node) {
    if (random() % 4 == 0) options.excluded_nodes.push_back(node);
  }
  options.split_partitions = random() % 4 == 0;
  return options;
}

// Returns how many of the sizes the graph accepted.
int CheckGraph(uint32_t seed) {
  const Model model = GenerateRandomModel(seed);
  std::mt19937 random(seed);
  const PreparedGraph prepared = ValueOrThrow(PreparedGraph::Create(model.file(), {}, {}));
  Session resized = Open(model);
  Session accelerated = Open(model, MakeTestOptions({"xnnpack"}));
  Session partitioned = Open(model, MakeRandomPartitionOptions(model, random));
  int accepted = 0;
  for (int step = 0; step < 8; ++step) {
    const auto random_below = [&](int limit) { return static_cast<int64_t>(random() % limit); };
    const Extents shape =
        step % 4 == 0 ? Extents{2, 9, 8, 4} : Extents{random_below(4), random_below(13), 1 + random_below(12), 4};
    const std::string input = "f32" + ToString(shape);
    SCOPED_TRACE(fmt::format("seed {}, input {}", seed, input));

    const Status ran = RunWithInputs(resized, {input});
    Session fresh = Open(model);
    for (Session* other : {&fresh, &accelerated, &partitioned})
      EXPECT_EQ(RunWithInputs(*other, {input}).ok(), ran.ok());
    if (!ran.ok() || ::testing::Test::HasFailure()) continue;
    ++accepted;
    ExpectSymbolicShapesHold(prepared, shape, resized);
    ExpectSameOutputs(resized, fresh, 0);
    ExpectSameOutputs(accelerated, resized, kChainTolerance);
    ExpectSameOutputs(partitioned, resized, kChainTolerance);
    // RunNodeByNode also runs dead nodes, which may reject a size that the live nodes accept.
    if (Result<Session> unoptimized = RunNodeByNode(model, resized); unoptimized.ok())
      ExpectSameOutputs(resized, *unoptimized, kChainTolerance);
  }
  return accepted;
}

TEST(Properties, HoldForRandomGraphsAndSizes) {
  const char* seed_count_text = std::getenv("TENON_TEST_SEEDS");
  const int seed_count = seed_count_text ? std::stoi(seed_count_text) : 150;
  int accepted = 0;
  for (int seed = 0; seed < seed_count && !HasFailure(); ++seed) accepted += CheckGraph(seed);
  EXPECT_GT(accepted, seed_count * 4);
}

}  // namespace
}  // namespace tenon::testing
