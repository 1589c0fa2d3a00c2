/* Version 1.0 of this header, without its comments. It never changes: plugins built with it must keep working. */
#ifndef TENON_PLUGIN_H
#define TENON_PLUGIN_H
#include <stddef.h>
#include <stdint.h>
#define TENON_ABI_MAJOR 1
#define TENON_ABI_MINOR 0
#define TENON_MAX_RANK 8
typedef int32_t TenonCode;
enum {
  TENON_OK = 0,
  TENON_UNSUPPORTED = 1,
  TENON_INVALID_INPUT = 2,
  TENON_OUT_OF_MEMORY = 3,
  TENON_DEVICE_LOST = 4,
  TENON_FAILED = 5
};
typedef struct TenonMessage {
  char text[512];
} TenonMessage;
typedef int32_t TenonType;
enum {
  TENON_FLOAT32 = 0,
  TENON_FLOAT16 = 1,
  TENON_INT32 = 2,
  TENON_UINT8 = 3,
  TENON_INT64 = 4,
  TENON_BOOL = 6,
  TENON_INT16 = 7,
  TENON_COMPLEX64 = 8,
  TENON_INT8 = 9,
  TENON_FLOAT64 = 10,
  TENON_COMPLEX128 = 11,
  TENON_UINT64 = 12,
  TENON_UINT32 = 15,
  TENON_UINT16 = 16,
  TENON_INT4 = 17,
  TENON_BFLOAT16 = 18,
  TENON_INT2 = 19,
  TENON_UINT4 = 20
};
enum { TENON_TENSOR_CONSTANT = 1, TENON_TENSOR_KNOWN_WHEN_SIZED = 2 };
typedef struct TenonTensor {
  size_t struct_size;
  const char* name;
  TenonType type;
  uint32_t flags;
  const int64_t* dims;
  int32_t rank;
  int32_t quantized_axis;
  const void* data;
  const float* scales;
  const int32_t* zero_points;
  uint32_t scale_count;
  uint32_t block_size;
} TenonTensor;
enum { TENON_ATTRIBUTE_INTS = 0, TENON_ATTRIBUTE_FLOATS = 1, TENON_ATTRIBUTE_TEXT = 2 };
#define TENON_UNKNOWN INT64_MIN
typedef struct TenonAttribute {
  size_t struct_size;
  const char* name;
  const void* values;
  uint32_t kind;
  uint32_t count;
} TenonAttribute;
enum { TENON_NODE_OFFERED = 1, TENON_NODE_STATIC = 2, TENON_NODE_VARIES_IN_RUN = 4 };
typedef struct TenonNode {
  size_t struct_size;
  const char* op;
  const int32_t* inputs;
  const int32_t* outputs;
  uint32_t input_count;
  uint32_t output_count;
  const TenonAttribute* const* attributes;
  const TenonAttribute* const* resolved;
  uint32_t attribute_count;
  uint32_t resolved_count;
  uint32_t flags;
  int32_t composite;
} TenonNode;
typedef struct TenonGraph {
  size_t struct_size;
  const TenonTensor* const* tensors;
  const TenonNode* const* nodes;
  const TenonNode* const* composites;
  const int32_t* inputs;
  const int32_t* outputs;
  uint32_t tensor_count;
  uint32_t node_count;
  uint32_t composite_count;
  uint32_t input_count;
  uint32_t output_count;
  uint32_t reserved;
} TenonGraph;
typedef struct TenonVerdicts {
  size_t struct_size;
  void (*accept)(struct TenonVerdicts* self, uint32_t node, uint32_t group);
  void (*decline)(struct TenonVerdicts* self, uint32_t node, const char* reason);
} TenonVerdicts;
#define TENON_MEMORY_HOST 0u
#define TENON_MAX_MEMORY_KINDS 4
typedef struct TenonRequirement {
  size_t struct_size;
  uint32_t kinds[TENON_MAX_MEMORY_KINDS];
  uint32_t kind_count;
  int32_t same_as_input;
  uint64_t bytes;
  uint64_t alignment;
  uint64_t padding;
  uint64_t strides[TENON_MAX_RANK];
} TenonRequirement;
typedef struct TenonRequirements {
  size_t struct_size;
  TenonRequirement* const* inputs;
  TenonRequirement* const* outputs;
  TenonRequirement* scratch;
} TenonRequirements;
typedef struct TenonBuffer {
  size_t struct_size;
  void* memory;
  uint64_t offset;
  uint64_t bytes;
  uint32_t kind;
  uint32_t reserved;
} TenonBuffer;
typedef struct TenonIo {
  size_t struct_size;
  const TenonBuffer* const* inputs;
  const TenonBuffer* const* outputs;
  const TenonBuffer* scratch;
} TenonIo;
enum { TENON_LOG_DEBUG = 0, TENON_LOG_INFO = 1, TENON_LOG_WARNING = 2 };
typedef struct TenonHost {
  size_t struct_size;
  uint32_t abi_major;
  uint32_t abi_minor;
  void (*log)(int32_t level, const char* text);
  void* (*allocate)(size_t bytes);
  void (*release)(void* memory);
  TenonCode (*expand)(const TenonTensor* constant, float* values);
  void (*done_with)(const void* data, size_t bytes);
} TenonHost;
typedef void (*TenonTask)(void* argument, size_t worker, size_t index);
typedef struct TenonThreads {
  size_t struct_size;
  size_t worker_count;
  void (*parallel_for)(const struct TenonThreads* self, size_t count, TenonTask task, void* argument);
} TenonThreads;
enum { TENON_PRECISION_EXACT = 0, TENON_PRECISION_DEFAULT = 1, TENON_PRECISION_REDUCED = 2 };
enum { TENON_CONFIG_AUTOMATIC = 1 };
typedef struct TenonDeviceConfig {
  size_t struct_size;
  const TenonThreads* threads;
  const char* const* option_keys;
  const char* const* option_values;
  uint32_t option_count;
  int32_t precision;
  uint64_t flags;
} TenonDeviceConfig;
enum { TENON_DEVICE_CPU = 0, TENON_DEVICE_GPU = 1, TENON_DEVICE_NPU = 2, TENON_DEVICE_SIMULATED = 3 };
enum { TENON_DEVICE_FIXED_SHAPES = 1 };
typedef struct TenonDeviceInfo {
  size_t struct_size;
  const char* name;
  const char* driver;
  int32_t kind;
  uint32_t flags;
} TenonDeviceInfo;
typedef struct TenonDeviceList {
  size_t struct_size;
  void (*add)(struct TenonDeviceList* self, const TenonDeviceInfo* device);
} TenonDeviceList;
typedef struct TenonDevice TenonDevice;
typedef struct TenonProgram TenonProgram;
typedef struct TenonContext TenonContext;
typedef struct TenonInstance TenonInstance;
enum { TENON_PLUGIN_LOADS_DRIVERS = 1 };
typedef struct TenonPlugin {
  size_t struct_size;
  uint32_t abi_major;
  uint32_t abi_minor;
  const char* name;
  const char* version;
  uint64_t flags;
  TenonCode (*list_devices)(TenonDeviceList* devices, TenonMessage* error);
  TenonCode (*open_device)(uint32_t index, const TenonDeviceConfig* config, TenonDevice** device, TenonMessage* error);
  void (*close_device)(TenonDevice* device);
  TenonCode (*query)(TenonDevice* device, const TenonGraph* graph, TenonVerdicts* verdicts, TenonMessage* error);
  TenonCode (*compile)(TenonDevice* device, const TenonGraph* partition, TenonProgram** program, TenonMessage* error);
  void (*destroy_program)(TenonProgram* program);
  TenonCode (*create_context)(TenonDevice* device, TenonContext** context, TenonMessage* error);
  void (*destroy_context)(TenonContext* context);
  TenonCode (*create_instance)(TenonProgram* program, TenonContext* context, TenonInstance** instance,
                               TenonMessage* error);
  void (*destroy_instance)(TenonInstance* instance);
  TenonCode (*resize)(TenonInstance* instance, const TenonGraph* sized, TenonRequirements* requirements,
                      TenonMessage* error);
  TenonCode (*run)(TenonInstance* instance, const TenonIo* io, TenonMessage* error);
  const void* (*find_extension)(TenonDevice* device, const char* name);
} TenonPlugin;
#define TENON_PLUGIN_ENTRY_NAME "tenon_plugin_entry"
typedef const TenonPlugin* (*TenonPluginEntry)(const TenonHost* host);
__attribute__((visibility("default"))) const TenonPlugin* tenon_plugin_entry(const TenonHost* host);
#endif
