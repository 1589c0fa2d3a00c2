/* The host's extension that writes a graph, or some of its nodes, as a .tflite model. It is for plugins whose vendor
 * SDK reads that format. Get it from TenonHost::find_extension. */
#ifndef TENON_PLUGIN_TFLITE_H
#define TENON_PLUGIN_TFLITE_H

#include "tenon/plugin.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TENON_TFLITE_EXTENSION "tenon.tflite_export/1"

enum {
  /* For probing which nodes an SDK accepts. Each node gets inputs of its own, and all its results are outputs. Unknown
   * dimensions and shape operands get placeholders, so the model need not compute what the graph does. */
  TENON_TFLITE_DISCONNECTED = 1,
  /* Writes the quantized weights of a float32 node as float32, so that the SDK does not round the activations. */
  TENON_TFLITE_FLOAT_WEIGHTS = 2
};

typedef struct TenonTfliteRequest {
  size_t struct_size;
  const TenonGraph* graph;
  const uint32_t* nodes; /* Ascending indices into the graph's nodes. */
  uint32_t node_count;   /* 0 selects every node. */
  uint32_t flags;
  /* At least 1. An unknown dimension is written as this in `shape`, and as -1 in `shape_signature`. */
  int64_t placeholder_extent;
} TenonTfliteRequest;

/* A model of one subgraph, whose inputs are named "input_0" and so on, and whose outputs "output_0". It does not refer
 * to the graph. */
typedef struct TenonTfliteModel {
  size_t struct_size;
  const void* data; /* Aligned to 64 bytes, with 64 readable bytes after it. */
  size_t bytes;
  /* Indices into the graph's tensors. A shape operand whose value is known is written as a constant, not an input. */
  const int32_t* inputs;
  const int32_t* outputs;
  /* For each operator, the index of the graph's node that it computes. A node has one or more consecutive operators. */
  const uint32_t* operator_nodes;
  uint32_t input_count;
  uint32_t output_count;
  uint32_t operator_count;
  uint32_t reserved;
} TenonTfliteModel;

/* Threads: any, at any time. */
typedef struct TenonTfliteExtension {
  size_t struct_size;
  /* TENON_OK if the node can be written at every size; otherwise TENON_UNSUPPORTED, with a reason to decline it by.
   * The graph need not be sized. Reads no weights. */
  TenonCode (*check_node)(const TenonGraph* graph, uint32_t node, TenonMessage* reason);
  /* Fails with TENON_UNSUPPORTED for a node that `check_node` refuses, for a model of 2 GiB or more, and for a graph
   * that is not sized if one of its nodes cannot be written without sizes. */
  TenonCode (*create_model)(const TenonTfliteRequest* request, const TenonTfliteModel** model, TenonMessage* error);
  void (*destroy_model)(const TenonTfliteModel* model);
} TenonTfliteExtension;

#ifdef __cplusplus
}
#endif

#endif
