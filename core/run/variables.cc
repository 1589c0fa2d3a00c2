#include "core/run/variables.h"

#include <algorithm>

#include "core/base/errors.h"
#include "core/run/memory_usage.h"

namespace tenon {

std::optional<TensorView> Variable::Read() const {
  if (!current_.is_set) return std::nullopt;
  return TensorView{current_.type, current_.shape, current_.storage->block.data()};
}

StateBuffer* Variable::BeginUpdate() {
  const bool is_committed = committed_.is_set && current_.storage == committed_.storage;
  return current_.storage->state.Attach(current_.storage->block, is_committed ? committed_.bytes() : 0);
}

Status Variable::Assign(const TensorView& value) {
  if (current_.is_set && value.data == current_.storage->block.data()) {
    current_.storage->state.is_frozen = true;
    return Store(value, *current_.storage);
  }
  const auto get_priority = [&](const Storage& storage) {
    const bool is_in_use =
        (committed_.is_set && &storage == committed_.storage) || (current_.is_set && &storage == current_.storage);
    return std::pair(!is_in_use, storage.block.capacity());
  };
  return Store(value, *std::ranges::max_element(storages_, {}, get_priority));
}

Status Variable::Overwrite(const TensorView& value) {
  TENON_TRY(Store(value, *committed_.storage));
  Commit();
  return {};
}

Status Variable::Store(const TensorView& value, Storage& storage) {
  TENON_TRY(ReserveAndCharge(storage.block, value.bytes()));
  if (value.data != storage.block.data()) std::copy_n(value.data, value.bytes(), storage.block.data());
  current_ = {&storage, true, value.type, value.shape.Copy()};
  return {};
}

void Variable::ReleaseMemory() {
  RollBack();
  for (Storage& storage : storages_) {
    storage.state.ReleaseMemory();
    if (!committed_.is_set || &storage != committed_.storage) storage.block = {};
  }
  if (!committed_.is_set) return;
  ShrinkInPlace(committed_.storage->block, committed_.bytes());
  // This fails only if a session with a larger limit assigned the value, which must be kept in any case.
  static_cast<void>(ReserveAndCharge(committed_.storage->block, committed_.bytes()));
}

void Variable::Commit() {
  committed_.storage->state.Commit();
  committed_ = current_;
}

void Variable::RollBack() {
  static_cast<void>(committed_.storage->state.RollBack());  // Cannot fail in host memory.
  current_ = committed_;
}

}  // namespace tenon
