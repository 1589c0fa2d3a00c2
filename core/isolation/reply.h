// The only message that an app reads from a plugin's process.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "core/backend/plugin_description.h"

namespace tenon::isolation {

inline constexpr size_t kMaxReplyBytes = size_t{64} << 20;

// schema/isolation.fbs says which request fills which field.
struct Reply {
  struct NodeSupport {
    uint32_t node = 0;
    bool accepted = false;
    uint32_t group = 0;
    std::string reason;
  };

  TenonCode code = TENON_OK;
  std::string message;
  uint64_t handle = 0;
  std::optional<PluginDescription> plugin;
  std::optional<DeviceCapabilities> capabilities;
  std::vector<NodeSupport> node_support;
  std::vector<TenonShape> shapes;
  std::vector<TenonRequirement> requirements;
  std::vector<std::byte> saved;
};

std::vector<std::byte> EncodeReply(const Reply& reply);
// Safe for arbitrary `bytes`, and allocates at most a small multiple of their size. The values in the result are
// untrusted, like any from a plugin.
Result<Reply> DecodeReply(std::span<const std::byte> bytes);

}  // namespace tenon::isolation
