#include "matmul.h"

#include <vector>

namespace tenon::onednn {
namespace {

// Calls `create(&object, ...)` and returns an owning handle to the object.
#define TENON_DNNL_MAKE(type, create, ...)                    \
  [&] {                                                       \
    const auto destroy = TENON_DNNL_FUNCTION(type##_destroy); \
    type* created = nullptr;                                  \
    TENON_DNNL(create, &created __VA_OPT__(, ) __VA_ARGS__);  \
    return Handle<type>(created, destroy);                    \
  }()

std::shared_ptr<const Layout> MakeMatrixLayout(int64_t rows, int64_t columns, dnnl_data_type_t type,
                                               dnnl_format_tag_t order) {
  const dnnl_dims_t dims = {rows, columns};
#if DNNL_VERSION_MAJOR < 3
  auto layout = std::make_shared<Layout>();
  TENON_DNNL(dnnl_memory_desc_init_by_tag, layout.get(), 2, dims, type, order);
  return layout;
#else
  return TENON_DNNL_MAKE(dnnl_memory_desc, dnnl_memory_desc_create_with_tag, 2, dims, type, order);
#endif
}

Handle<dnnl_primitive_desc> CreateDescriptor(const Layout* left, const Layout* weights, const Layout* sums) {
  // With a caller-provided scratchpad, threads can run one primitive at once.
  const auto attributes = TENON_DNNL_MAKE(dnnl_primitive_attr, dnnl_primitive_attr_create);
  TENON_DNNL(dnnl_primitive_attr_set_scratchpad_mode, attributes.get(), dnnl_scratchpad_mode_user);
#if DNNL_VERSION_MAJOR < 3
  dnnl_matmul_desc_t matmul;
  TENON_DNNL(dnnl_matmul_desc_init, &matmul, left, weights, nullptr, sums);
  return TENON_DNNL_MAKE(dnnl_primitive_desc, dnnl_primitive_desc_create, &matmul, attributes.get(), GetEngine(),
                         nullptr);
#else
  return TENON_DNNL_MAKE(dnnl_primitive_desc, dnnl_matmul_primitive_desc_create, GetEngine(), left, weights, nullptr,
                         sums, attributes.get());
#endif
}

Handle<dnnl_primitive> CreatePrimitive(const Handle<dnnl_primitive_desc>& description) {
  return TENON_DNNL_MAKE(dnnl_primitive, dnnl_primitive_create, description.get());
}

struct Operand {
  int role;
  const Layout* layout;
  const void* data;
};

void ExecutePrimitive(const Handle<dnnl_primitive>& primitive, std::initializer_list<Operand> operands) {
  thread_local const auto kStream =
      TENON_DNNL_MAKE(dnnl_stream, dnnl_stream_create, GetEngine(), dnnl_stream_default_flags);
  std::vector<Handle<dnnl_memory>> memories;
  std::vector<dnnl_exec_arg_t> arguments;
  for (const Operand& operand : operands) {
    memories.push_back(
        TENON_DNNL_MAKE(dnnl_memory, dnnl_memory_create, operand.layout, GetEngine(), const_cast<void*>(operand.data)));
    arguments.push_back({operand.role, memories.back().get()});
  }
  TENON_DNNL(dnnl_primitive_execute, primitive.get(), kStream.get(), static_cast<int>(arguments.size()),
             arguments.data());
  TENON_DNNL(dnnl_stream_wait, kStream.get());
}

size_t GetLayoutBytes(const Layout* layout) { return TENON_DNNL_FUNCTION(dnnl_memory_desc_get_size)(layout); }

}  // namespace

Matmul::Matmul(Types types, int64_t rows, int64_t depth, int64_t columns, const Matmul* sibling)
    : unpacked_(MakeMatrixLayout(depth, columns, types.weights, dnnl_ba)),
      description_(nullptr, nullptr),
      primitive_(nullptr, nullptr) {
  const ScopedSingleThread single_threaded;
  const auto any_order = MakeMatrixLayout(depth, columns, types.weights, dnnl_format_tag_any);
  description_ = CreateDescriptor(MakeMatrixLayout(rows, depth, types.left, dnnl_ab).get(),
                                  sibling ? sibling->GetLayout(dnnl_query_weights_md) : any_order.get(),
                                  MakeMatrixLayout(rows, columns, types.sums, dnnl_ab).get());
  primitive_ = CreatePrimitive(description_);
}

const Layout* Matmul::GetLayout(dnnl_query_t operand) const {
  return TENON_DNNL_FUNCTION(dnnl_primitive_desc_query_md)(description_.get(), operand, 0);
}

size_t Matmul::packed_bytes() const { return GetLayoutBytes(GetLayout(dnnl_query_weights_md)); }

size_t Matmul::scratch_bytes() const { return GetLayoutBytes(GetLayout(dnnl_query_scratchpad_md)); }

void Matmul::Pack(const void* weights, void* packed) const {
  const ScopedSingleThread single_threaded;
  const Layout* packed_layout = GetLayout(dnnl_query_weights_md);
  const auto reorder = TENON_DNNL_MAKE(dnnl_primitive_desc, dnnl_reorder_primitive_desc_create, unpacked_.get(),
                                       GetEngine(), packed_layout, GetEngine(), nullptr);
  ExecutePrimitive(CreatePrimitive(reorder),
                   {{DNNL_ARG_FROM, unpacked_.get(), weights}, {DNNL_ARG_TO, packed_layout, packed}});
}

void Matmul::Run(const void* left, const void* packed, void* sums, void* scratch) const {
  const ScopedSingleThread single_threaded;
  ExecutePrimitive(primitive_, {{DNNL_ARG_SRC, GetLayout(dnnl_query_src_md), left},
                                {DNNL_ARG_WEIGHTS, GetLayout(dnnl_query_weights_md), packed},
                                {DNNL_ARG_DST, GetLayout(dnnl_query_dst_md), sums},
                                {DNNL_ARG_SCRATCHPAD, GetLayout(dnnl_query_scratchpad_md), scratch}});
}

}  // namespace tenon::onednn
