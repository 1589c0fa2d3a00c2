/* The simulated hardware, which a real plugin replaces with its driver. It does not depend on Tenon.
 * It works on matrices of floats in memory of its own, and each row must start on a multiple of 128 bytes. */
#ifndef EXAMPLE_NPU_NPU_H
#define EXAMPLE_NPU_NPU_H

#include <stdint.h>

enum { NPU_ALIGNMENT = 128 };

/* The banks of memory that commands address. The program's inputs follow these, and then its outputs. */
enum { NPU_BANK_CONSTANTS, NPU_BANK_SCRATCH, NPU_BANK_FIRST_INPUT };

typedef struct NpuMatrix {
  int64_t bank;
  int64_t offset;
  int64_t rows; /* 0 for an operand that is left out. */
  int64_t columns;
} NpuMatrix;

/* How a filter slides along one axis of an image. */
typedef struct NpuAxis {
  int64_t input_size, output_size, filter_size, stride, dilation, padding;
} NpuAxis;

typedef enum NpuOpcode {
  NPU_CONVOLVE, /* Operands: images with a row for each pixel, filters with a row for each tap, and a bias. */
  NPU_ADD,      /* Either operand may be a single row, which is then repeated. */
  NPU_MULTIPLY
} NpuOpcode;

typedef struct NpuCommand {
  int64_t opcode;
  NpuMatrix operands[3];
  NpuMatrix result;
  NpuAxis height, width;
  float min, max; /* The result is clamped to these. */
} NpuCommand;

/* A compiled program. It is one block with no pointers, so it can be saved as it is. */
typedef struct NpuBinary {
  int64_t bytes; /* Of the whole block. */
  int64_t constants_offset;
  int64_t scratch_bytes;
  int64_t command_count;
  NpuCommand commands[];
} NpuBinary;

typedef struct NpuMemory NpuMemory;

/* NULL if the device is out of memory. */
NpuMemory* npu_allocate(uint64_t bytes);
void npu_release(NpuMemory* memory);
char* npu_get_address(NpuMemory* memory, uint64_t offset);

/* The bytes from one row to the next. */
int64_t npu_get_pitch(int64_t columns);
/* `banks` has the address of each bank. */
void npu_execute(const NpuCommand* command, char* const* banks);

#endif
