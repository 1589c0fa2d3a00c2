// The arguments that the subcommands share: a model, its options and its shapes.
#pragma once

#include <string>
#include <vector>

#include "tenon/tenon.h"
#include "tools/cli/commands/commands.h"

namespace tenon::cli {

// One use of --shape.
struct ShapeArgument {
  Result<std::string> GetInputName(std::span<const TensorInfo> inputs) const;

  std::optional<std::string> name;  // Optional if the model has one input.
  std::vector<int64_t> shape;
};

struct ModelArguments {
  // MODEL, --shape, --json and the ShapeOptions.
  void Declare(Arguments arguments);
  // The rest of Options. Events go to standard error.
  void DeclareCompileOptions(const Arguments& arguments);

  // For the subcommands that take one shape for each input.
  Result<NamedShapes> GetSingleShapes(std::span<const TensorInfo> inputs) const;
  Result<Session> CreateSession() const;
  // For validating inputs. It loads no plugin unless the model needs one, so that none is already loaded when timing
  // starts.
  Result<Session> CreateReferenceSession() const;

  std::string path;
  Options options;
  std::vector<ShapeArgument> shapes;
  bool json = false;
};

}  // namespace tenon::cli
