// The operators that the plugin runs. Query, compile and resize all read this one table.
#pragma once

#include <string_view>

#include "lowering/launch_list.h"
#include "tenon/plugin/query.hpp"

namespace tenon::opencl {

// What an operand must be. The table writes these as letters.
enum class Role : char {
  kFloats = 'f',
  kWeights = 'w',  // Floats, or a constant of any type that the host can expand to them.
  kIndices = 'i',  // int32 or int64.
  kInt32 = 'n',
  kShape = 's',  // Only the host reads it.
};

struct Lowering {
  // The last role repeats.
  Role GetRole(size_t operand) const { return static_cast<Role>(roles[std::min(operand, roles.size() - 1)]); }

  std::string_view op;
  std::string_view roles;
  KernelSet kernels;
  // For a sized node with an output that is not empty.
  void (*lower)(LaunchListBuilder&, Node);
  // How operand 1 is packed, if it is.
  Filter (*filter)(Node) = nullptr;
};

const Lowering* FindLowering(Node node);
// `node` may be a composite.
plugin::UnsupportedReason GetUnsupportedReason(Node node);

}  // namespace tenon::opencl
