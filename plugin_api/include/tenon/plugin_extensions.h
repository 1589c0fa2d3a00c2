/* Optional abilities of a device, which the host asks for by name through `find_extension`.
 * The rules of plugin.h on compatibility, lifetimes and threads hold here too. */
#ifndef TENON_PLUGIN_EXTENSIONS_H
#define TENON_PLUGIN_EXTENSIONS_H

#include "tenon/plugin.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Memory of the device's own. The host plans tensors into a few large allocations, and releases them before it destroys
 * their context. Strides are the host's concern: these calls copy raw bytes. */
#define TENON_EXTENSION_MEMORY "tenon.memory/1"
typedef struct TenonMemoryExtension {
  size_t struct_size;
  /* Offset 0 must meet every alignment that the device asks for. `bytes` is never 0. */
  TenonCode (*allocate)(TenonContext* context, uint32_t kind, uint64_t bytes, void** memory, TenonMessage* error);
  void (*release)(TenonContext* context, uint32_t kind, void* memory);
  /* Each moves the buffer's `bytes`, after all work submitted in the context, and has finished when it returns. */
  TenonCode (*upload)(TenonContext* context, const void* from, const TenonBuffer* to, TenonMessage* error);
  TenonCode (*download)(TenonContext* context, const TenonBuffer* from, void* to, TenonMessage* error);
} TenonMemoryExtension;

/* Runs that go on while the host does other work. Within a context, work takes effect in the order submitted. */
#define TENON_EXTENSION_FENCES "tenon.fences/1"
typedef struct TenonFence TenonFence;
typedef struct TenonFenceExtension {
  size_t struct_size;
  /* Starts what `run` does. The buffers, though not `io` itself, stay valid until `wait`. The host waits once for each
   * fence, and before it resizes, runs or destroys that instance. */
  TenonCode (*submit)(TenonInstance* instance, const TenonIo* io, TenonFence** fence, TenonMessage* error);
  /* Returns the run's outcome once it has finished, and frees the fence. */
  TenonCode (*wait)(TenonFence* fence, TenonMessage* error);
} TenonFenceExtension;

/* Programs that outlive the process. The host makes the keys, and loads only what was saved for the same graph,
 * weights, shapes, options, plugin build, driver and device. */
#define TENON_EXTENSION_CACHE "tenon.cache/1"
typedef struct TenonWriter {
  size_t struct_size;
  void (*append)(struct TenonWriter* self, const void* bytes, size_t count);
} TenonWriter;
typedef struct TenonCacheExtension {
  size_t struct_size;
  TenonCode (*save)(TenonProgram* program, TenonWriter* writer, TenonMessage* error);
  /* Replaces `compile`, to which the host falls back if this fails. `bytes` is aligned to 64, has 64 readable
   * bytes after it, and like `partition` stays valid until the program is destroyed. */
  TenonCode (*load)(TenonDevice* device, const TenonGraph* partition, const void* bytes, size_t count,
                    TenonProgram** program, TenonMessage* error);
} TenonCacheExtension;

/* What `auto` needs to compare the device with the CPU. Sustained rates, of which the order of magnitude matters. */
#define TENON_EXTENSION_COST "tenon.cost/1"
typedef struct TenonCostExtension {
  size_t struct_size;
  double operations_per_second;     /* In convolutions and GEMMs; a multiply-add is two. */
  double bytes_per_second;          /* Between the device and its own memory. */
  double transfer_bytes_per_second; /* To and from the host; 0 if the device works in host memory. */
  double seconds_per_node;
  double seconds_per_partition;
} TenonCostExtension;

/* Shape rules for custom operators that the device runs. Without one, such an operator keeps its stored shapes. */
#define TENON_EXTENSION_OPERATORS "tenon.operators/1"
typedef struct TenonShape {
  int64_t dims[TENON_MAX_RANK];
  int64_t rank;
} TenonShape; /* Never grows. */
typedef struct TenonOperatorExtension {
  size_t struct_size;
  const char* const* names;
  size_t name_count;
  /* `single` holds one node, whose inputs are sized. Fills one shape for each of that node's outputs. */
  TenonCode (*infer)(TenonDevice* device, const TenonGraph* single, TenonShape* outputs, TenonMessage* error);
} TenonOperatorExtension;

/* Since 1.1. Updates in place, so that writing a row of a cache costs the row and not the cache.
 *
 * An output is an update of an input if it is computed from it by one or more DYNAMIC_UPDATE_SLICE and CONCATENATION
 * nodes, each through its first operand, and any reshapes. The host may then give both the same buffer, which `run` can
 * see by comparing them. The plugin then writes only the slices and the appended elements, and calls TenonIo's
 * `save_region` before it overwrites any of the input. The host shares only dense buffers, and only at sizes where each
 * CONCATENATION has extent 1 on all axes before its own. Outputs that name one input all share its buffer, or none. */
#define TENON_EXTENSION_STATE "tenon.state/1"
typedef struct TenonStateExtension {
  size_t struct_size;
  /* After a successful resize: the index of the input that `output` can update in place, or -1. Name an input only if
   * nothing in the partition reads its old value after the first write. */
  int32_t (*get_updated_input)(TenonInstance* instance, uint32_t output);
  /* May be NULL; only outputs that accept nothing but host memory are then updated in place. Copies between two
   * allocations of one kind of device memory. The regions are not empty, differ only in `offset` and `stride`, and may
   * start at any byte. It takes effect in order with the context's other work, and need not wait for that. */
  TenonCode (*copy)(TenonContext* context, const TenonBuffer* from, const TenonRegion* from_region,
                    const TenonBuffer* to, const TenonRegion* to_region, TenonMessage* error);
} TenonStateExtension;

#ifdef __cplusplus
}
#endif

#endif
