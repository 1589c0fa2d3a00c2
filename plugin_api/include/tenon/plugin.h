/* The Tenon plugin ABI. A plugin is a shared library that exports `tenon_plugin_entry` and links nothing of Tenon's.
 *
 * Compatibility. Host and plugin work together, in both directions, when their major versions agree. Each struct leads
 * with its size as its producer saw it, and a minor version only appends fields: read one only if `struct_size` covers
 * it. For that reason lists of structs are arrays of pointers.
 *
 * Lifetimes. A call's arguments are valid only during that call, unless its comment says otherwise. The host destroys
 * instances before their program and their context, and all of those before their device. It never unmaps a plugin.
 *
 * Threads. Any call may come on any thread. Calls that share a context, or instances of one, come one at a time; all
 * others may overlap. No exception or longjmp may cross this boundary. */
#ifndef TENON_PLUGIN_H
#define TENON_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TENON_ABI_MAJOR 1
#define TENON_ABI_MINOR 1
#define TENON_MAX_RANK 8

/* ---- Errors ---- */

typedef int32_t TenonCode;
enum {
  TENON_OK = 0,
  TENON_UNSUPPORTED = 1,   /* Not this graph, or not at this shape. The host places the nodes elsewhere. */
  TENON_INVALID_INPUT = 2, /* The data is wrong, as an index out of range is. Never retried. */
  TENON_OUT_OF_MEMORY = 3,
  TENON_DEVICE_LOST = 4, /* The session stops using the device. */
  TENON_FAILED = 5,      /* Anything else. */
  TENON_CANCELLED = 6    /* Since 1.1. Only from a run whose `is_cancelled` has returned 1. */
};

/* A call that fails writes its reason here, as a C string. This struct never grows. */
typedef struct TenonMessage {
  char text[512];
} TenonMessage;

/* ---- The graph: a read-only view ---- */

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
  TENON_INT4 = 17, /* Types narrower than a byte are packed, low bits first. */
  TENON_BFLOAT16 = 18,
  TENON_INT2 = 19,
  TENON_UINT4 = 20
};

enum {
  /* `data` is set, dense, has 64 readable bytes after it, and outlives every program. */
  TENON_TENSOR_CONSTANT = 1,
  /* A shape operand, such as RESHAPE's target. In a sized graph `data` holds its value, for the length of the call. */
  TENON_TENSOR_KNOWN_WHEN_SIZED = 2
};

typedef struct TenonTensor {
  size_t struct_size;
  const char* name;
  TenonType type;
  uint32_t flags;
  /* A negative dimension is not known until resize. Two that are equal here are equal at every size. */
  const int64_t* dims;
  int32_t rank;
  int32_t quantized_axis;
  const void* data;
  /* real = scale * (stored - zero_point). `scale_count` is 0 if the tensor is not quantized, and 1 if it is as a whole.
   * Otherwise there is one for each index of `quantized_axis`, or for each `block_size` consecutive elements. */
  const float* scales;
  const int32_t* zero_points;
  uint32_t scale_count;
  uint32_t block_size;
} TenonTensor;

enum {
  TENON_ATTRIBUTE_INTS = 0,   /* `values` points to int64_t. Booleans are 0 or 1. */
  TENON_ATTRIBUTE_FLOATS = 1, /* To double. */
  TENON_ATTRIBUTE_TEXT = 2    /* To char, with a NUL after the last. Enumerators go by name. */
};

/* In a resolved attribute, stands for a value that is not known until resize. */
#define TENON_UNKNOWN INT64_MIN

typedef struct TenonAttribute {
  size_t struct_size;
  const char* name;
  const void* values;
  uint32_t kind;
  uint32_t count; /* 1 for a single number. */
} TenonAttribute;

enum {
  TENON_NODE_OFFERED = 1,      /* `query` is asked about this node. The others are there as context. */
  TENON_NODE_STATIC = 2,       /* No resize affects it. */
  TENON_NODE_VARIES_IN_RUN = 4 /* Its sizes follow data or a loop, so any run may resize it, even many times. */
};

typedef struct TenonNode {
  size_t struct_size;
  const char* op;        /* "CONV_2D", or a custom operator's own name. */
  const int32_t* inputs; /* Indices of tensors; -1 for an optional operand that is left out. */
  const int32_t* outputs;
  uint32_t input_count;
  uint32_t output_count;
  /* The options that the model sets. One that it leaves out has its default. */
  const TenonAttribute* const* attributes;
  /* What the host has worked out from sizes: "padding", "begin", "axes" and so on. All are TENON_ATTRIBUTE_INTS. */
  const TenonAttribute* const* resolved;
  uint32_t attribute_count;
  uint32_t resolved_count;
  uint32_t flags;
  int32_t composite; /* Index of the composite that the node is part of, or -1. */
} TenonNode;

typedef struct TenonGraph {
  size_t struct_size;
  const TenonTensor* const* tensors;
  const TenonNode* const* nodes; /* Producers come before consumers. */
  /* Known functions, such as "tenon.layer_norm", each described as if it were one node. The nodes that name one compute
   * it. To run it as a whole, accept those nodes as one group; a partition lists it only if it has them all. */
  const TenonNode* const* composites;
  const int32_t* inputs; /* Indices of tensors. Constants are not inputs. */
  const int32_t* outputs;
  uint32_t tensor_count;
  uint32_t node_count;
  uint32_t composite_count;
  uint32_t input_count;
  uint32_t output_count;
  uint32_t reserved;
} TenonGraph;

/* Takes a plugin's answers to `query`. An offered node that gets none is declined. */
typedef struct TenonVerdicts {
  size_t struct_size;
  /* Nodes accepted with the same `group`, if it is not 0, land in one partition, or else none of them does. */
  void (*accept)(struct TenonVerdicts* self, uint32_t node, uint32_t group);
  /* Users read `reason`: say what was found, and what would have been accepted. */
  void (*decline)(struct TenonVerdicts* self, uint32_t node, const char* reason);
} TenonVerdicts;

/* ---- Buffers ---- */

/* Kinds other than this one are the device's own to number, and need the memory extension. */
#define TENON_MEMORY_HOST 0u
#define TENON_MAX_MEMORY_KINDS 4

typedef struct TenonRequirement {
  size_t struct_size;
  uint32_t kinds[TENON_MAX_MEMORY_KINDS]; /* Accepted kinds of memory, the preferred one first. */
  uint32_t kind_count;
  /* For an output that is an input's bytes unchanged: that input's index, else -1. The host may then give both the
   * same buffer, which `run` can see by comparing them. */
  int32_t same_as_input;
  uint64_t bytes;                   /* Must cover the last element. */
  uint64_t alignment;               /* A power of two, up to 65,536. */
  uint64_t padding;                 /* Bytes after `bytes` that the plugin may read, but not write. */
  uint64_t strides[TENON_MAX_RANK]; /* In bytes, for each axis. All 0 for types narrower than a byte. */
} TenonRequirement;

/* Arrives describing dense host tensors and no scratch. The plugin changes whatever it needs otherwise. */
typedef struct TenonRequirements {
  size_t struct_size;
  TenonRequirement* const* inputs; /* In the order of the graph's inputs. */
  TenonRequirement* const* outputs;
  TenonRequirement* scratch; /* Its contents do not survive a run. Its strides are ignored. */
} TenonRequirements;

typedef struct TenonBuffer {
  size_t struct_size;
  void* memory;    /* For host memory, the first byte. For other kinds, a handle from the memory extension. */
  uint64_t offset; /* Into the handle. Always 0 for host memory. */
  uint64_t bytes;
  uint32_t kind;
  uint32_t reserved;
} TenonBuffer;

/* Since 1.1. Part of a buffer: `run_count` runs of `run_bytes` bytes. This struct never grows. */
typedef struct TenonRegion {
  uint64_t offset; /* From the buffer's first byte to the first run. */
  uint64_t run_bytes;
  uint64_t run_count;
  uint64_t stride; /* From the start of one run to that of the next. At least `run_bytes`. */
} TenonRegion;

/* Each buffer meets the requirement from the last resize. Any may move between runs. */
typedef struct TenonIo {
  size_t struct_size;
  const TenonBuffer* const* inputs;
  const TenonBuffer* const* outputs;
  const TenonBuffer* scratch;
  /* Since 1.1; may be NULL. Returns 1 once the app has cancelled this run. Poll it between nodes, and return
   * TENON_CANCELLED; the outputs may then hold anything. Threads: any, until `run` or `submit` returns. */
  int32_t (*is_cancelled)(const struct TenonIo* self);
  /* Since 1.1, for the state extension; NULL only if no update shares its input's buffer. Saves a region of such an
   * output, so that the host can undo the run. Call it before overwriting that region; if it fails, write nothing more
   * and return its code. For device memory it may call the context's `allocate`, `release`, `download` and `copy`.
   * Threads: the one that called `run` or `submit`, until that returns. */
  TenonCode (*save_region)(const struct TenonIo* self, uint32_t output, const TenonRegion* region);
} TenonIo;

/* ---- What the host provides ---- */

enum { TENON_LOG_DEBUG = 0, TENON_LOG_INFO = 1, TENON_LOG_WARNING = 2 };

enum {
  /* Keeps the block out of the compile cache, for a layout that may differ on another machine with the same driver. */
  TENON_WEIGHTS_PROCESS_LOCAL = 1
};

/* Since 1.1. Identifies a block of packed weights, by all that its bytes depend on besides the device and its options.
 */
typedef struct TenonWeightKey {
  size_t struct_size;
  /* Tensors of the partition; an entry may be NULL. Covers their types and quantization, and a constant's shape and
   * data. */
  const TenonTensor* const* tensors;
  size_t tensor_count;
  const void* layout; /* Bytes of the plugin's choice, which hold no address. */
  size_t layout_bytes;
  uint64_t flags;
} TenonWeightKey;

/* Valid for the life of the process. Threads: any, at any time. */
typedef struct TenonHost {
  size_t struct_size;
  uint32_t abi_major;
  uint32_t abi_minor;
  void (*log)(int32_t level, const char* text);
  /* Host memory, aligned to 64 bytes and with 64 readable bytes after it. NULL if allocation fails. */
  void* (*allocate)(size_t bytes);
  void (*release)(void* memory);
  /* Writes a constant's real values, whatever its stored type and quantization: one float for each element. */
  TenonCode (*expand)(const TenonTensor* constant, float* values);
  /* A hint that these bytes of a constant have been packed, and need not stay resident. They remain readable. */
  void (*done_with)(const void* data, size_t bytes);
  /* Since 1.1. Packed weights that programs share, and that the compile cache keeps. A block is aligned and padded as
   * by `allocate`, and valid until the program is destroyed. Both return NULL except during `compile` or `load`, on its
   * thread. `find_weights` returns NULL on a miss, and otherwise sets `bytes`. `create_weights` returns zeroed memory,
   * to fill before the key is next used; if it returns NULL, pack into memory of your own. */
  const void* (*find_weights)(const TenonWeightKey* key, size_t* bytes);
  void* (*create_weights)(const TenonWeightKey* key, size_t bytes);
  /* Since 1.1. The table of one of the host's extensions, such as that of plugin_tflite.h, or NULL. */
  const void* (*find_extension)(const char* name);
} TenonHost;

typedef void (*TenonTask)(void* argument, size_t worker, size_t index);

/* The one thread pool. A plugin that computes on the CPU uses it instead of starting threads. */
typedef struct TenonThreads {
  size_t struct_size;
  size_t worker_count;
  /* Calls `task` for each index below `count`, with denormals flushed, and returns when all have. Within one such call,
   * tasks that overlap have different `worker` numbers, below `worker_count`. A nested call runs inline, as worker 0.
   */
  void (*parallel_for)(const struct TenonThreads* self, size_t count, TenonTask task, void* argument);
} TenonThreads;

enum {
  TENON_PRECISION_EXACT = 0,   /* float32 throughout. */
  TENON_PRECISION_DEFAULT = 1, /* Each operator within 1e-5 of its output's scale. */
  TENON_PRECISION_REDUCED = 2  /* bfloat16 and float16 are allowed. */
};

enum {
  /* The app did not name this device: `auto` chose it. A CPU device is then asked before the CPU baseline, and
   * should accept only the nodes on which it is the faster. */
  TENON_CONFIG_AUTOMATIC = 1
};

typedef struct TenonDeviceConfig {
  size_t struct_size;
  const TenonThreads* threads; /* Valid until the device is closed. */
  /* The app's options for this plugin. Reject a key that you do not know, with TENON_INVALID_INPUT. */
  const char* const* option_keys;
  const char* const* option_values;
  uint32_t option_count;
  int32_t precision;
  uint64_t flags;
} TenonDeviceConfig;

/* ---- What the plugin provides ---- */

enum {
  TENON_DEVICE_CPU = 0,
  TENON_DEVICE_GPU = 1,
  TENON_DEVICE_NPU = 2,
  TENON_DEVICE_SIMULATED = 3 /* Used only when asked for by name. */
};

enum {
  /* A program serves one shape. The host gives `compile` a sized graph, once for each shape, and keeps the programs. */
  TENON_DEVICE_FIXED_SHAPES = 1,
  /* Since 1.1. A CPU device that `auto` uses for the nodes that no other device takes, and measures others against. */
  TENON_DEVICE_CPU_BASELINE = 2
};

typedef struct TenonDeviceInfo {
  size_t struct_size;
  const char* name;
  const char* driver; /* Part of cache keys: it must change when saved programs stop being valid. */
  int32_t kind;
  uint32_t flags;
} TenonDeviceInfo;

typedef struct TenonDeviceList {
  size_t struct_size;
  void (*add)(struct TenonDeviceList* self, const TenonDeviceInfo* device); /* Copies it. */
} TenonDeviceList;

/* The plugin defines these four. */
typedef struct TenonDevice TenonDevice;
typedef struct TenonProgram TenonProgram;   /* A compiled partition. Immutable, and shared among sessions. */
typedef struct TenonContext TenonContext;   /* One session's use of a device. */
typedef struct TenonInstance TenonInstance; /* A program in a context, at some size. */

enum {
  /* Listing devices loads drivers into the process, so a host that is only looking does it in another one. */
  TENON_PLUGIN_LOADS_DRIVERS = 1
};

/* Valid for the life of the process. */
typedef struct TenonPlugin {
  size_t struct_size;
  uint32_t abi_major; /* These two keep their offsets in every version. */
  uint32_t abi_minor;
  const char* name; /* Lower-case letters, digits and '_'. */
  const char* version;
  uint64_t flags;

  /* Finding no device is not a failure. The order gives each its index, and must not change between calls. */
  TenonCode (*list_devices)(TenonDeviceList* devices, TenonMessage* error);
  /* A device may be open several times at once, with different configurations. */
  TenonCode (*open_device)(uint32_t index, const TenonDeviceConfig* config, TenonDevice** device, TenonMessage* error);
  void (*close_device)(TenonDevice* device);

  /* Says which offered nodes the device can run. `graph` is the whole of a model's graph, not yet sized. */
  TenonCode (*query)(TenonDevice* device, const TenonGraph* graph, TenonVerdicts* verdicts, TenonMessage* error);
  /* `partition` holds accepted nodes only, and stays valid until the program is destroyed. */
  TenonCode (*compile)(TenonDevice* device, const TenonGraph* partition, TenonProgram** program, TenonMessage* error);
  void (*destroy_program)(TenonProgram* program);

  /* Both may be NULL, and contexts are then NULL. */
  TenonCode (*create_context)(TenonDevice* device, TenonContext** context, TenonMessage* error);
  void (*destroy_context)(TenonContext* context);

  TenonCode (*create_instance)(TenonProgram* program, TenonContext* context, TenonInstance** instance,
                               TenonMessage* error);
  void (*destroy_instance)(TenonInstance* instance);

  /* Comes before the first run, and whenever sizes change. `sized` is the partition again, with the same indices, but
   * with every dimension, resolved attribute and shape operand known. The host has checked them all; tensors may be
   * empty. The requirements replace all earlier ones. After a failure, the next call is `resize` or `destroy`. */
  TenonCode (*resize)(TenonInstance* instance, const TenonGraph* sized, TenonRequirements* requirements,
                      TenonMessage* error);
  /* Writes every element of every output, and no input, before it returns. */
  TenonCode (*run)(TenonInstance* instance, const TenonIo* io, TenonMessage* error);

  /* The table of an extension in plugin_extensions.h, valid while the device is open, or NULL. May itself be NULL. */
  const void* (*find_extension)(TenonDevice* device, const char* name);
} TenonPlugin;

#define TENON_PLUGIN_ENTRY_NAME "tenon_plugin_entry"
typedef const TenonPlugin* (*TenonPluginEntry)(const TenonHost* host);

/* The one exported symbol. It does no more than keep `host` and return the table. */
__attribute__((visibility("default"))) const TenonPlugin* tenon_plugin_entry(const TenonHost* host);

#ifdef __cplusplus
}
#endif

#endif
