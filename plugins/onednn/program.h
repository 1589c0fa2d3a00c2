// A partition's layers, and one session's run of them.
#pragma once

#include <deque>

#include "layer.h"
#include "tenon/plugin/buffers.hpp"

namespace tenon::onednn {

struct Program : plugin::Program {
  Program(plugin::Graph graph, const TenonThreads& pool) : partition(graph), threads(pool), buffers(graph) {}
  std::unique_ptr<plugin::Instance> Instantiate(plugin::Context& context) override;

  plugin::Graph partition;
  const TenonThreads& threads;
  plugin::BufferAssignment buffers;
  std::deque<Layer> layers;  // By node.
};

}  // namespace tenon::onednn
