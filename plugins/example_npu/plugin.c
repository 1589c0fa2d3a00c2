/* Tenon's plugin ABI over a simulated NPU that takes fixed shapes only. docs/writing-a-plugin.md describes it. */
#include "tenon/plugin.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compiler.h"
#include "npu.h"
#include "tenon/plugin_extensions.h"

enum { MEMORY_NPU = 1 };

struct TenonDevice {
  int64_t max_tensor_bytes;
};

struct TenonProgram {
  const TenonGraph* partition;
  const NpuBinary* binary;
  NpuBinary* owned; /* The same; or NULL, if the binary is the host's, from its cache. */
};

struct TenonInstance {
  const TenonProgram* program;
  char* banks[];
};

#define FAIL(code, ...) (snprintf(error->text, sizeof error->text, __VA_ARGS__), (code))
#define OUT_OF_HOST_MEMORY FAIL(TENON_OUT_OF_MEMORY, "out of host memory")

/* ---- Devices ---- */

static TenonCode list_devices(TenonDeviceList* devices, TenonMessage* error) {
  (void)error;
  const TenonDeviceInfo npu = {sizeof npu, "Example NPU (simulated on the CPU)", "simulator 1", TENON_DEVICE_SIMULATED,
                               TENON_DEVICE_FIXED_SHAPES};
  devices->add(devices, &npu);
  return TENON_OK;
}

static TenonCode open_device(uint32_t index, const TenonDeviceConfig* config, TenonDevice** device,
                             TenonMessage* error) {
  if (index > 0) return FAIL(TENON_INVALID_INPUT, "there is no device %" PRIu32 "; expected 0", index);
  TenonDevice settings = {.max_tensor_bytes = 64 << 20};
  for (uint32_t i = 0; i < config->option_count; ++i) {
    const char *key = config->option_keys[i], *value = config->option_values[i];
    char* end = NULL;
    settings.max_tensor_bytes = strtoll(value, &end, 10);
    if (strcmp(key, "max_tensor_bytes") != 0 || *end != '\0' || settings.max_tensor_bytes <= 0) {
      return FAIL(TENON_INVALID_INPUT, "unknown option %s=%s; expected max_tensor_bytes=NUMBER", key, value);
    }
  }
  *device = malloc(sizeof settings);
  if (!*device) return OUT_OF_HOST_MEMORY;
  **device = settings;
  return TENON_OK;
}

static void close_device(TenonDevice* device) { free(device); }

static TenonCode query(TenonDevice* device, const TenonGraph* graph, TenonVerdicts* verdicts, TenonMessage* error) {
  (void)device, (void)error;
  for (uint32_t i = 0; i < graph->node_count; ++i) {
    if (!(graph->nodes[i]->flags & TENON_NODE_OFFERED)) continue;
    const char* unsupported_reason = get_unsupported_reason(graph, graph->nodes[i]);
    if (unsupported_reason) {
      verdicts->decline(verdicts, i, unsupported_reason);
    } else {
      verdicts->accept(verdicts, i, 0);
    }
  }
  return TENON_OK;
}

/* ---- Programs. The device takes fixed shapes, so each partition arrives sized. ---- */

static TenonCode create_program(TenonProgram contents, TenonProgram** program, TenonMessage* error) {
  *program = contents.binary ? malloc(sizeof contents) : NULL;
  if (!*program) {
    free(contents.owned);
    return OUT_OF_HOST_MEMORY;
  }
  **program = contents;
  return TENON_OK;
}

static TenonCode compile(TenonDevice* device, const TenonGraph* partition, TenonProgram** program,
                         TenonMessage* error) {
  for (uint32_t id = 0; id < partition->tensor_count; ++id) {
    const TenonTensor* tensor = partition->tensors[id];
    if (tensor->rank == 0 || get_device_bytes(tensor) <= device->max_tensor_bytes) continue;
    return FAIL(TENON_UNSUPPORTED, "'%s' would take %" PRId64 " bytes; the device's limit is %" PRId64, tensor->name,
                get_device_bytes(tensor), device->max_tensor_bytes);
  }
  NpuBinary* binary = compile_binary(partition);
  return create_program((TenonProgram){partition, binary, binary}, program, error);
}

static void destroy_program(TenonProgram* program) {
  free(program->owned);
  free(program);
}

static TenonCode save(TenonProgram* program, TenonWriter* writer, TenonMessage* error) {
  (void)error;
  writer->append(writer, program->binary, program->binary->bytes);
  return TENON_OK;
}

static TenonCode load(TenonDevice* device, const TenonGraph* partition, const void* bytes, size_t count,
                      TenonProgram** program, TenonMessage* error) {
  (void)device;
  const NpuBinary* binary = bytes;
  if (count < sizeof *binary || binary->bytes != (int64_t)count)
    return FAIL(TENON_FAILED, "the saved binary is truncated");
  return create_program((TenonProgram){partition, binary, NULL}, program, error);
}

/* ---- Instances ---- */

static TenonCode create_instance(TenonProgram* program, TenonContext* context, TenonInstance** instance,
                                 TenonMessage* error) {
  (void)context;
  const size_t banks = NPU_BANK_FIRST_INPUT + program->partition->input_count + program->partition->output_count;
  *instance = malloc(sizeof **instance + banks * sizeof(char*));
  if (!*instance) return OUT_OF_HOST_MEMORY;
  (*instance)->program = program;
  return TENON_OK;
}

static void destroy_instance(TenonInstance* instance) { free(instance); }

static void require_npu_memory(int64_t bytes, TenonRequirement* requirement) {
  requirement->kinds[0] = MEMORY_NPU;
  requirement->bytes = bytes;
  requirement->alignment = NPU_ALIGNMENT;
  requirement->padding = 0;
}

static void require_padded_rows(const TenonTensor* tensor, TenonRequirement* requirement) {
  require_npu_memory(get_device_bytes(tensor), requirement);
  int64_t stride = npu_get_pitch(tensor->dims[tensor->rank - 1]);
  for (int32_t axis = tensor->rank - 2; axis >= 0; --axis) {
    requirement->strides[axis] = stride;
    stride *= tensor->dims[axis];
  }
}

static TenonCode resize(TenonInstance* instance, const TenonGraph* sized, TenonRequirements* requirements,
                        TenonMessage* error) {
  (void)error;
  for (uint32_t i = 0; i < sized->input_count; ++i) {
    require_padded_rows(sized->tensors[sized->inputs[i]], requirements->inputs[i]);
  }
  for (uint32_t i = 0; i < sized->output_count; ++i) {
    require_padded_rows(sized->tensors[sized->outputs[i]], requirements->outputs[i]);
  }
  require_npu_memory(instance->program->binary->scratch_bytes, requirements->scratch);
  return TENON_OK;
}

static char* get_address(const TenonBuffer* buffer) { return npu_get_address(buffer->memory, buffer->offset); }

static TenonCode run(TenonInstance* instance, const TenonIo* io, TenonMessage* error) {
  (void)error; /* Unused with the headers of ABI 1.0. */
  const TenonProgram* program = instance->program;
  instance->banks[NPU_BANK_CONSTANTS] = (char*)program->binary + program->binary->constants_offset;
  instance->banks[NPU_BANK_SCRATCH] = get_address(io->scratch);
  char** bank = &instance->banks[NPU_BANK_FIRST_INPUT];
  for (uint32_t i = 0; i < program->partition->input_count; ++i) *bank++ = get_address(io->inputs[i]);
  for (uint32_t i = 0; i < program->partition->output_count; ++i) *bank++ = get_address(io->outputs[i]);
  for (int64_t i = 0; i < program->binary->command_count; ++i) {
#if TENON_ABI_MINOR >= 1
    /* A host of ABI 1.0 passes a TenonIo that ends before is_cancelled. */
    if (io->struct_size > offsetof(TenonIo, is_cancelled) && io->is_cancelled && io->is_cancelled(io)) {
      return FAIL(TENON_CANCELLED, "the run was cancelled");
    }
#endif
    npu_execute(&program->binary->commands[i], instance->banks);
  }
  return TENON_OK;
}

/* ---- The device's memory ---- */

static TenonCode allocate(TenonContext* context, uint32_t kind, uint64_t bytes, void** memory, TenonMessage* error) {
  (void)context, (void)kind;
  *memory = npu_allocate(bytes);
  return *memory ? TENON_OK
                 : FAIL(TENON_OUT_OF_MEMORY, "out of device memory: cannot allocate %" PRIu64 " bytes", bytes);
}

static void release(TenonContext* context, uint32_t kind, void* memory) {
  (void)context, (void)kind;
  npu_release(memory);
}

static TenonCode upload(TenonContext* context, const void* from, const TenonBuffer* to, TenonMessage* error) {
  (void)context, (void)error;
  memcpy(get_address(to), from, to->bytes);
  return TENON_OK;
}

static TenonCode download(TenonContext* context, const TenonBuffer* from, void* to, TenonMessage* error) {
  (void)context, (void)error;
  memcpy(to, get_address(from), from->bytes);
  return TENON_OK;
}

/* ---- The tables ---- */

static const void* find_extension(TenonDevice* device, const char* name) {
  (void)device;
  static const TenonMemoryExtension kMemory = {sizeof kMemory, allocate, release, upload, download};
  static const TenonCacheExtension kCache = {sizeof kCache, save, load};
  if (strcmp(name, TENON_EXTENSION_MEMORY) == 0) return &kMemory;
  if (strcmp(name, TENON_EXTENSION_CACHE) == 0) return &kCache;
  return NULL;
}

const TenonPlugin* tenon_plugin_entry(const TenonHost* host) {
  (void)host;
  static const TenonPlugin kPlugin = {
      .struct_size = sizeof kPlugin,
      .abi_major = TENON_ABI_MAJOR,
      .abi_minor = TENON_ABI_MINOR,
      .name = "example_npu",
      .version = "1.0",
      .list_devices = list_devices,
      .open_device = open_device,
      .close_device = close_device,
      .query = query,
      .compile = compile,
      .destroy_program = destroy_program,
      .create_instance = create_instance,
      .destroy_instance = destroy_instance,
      .resize = resize,
      .run = run,
      .find_extension = find_extension,
  };
  return &kPlugin;
}
