// The symbol table: creates a model's dimension symbols, and records the origin of each.
#pragma once

#include <map>
#include <string>

#include "core/shape/dim.h"

namespace tenon {

class Symbols {
 public:
  // The symbol of that name, made on first use. `origin` reads like "axis 1 of input 'data'".
  Dim GetOrCreate(const std::string& name, const std::string& origin, Interval range = kAnyExtent);
  // Creates a unique symbol: "?1", "?2" and so on.
  Dim CreateFresh(const std::string& origin, Interval range = kAnyExtent);
  // Returns `dim` if its text has at most `max_length` characters, otherwise a symbol that equal expressions share.
  Dim Abbreviate(const Dim& dim, size_t max_length, const std::string& origin);

  void SetOrigin(const std::string& name, std::string origin) { origins_[name] = std::move(origin); }
  const std::map<std::string, std::string>& origins() const { return origins_; }

 private:
  std::map<std::string, std::string> origins_;
  std::map<std::string, Dim> abbreviations_;
  int fresh_count_ = 0;
};

}  // namespace tenon
