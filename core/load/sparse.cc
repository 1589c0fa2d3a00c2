#include "core/load/sparse.h"

#include <algorithm>
#include <numeric>

namespace tenon {
namespace {

// One axis of the traversal: an axis of blocks, or an axis within a block.
struct SparseLevel {
  int64_t extent = 0;
  int64_t stride = 0;  // In elements of the dense tensor.
  bool is_compressed = false;
  std::vector<int64_t> segments;
  std::vector<int64_t> indices;
};

std::vector<int64_t> ReadIndexList(schema::IndexList type, const void* list) {
  if (!list) return {};
  switch (type) {
    case schema::IndexList::Int32List: return ReadList<int64_t>(static_cast<const schema::Int32List*>(list)->values());
    case schema::IndexList::UInt16List:
      return ReadList<int64_t>(static_cast<const schema::UInt16List*>(list)->values());
    case schema::IndexList::UInt8List: return ReadList<int64_t>(static_cast<const schema::UInt8List*>(list)->values());
    default: return {};
  }
}

Error MakeSparseLayoutError() {
  return MakeInvalidModelError("the sparse layout does not match the tensor's shape and data");
}

Result<std::vector<SparseLevel>> ReadLevels(const schema::Sparsity& sparsity, ExtentsView shape) {
  const std::vector<int64_t> order = ReadList<int64_t>(sparsity.traversal_order());
  const std::vector<int64_t> blocked_axes = ReadList<int64_t>(sparsity.block_map());
  const std::vector<const schema::SparseLevel*> stored = ReadTables(sparsity.levels());
  if (blocked_axes.size() > shape.size()) return MakeSparseLayoutError();
  std::vector<int64_t> axes(shape.size() + blocked_axes.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (stored.size() != axes.size() || !std::ranges::is_permutation(order, axes)) return MakeSparseLayoutError();

  Extents extents = shape.Copy();
  Extents strides = DenseStrides(shape);
  for (const int64_t axis : blocked_axes) {
    const int64_t block = stored[std::ranges::find(order, std::ssize(extents)) - order.begin()]->dense_size();
    if (axis < 0 || axis >= std::ssize(shape) || block <= 0 || extents[axis] % block != 0)
      return MakeSparseLayoutError();
    extents.push_back(block);
    strides.push_back(int64_t{strides[axis]});
    extents[axis] /= block;
    strides[axis] *= block;
  }
  std::vector<SparseLevel> levels;
  for (size_t i = 0; i < stored.size(); ++i) {
    levels.push_back({extents[order[i]], strides[order[i]], stored[i]->format() == schema::SparseFormat::SPARSE_CSR,
                      ReadIndexList(stored[i]->segments_type(), stored[i]->segments()),
                      ReadIndexList(stored[i]->indices_type(), stored[i]->indices())});
    if (!std::ranges::is_sorted(levels.back().segments)) return MakeSparseLayoutError();
  }
  return levels;
}

struct SparseTensorExpander {
  // `position` is the entry index in the parent level; `target` is the index of its first element in `dense`.
  bool Visit(size_t depth, int64_t position, int64_t target) const {
    if (depth == levels.size()) {
      if ((position + 1) * element_bytes > std::ssize(values)) return false;
      std::copy_n(&values[position * element_bytes], element_bytes, dense + target * element_bytes);
      return true;
    }
    const SparseLevel& level = levels[depth];
    if (!level.is_compressed) {
      for (int64_t i = 0; i < level.extent; ++i) {
        if (!Visit(depth + 1, position * level.extent + i, target + i * level.stride)) return false;
      }
      return true;
    }
    if (position + 1 >= std::ssize(level.segments)) return false;
    for (int64_t k = level.segments[position]; k < level.segments[position + 1]; ++k) {
      if (k < 0 || k >= std::ssize(level.indices) || level.indices[k] < 0 || level.indices[k] >= level.extent ||
          !Visit(depth + 1, k, target + level.indices[k] * level.stride)) {
        return false;
      }
    }
    return true;
  }

  std::vector<SparseLevel> levels;
  std::span<const std::byte> values;
  int64_t element_bytes;
  std::byte* dense;
};

}  // namespace

Result<SharedBytes> Densify(const schema::Sparsity& sparsity, const Tensor& tensor, const SharedBytes& values) {
  if (BitsOf(tensor.type) < 8) return MakeUnsupportedError("sparse {} tensors are not supported", NameOf(tensor.type));
  const size_t bytes = BytesOf(tensor.type, ElementCount(tensor.stored_shape));
  HostBuffer dense;
  TENON_TRY(dense.Reserve(bytes));
  std::fill_n(dense.data(), bytes, std::byte{});
  TENON_ASSIGN(std::vector<SparseLevel> levels, ReadLevels(sparsity, tensor.stored_shape));
  const SparseTensorExpander expander = {std::move(levels), values.span(), BitsOf(tensor.type) / 8, dense.data()};
  if (bytes > 0 && !expander.Visit(0, 0, 0)) return MakeSparseLayoutError();
  return SharedBytes(dense, bytes);
}

}  // namespace tenon
