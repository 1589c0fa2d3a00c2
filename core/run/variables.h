// The state that lasts from run to run. A run's assignments and updates take effect only if it succeeds.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "core/graph/tensor_view.h"
#include "core/run/state_buffer.h"

namespace tenon {

class Variable {
 public:
  // Returns this run's latest assignment, or else the committed value. Returns nullopt if the variable was never
  // assigned. The memory stays valid until the second assignment from now.
  std::optional<TensorView> Read() const;
  // Lets the run update the memory of Read's value in place. An assignment must precede the next Read.
  StateBuffer* BeginUpdate();
  // Copies `value`, unless it is in the memory of Read's value.
  Status Assign(const TensorView& value);

  // Sets the value between runs, in place if the size is unchanged.
  Status Overwrite(const TensorView& value);
  // The memory of the value that Read returns between runs.
  const HostBuffer& committed_block() const { return committed_.storage->block; }
  // Discards any uncommitted value, and frees the memory that the committed value does not occupy.
  void ReleaseMemory();

  void Commit();
  void RollBack();
  void Reset() { committed_.is_set = current_.is_set = false; }

 private:
  struct Storage {
    HostBuffer block;
    StateBuffer state;
  };
  struct Value {
    size_t bytes() const { return BytesOf(type, ElementCount(shape)); }

    Storage* storage;
    bool is_set = false;
    DataType type = DataType::kFloat32;
    Extents shape;
  };

  Status Store(const TensorView& value, Storage& storage);

  // For the committed value, the current one, and an assignment while both are in use.
  std::array<Storage, 3> storages_;
  Value committed_ = {storages_.data()};
  Value current_ = committed_;
};

// By the names in BoundGraph::variables.
using Variables = std::map<std::string, Variable>;

}  // namespace tenon
