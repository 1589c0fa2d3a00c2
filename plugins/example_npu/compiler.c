#include "compiler.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof *(array))

/* ---- Reading the graph ---- */

static const TenonTensor* get_input(const TenonGraph* graph, const TenonNode* node, uint32_t index) {
  return index < node->input_count && node->inputs[index] >= 0 ? graph->tensors[node->inputs[index]] : NULL;
}

static const void* find_values(const TenonAttribute* const* attributes, uint32_t count, const char* name) {
  for (uint32_t i = 0; i < count; ++i) {
    if (strcmp(attributes[i]->name, name) == 0) return attributes[i]->values;
  }
  return NULL;
}

static int64_t get_int_attribute(const TenonNode* node, const char* name, int64_t absent) {
  const int64_t* value = find_values(node->attributes, node->attribute_count, name);
  return value ? *value : absent;
}

static int64_t count_columns(const TenonTensor* tensor) { return tensor->dims[tensor->rank - 1]; }

static int64_t count_rows(const TenonTensor* tensor) {
  int64_t rows = 1;
  for (int32_t axis = 0; axis < tensor->rank - 1; ++axis) rows *= tensor->dims[axis];
  return rows;
}

int64_t get_device_bytes(const TenonTensor* tensor) {
  return count_rows(tensor) * npu_get_pitch(count_columns(tensor));
}

/* ---- The operators ---- */

static const char* check_weights(const TenonGraph* graph, const TenonNode* node) {
  const TenonTensor *weights = get_input(graph, node, 1), *bias = get_input(graph, node, 2);
  if (!(weights->flags & TENON_TENSOR_CONSTANT)) return "the weights are computed at run time; expected a constant";
  if (count_columns(get_input(graph, node, 0)) != count_columns(weights)) {
    return "the last axis of the input may differ from that of the weights; expected the same size";
  }
  return bias && count_columns(bias) != weights->dims[0] ? "the bias is broadcast; expected one value for each output"
                                                         : NULL;
}

static const char* check_broadcast(const TenonGraph* graph, const TenonNode* node) {
  const TenonTensor* result = graph->tensors[node->outputs[0]];
  for (uint32_t i = 0; i < 2; ++i) {
    const TenonTensor* operand = get_input(graph, node, i);
    /* Sizes are not known yet, but dimensions that are equal here are equal at every size. */
    bool is_whole = operand->rank == result->rank, is_row = true;
    for (int32_t axis = 0; axis < operand->rank - 1; ++axis) {
      is_whole = is_whole && operand->dims[axis] == result->dims[axis];
      is_row = is_row && operand->dims[axis] == 1;
    }
    if (count_columns(operand) != count_columns(result) || !(is_whole || is_row)) {
      return "an operand may broadcast; expected the shape of the result, or one row of it";
    }
  }
  return NULL;
}

static void lower_conv_2d(const TenonGraph* graph, const TenonNode* node, NpuCommand* command) {
  const int64_t *input = get_input(graph, node, 0)->dims, *filter = get_input(graph, node, 1)->dims;
  const int64_t* output = graph->tensors[node->outputs[0]]->dims;
  const int64_t* padding = find_values(node->resolved, node->resolved_count, "padding"); /* Top, bottom, left, right. */
  const int64_t stride_h = get_int_attribute(node, "stride_h", 1),
                dilation_h = get_int_attribute(node, "dilation_h_factor", 1);
  const int64_t stride_w = get_int_attribute(node, "stride_w", 1),
                dilation_w = get_int_attribute(node, "dilation_w_factor", 1);
  command->height = (NpuAxis){input[1], output[1], filter[1], stride_h, dilation_h, padding[0]};
  command->width = (NpuAxis){input[2], output[2], filter[2], stride_w, dilation_w, padding[2]};
}

static const struct Lowering {
  const char* op;
  NpuOpcode opcode;
  const char* (*check)(const TenonGraph* graph, const TenonNode* node);
  void (*lower)(const TenonGraph* graph, const TenonNode* node, NpuCommand* command); /* Operator-specific fields. */
} kLowerings[] = {
    {"ADD", NPU_ADD, check_broadcast, NULL},
    {"CONV_2D", NPU_CONVOLVE, check_weights, lower_conv_2d},
    {"FULLY_CONNECTED", NPU_CONVOLVE, check_weights, NULL}, /* Each row is an image of one pixel. */
    {"MUL", NPU_MULTIPLY, check_broadcast, NULL},
};

static const struct Activation {
  const char* name;
  float min, max;
} kActivations[] = {{"NONE", -INFINITY, INFINITY}, {"RELU", 0, INFINITY}, {"RELU6", 0, 6}, {"RELU_N1_TO_1", -1, 1}};

static const struct Lowering* find_lowering(const TenonNode* node) {
  for (size_t i = 0; i < ARRAY_SIZE(kLowerings); ++i) {
    if (strcmp(kLowerings[i].op, node->op) == 0) return &kLowerings[i];
  }
  return NULL;
}

static const struct Activation* find_activation(const TenonNode* node) {
  const char* name = find_values(node->attributes, node->attribute_count, "fused_activation_function");
  for (size_t i = 0; i < ARRAY_SIZE(kActivations); ++i) {
    if (strcmp(kActivations[i].name, name ? name : "NONE") == 0) return &kActivations[i];
  }
  return NULL;
}

static bool is_matrix(const TenonTensor* tensor) { return tensor->type == TENON_FLOAT32 && tensor->rank > 0; }

const char* get_unsupported_reason(const TenonGraph* graph, const TenonNode* node) {
  const struct Lowering* lowering = find_lowering(node);
  if (!lowering) return "the device has no such operator";
  if (!find_activation(node)) return "the fused activation is not a clamp; expected NONE, RELU, RELU6 or RELU_N1_TO_1";
  bool all_matrices = is_matrix(graph->tensors[node->outputs[0]]);
  for (uint32_t i = 0; i < node->input_count; ++i) {
    all_matrices = all_matrices && (node->inputs[i] < 0 || is_matrix(get_input(graph, node, i)));
  }
  return all_matrices ? lowering->check(graph, node) : "an operand is a scalar or of another type; expected float32";
}

/* ---- Building the binary ---- */

/* Assigns each tensor a location, and sums the sizes of the first two banks. A real compiler would reuse scratch. */
static void assign_locations(const TenonGraph* graph, NpuMatrix* locations, int64_t* bank_bytes) {
  for (uint32_t i = 0; i < graph->input_count + graph->output_count; ++i) {
    const int32_t id = i < graph->input_count ? graph->inputs[i] : graph->outputs[i - graph->input_count];
    locations[id].bank = NPU_BANK_FIRST_INPUT + i;
  }
  for (uint32_t id = 0; id < graph->tensor_count; ++id) {
    const TenonTensor* tensor = graph->tensors[id];
    if (!is_matrix(tensor)) continue; /* Only a composite names it. */
    NpuMatrix* location = &locations[id];
    location->rows = count_rows(tensor);
    location->columns = count_columns(tensor);
    if (location->bank >= NPU_BANK_FIRST_INPUT) continue;
    location->bank = tensor->flags & TENON_TENSOR_CONSTANT ? NPU_BANK_CONSTANTS : NPU_BANK_SCRATCH;
    location->offset = bank_bytes[location->bank];
    bank_bytes[location->bank] += get_device_bytes(tensor);
  }
}

static void copy_constant(const float* values, const NpuMatrix* location, char* bank) {
  for (int64_t row = 0; row < location->rows; ++row) {
    memcpy(bank + location->offset + row * npu_get_pitch(location->columns), values + row * location->columns,
           location->columns * sizeof(float));
  }
}

static void lower_node(const TenonGraph* graph, const TenonNode* node, const NpuMatrix* locations,
                       NpuCommand* command) {
  const struct Lowering* lowering = find_lowering(node);
  command->opcode = lowering->opcode;
  for (uint32_t i = 0; i < ARRAY_SIZE(command->operands); ++i) {
    if (get_input(graph, node, i)) command->operands[i] = locations[node->inputs[i]];
  }
  command->result = locations[node->outputs[0]];
  command->height = command->width = (NpuAxis){.input_size = 1, .output_size = 1, .filter_size = 1};
  command->min = find_activation(node)->min;
  command->max = find_activation(node)->max;
  if (lowering->lower) lowering->lower(graph, node, command);
}

NpuBinary* compile_binary(const TenonGraph* partition) {
  NpuMatrix* locations = calloc(partition->tensor_count, sizeof *locations);
  if (!locations) return NULL;
  int64_t bank_bytes[NPU_BANK_FIRST_INPUT] = {0};
  assign_locations(partition, locations, bank_bytes);

  const int64_t code_bytes = sizeof(NpuBinary) + partition->node_count * sizeof(NpuCommand);
  NpuBinary* binary = calloc(code_bytes + bank_bytes[NPU_BANK_CONSTANTS], 1);
  if (binary) {
    *binary = (NpuBinary){.bytes = code_bytes + bank_bytes[NPU_BANK_CONSTANTS],
                          .constants_offset = code_bytes,
                          .scratch_bytes = bank_bytes[NPU_BANK_SCRATCH],
                          .command_count = partition->node_count};
    for (uint32_t id = 0; id < partition->tensor_count; ++id) {
      if (locations[id].bank != NPU_BANK_CONSTANTS) continue;
      copy_constant(partition->tensors[id]->data, &locations[id], (char*)binary + code_bytes);
    }
    for (uint32_t i = 0; i < partition->node_count; ++i) {
      lower_node(partition, partition->nodes[i], locations, &binary->commands[i]);
    }
  }
  free(locations);
  return binary;
}
