// Operators by name.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "core/ops/op_def.h"

namespace tenon {

class OpTable {
 public:
  // All that Tenon provides: builtins.def lists them.
  static const OpTable& Builtins();

  void Add(OpDef def);
  // Null if there is none. The pointer is valid for the table's lifetime.
  const OpDef* Find(std::string_view name) const;
  const std::map<std::string, OpDef, std::less<>>& all() const { return defs_; }

 private:
  std::map<std::string, OpDef, std::less<>> defs_;
};

}  // namespace tenon
