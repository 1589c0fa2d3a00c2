// A message from a plugin's process to the app.
#include "core/isolation/reply.h"
#include "tests/fuzz/fuzz.h"

namespace tenon::fuzz {
namespace {

using isolation::Reply;

std::string EncodeToString(const Reply& reply) {
  const std::vector<std::byte> bytes = isolation::EncodeReply(reply);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace

const std::vector<std::string>& GetExamples() {
  static const DeviceCapabilities kCapabilities = {{"tenon.cache/1"}, TenonCostExtension{}, {"Custom"}};
  static const std::vector<std::string> kExamples = {
      EncodeToString({.code = TENON_UNSUPPORTED, .message = "the tensor is too large"}),
      EncodeToString({.plugin = PluginDescription{"acme", "1.0", 0, {{{"NPU", "driver"}, kCapabilities, "busy"}}}}),
      EncodeToString({.handle = 1, .capabilities = kCapabilities, .node_support = {{0, true, 1}, {1, false, 0, "no"}}}),
      EncodeToString({.shapes = {{.rank = 2}}, .requirements = {{.bytes = 64}}, .saved = {std::byte{1}}}),
  };
  return kExamples;
}

void TestInput(std::string_view input) {
  const Result<Reply> reply = isolation::DecodeReply(AsBytes(input));
  if (!reply.ok()) return;
  const std::string again = EncodeToString(*reply);
  const Result<Reply> same = isolation::DecodeReply(AsBytes(again));
  Require(same.ok() && EncodeToString(*same) == again, "an accepted reply survives a round trip");
}

}  // namespace tenon::fuzz
