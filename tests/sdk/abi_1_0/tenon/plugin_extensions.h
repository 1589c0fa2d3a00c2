/* Version 1.0 of this header, without its comments. It never changes: plugins built with it must keep working. */
#ifndef TENON_PLUGIN_EXTENSIONS_H
#define TENON_PLUGIN_EXTENSIONS_H
#include "tenon/plugin.h"
#define TENON_EXTENSION_MEMORY "tenon.memory/1"
typedef struct TenonMemoryExtension {
  size_t struct_size;
  TenonCode (*allocate)(TenonContext* context, uint32_t kind, uint64_t bytes, void** memory, TenonMessage* error);
  void (*release)(TenonContext* context, uint32_t kind, void* memory);
  TenonCode (*upload)(TenonContext* context, const void* from, const TenonBuffer* to, TenonMessage* error);
  TenonCode (*download)(TenonContext* context, const TenonBuffer* from, void* to, TenonMessage* error);
} TenonMemoryExtension;
#define TENON_EXTENSION_FENCES "tenon.fences/1"
typedef struct TenonFence TenonFence;
typedef struct TenonFenceExtension {
  size_t struct_size;
  TenonCode (*submit)(TenonInstance* instance, const TenonIo* io, TenonFence** fence, TenonMessage* error);
  TenonCode (*wait)(TenonFence* fence, TenonMessage* error);
} TenonFenceExtension;
#define TENON_EXTENSION_CACHE "tenon.cache/1"
typedef struct TenonWriter {
  size_t struct_size;
  void (*append)(struct TenonWriter* self, const void* bytes, size_t count);
} TenonWriter;
typedef struct TenonCacheExtension {
  size_t struct_size;
  TenonCode (*save)(TenonProgram* program, TenonWriter* writer, TenonMessage* error);
  TenonCode (*load)(TenonDevice* device, const TenonGraph* partition, const void* bytes, size_t count,
                    TenonProgram** program, TenonMessage* error);
} TenonCacheExtension;
#define TENON_EXTENSION_COST "tenon.cost/1"
typedef struct TenonCostExtension {
  size_t struct_size;
  double operations_per_second;
  double bytes_per_second;
  double transfer_bytes_per_second;
  double seconds_per_node;
  double seconds_per_partition;
} TenonCostExtension;
#define TENON_EXTENSION_OPERATORS "tenon.operators/1"
typedef struct TenonShape {
  int64_t dims[TENON_MAX_RANK];
  int64_t rank;
} TenonShape;
typedef struct TenonOperatorExtension {
  size_t struct_size;
  const char* const* names;
  size_t name_count;
  TenonCode (*infer)(TenonDevice* device, const TenonGraph* single, TenonShape* outputs, TenonMessage* error);
} TenonOperatorExtension;
#endif
