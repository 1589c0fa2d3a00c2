// The implementation of CompiledModel.
#pragma once

#include <memory>
#include <optional>

#include "core/place/placer.h"
#include "core/session/prepared_graph.h"

namespace tenon {

// Later members use earlier ones, so they must be destroyed first.
struct Compilation {
  static Result<std::shared_ptr<const Compilation>> Create(std::shared_ptr<const ModelFile> file,
                                                           const Options& options);

  std::shared_ptr<const ModelFile> file;
  OpTable operators;
  PreparedGraph prepared_graph;
  Interface interface;
  std::optional<Placer> placer;
  Plan plan;
};

}  // namespace tenon
