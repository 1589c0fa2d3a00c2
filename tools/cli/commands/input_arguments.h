// The arguments that say what to run a model on, and the samples built from them.
#pragma once

#include <optional>

#include "tenon/tune.h"
#include "tools/cli/commands/model_arguments.h"
#include "tools/cli/files/image.h"

namespace tenon::cli {

struct Inputs {
  // Sample k has each input's k-th file and shape, or its last. There is at least one.
  std::vector<Sample> samples;
  // Where each input of the first sample came from, by position.
  std::vector<std::string> sources;
  // Every file that was read.
  std::vector<std::string> paths;
};

struct InputArguments {
  void Declare(Arguments arguments);
  // `session` has not been resized, and gives the inputs' names and types.
  Result<Inputs> Read(const ModelArguments& model, const Session& session) const;

  std::vector<std::string> files;  // Each is NAME=FILE, or FILE.
  std::optional<PixelRange> pixel_range;
  uint64_t seed = 0;
};

}  // namespace tenon::cli
