// Model -> CompiledModel -> Session. The first two are immutable, cheap to copy, and safe to share among threads.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tenon/description.h"
#include "tenon/options.h"
#include "tenon/result.h"
#include "tenon/session.h"
#include "tenon/stored_model.h"

namespace tenon {

struct Compilation;
struct ModelFile;

// Holds the placement of each node. Give each thread a Session of its own; they share the packed weights.
class CompiledModel {
 public:
  // Shapes as expressions.
  const Interface& interface() const;

  // If no input has an unknown dimension, the session is sized already.
  Result<Session> CreateSession() const;
  // Shares its variables with `other`, as a model's signatures do. The two must not run at the same time.
  Result<Session> CreateSession(const Session& other) const;

  // Compiles ahead, for devices that take fixed shapes, what a resize to these shapes would.
  Status Prepare(const NamedShapes& shapes) const;

 private:
  friend class Model;
  explicit CompiledModel(std::shared_ptr<const Compilation> compilation) : compilation_(std::move(compilation)) {}

  std::shared_ptr<const Compilation> compilation_;
};

// A .tflite, .circle or .litertlm file, verified.
class Model {
 public:
  // Maps the file, which must not be written to while it is in use.
  static Result<Model> Open(const std::string& path);
  static Result<Model> FromBytes(std::span<const std::byte> bytes);  // Copies them.
  explicit Model(std::shared_ptr<const ModelFile> file) : file_(std::move(file)) {}

  std::vector<std::string> signatures() const;
  std::map<std::string, std::span<const std::byte>> metadata() const;

  size_t subgraph_count() const;
  // Subgraph 0 is the main one. Fails if `index` is not below subgraph_count().
  Result<StoredGraph> DescribeSubgraph(size_t index) const;
  std::vector<StoredSignature> DescribeSignatures() const;

  // The inputs and outputs, without loading a plugin or running anything. What follows from `shapes` is a number.
  Result<Interface> Inspect(const ShapeOptions& options = {}, const NamedShapes& shapes = {}) const;

  Result<CompiledModel> Compile(const Options& options = {}) const;

  // For Tenon's own code: ModelFile is not part of the API.
  const ModelFile& file() const { return *file_; }

 private:
  std::shared_ptr<const ModelFile> file_;
};

}  // namespace tenon
