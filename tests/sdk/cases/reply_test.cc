// Decoding of the replies that a child process sends.
#include "core/isolation/reply.h"

#include "core/isolation/wire.h"
#include "tests/support/test_graph.h"

namespace tenon::isolation {
namespace {

using testing::FailsWith;
using testing::ValueOrThrow;

Reply MakeReplyWithEveryField() {
  const DeviceCapabilities capabilities = {
      {TENON_EXTENSION_COST}, TenonCostExtension{sizeof(TenonCostExtension), 1, 2, 3, 4, 5}, {"Custom"}};
  return {.code = TENON_UNSUPPORTED,
          .message = "why",
          .handle = UINT64_MAX,
          .plugin = PluginDescription{"acme", "2", 1, {{{"npu", "driver", TENON_DEVICE_NPU, 1}, capabilities, "busy"}}},
          .capabilities = capabilities,
          .node_support = {{3, true, 7}, {4, false, 0, "no"}},
          .shapes = {{{5, 6}, 2}},
          .requirements = {{sizeof(TenonRequirement), {1, 2}, 2, -1, 100, 128, 16, {8, 4}}},
          .saved = {std::byte{9}}};
}

TEST(ReplyDecoding, RoundTripsEveryField) {
  const std::vector<std::byte> bytes = EncodeReply(MakeReplyWithEveryField());
  const Reply reply = ValueOrThrow(DecodeReply(bytes));
  EXPECT_EQ(EncodeReply(reply), bytes);
  EXPECT_EQ(reply.plugin->devices.at(0).capabilities.cost->seconds_per_partition, 5);
  EXPECT_EQ(reply.requirements.at(0).strides[1], 4);
}

TEST(ReplyDecoding, RejectsMalformedReply) {
  const std::vector<std::byte> bytes = EncodeReply(MakeReplyWithEveryField());
  for (size_t size = 0; size + sizeof(uint64_t) < bytes.size(); ++size) {
    EXPECT_FALSE(DecodeReply(std::span(bytes).first(size)).ok()) << size;
  }
  EXPECT_TRUE(FailsWith(DecodeReply(EncodeReply({.plugin = PluginDescription{"reference"}})), "is reserved"));
}

TEST(ReplyDecoding, LimitsDecodedSize) {
  Builder builder;
  const std::vector node_support(1000,
                                 wire::CreateNodeSupportDirect(builder, 0, false, 0, std::string(1000, 'x').c_str()));
  FinishReplyBuffer(builder, wire::CreateReplyDirect(builder, TENON_OK, nullptr, 0, 0, 0, &node_support));
  EXPECT_TRUE(FailsWith(DecodeReply(GetFinishedBytes(builder)), "because fields share data"));
}

}  // namespace
}  // namespace tenon::isolation
