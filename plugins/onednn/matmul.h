// A oneDNN GEMM primitive, generated once for a tile of a fixed size.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "library.h"

namespace tenon::onednn {

template <class T>
using Handle = std::unique_ptr<T, dnnl_status_t (*)(T*)>;

// A matrix's memory layout. It is a public struct in oneDNN 2, and opaque in 3.
#if DNNL_VERSION_MAJOR < 3
using Layout = dnnl_memory_desc_t;
#else
using Layout = dnnl_memory_desc;
#endif

class Matmul {
 public:
  struct Types {
    dnnl_data_type_t left, weights, sums;
  };

  // If `sibling` is not null, the GEMM reads weights in the packed layout of `sibling`.
  Matmul(Types types, int64_t rows, int64_t depth, int64_t columns, const Matmul* sibling = nullptr);

  size_t packed_bytes() const;
  size_t scratch_bytes() const;

  // `weights` has `depth` values for each column, column after column.
  void Pack(const void* weights, void* packed) const;
  // On the calling thread. `left` and `sums` are dense rows.
  void Run(const void* left, const void* packed, void* sums, void* scratch) const;

 private:
  const Layout* GetLayout(dnnl_query_t operand) const;

  std::shared_ptr<const Layout> unpacked_;
  Handle<dnnl_primitive_desc> description_;
  Handle<dnnl_primitive> primitive_;
};

}  // namespace tenon::onednn
