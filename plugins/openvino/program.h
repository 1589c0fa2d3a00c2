// A partition, compiled once with dynamic shapes, or else once for each size.
#pragma once

#include <list>
#include <mutex>

#include "compiler.h"
#include "tenon/plugin.hpp"

namespace tenon::openvino {

class Program : public plugin::Program {
 public:
  Program(const Compiler& compiler, plugin::Graph partition);

  std::unique_ptr<plugin::Instance> Instantiate(plugin::Context& context) override;
  const Library& library() const { return compiler_.library(); }
  // Threads: any.
  std::shared_ptr<const CompiledGraph> GetOrCompile(plugin::Graph sized);

 private:
  struct Specialization {
    std::string size_key;
    std::shared_ptr<const CompiledGraph> compiled;
  };

  const Compiler& compiler_;
  std::shared_ptr<const CompiledGraph> for_every_size_;
  std::mutex mutex_;
  std::list<Specialization> specializations_;  // The most recently used is first.
};

}  // namespace tenon::openvino
