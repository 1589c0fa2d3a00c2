/* Compiles Tenon's nodes to the device's commands. */
#ifndef EXAMPLE_NPU_COMPILER_H
#define EXAMPLE_NPU_COMPILER_H

#include "npu.h"
#include "tenon/plugin.h"

/* Why the device cannot run the node at any size, or NULL if it can. */
const char* get_unsupported_reason(const TenonGraph* graph, const TenonNode* node);

/* The bytes that a sized tensor occupies on the device, where its last axis is a padded row. */
int64_t get_device_bytes(const TenonTensor* tensor);

/* `partition` is sized, and has only supported nodes. The caller frees the result. NULL means out of memory. */
NpuBinary* compile_binary(const TenonGraph* partition);

#endif
