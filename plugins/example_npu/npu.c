#include "npu.h"

#include <stdlib.h>

struct NpuMemory {
  char* first_byte; /* Aligned, and in the same allocation. */
};

NpuMemory* npu_allocate(uint64_t bytes) {
  NpuMemory* memory = bytes < SIZE_MAX / 2 ? malloc(sizeof *memory + NPU_ALIGNMENT + bytes) : NULL;
  if (!memory) return NULL;
  char* after = (char*)(memory + 1);
  memory->first_byte = after + (NPU_ALIGNMENT - (uintptr_t)after % NPU_ALIGNMENT);
  return memory;
}

void npu_release(NpuMemory* memory) { free(memory); }

char* npu_get_address(NpuMemory* memory, uint64_t offset) { return memory ? memory->first_byte + offset : NULL; }

int64_t npu_get_pitch(int64_t columns) {
  return (columns * (int64_t)sizeof(float) + NPU_ALIGNMENT - 1) / NPU_ALIGNMENT * NPU_ALIGNMENT;
}

static float* get_row(const NpuMatrix* matrix, int64_t row, char* const* banks) {
  return (float*)(banks[matrix->bank] + matrix->offset +
                  (matrix->rows == 1 ? 0 : row) * npu_get_pitch(matrix->columns));
}

/* The input index that a tap reads, or -1 if that is in the padding. */
static int64_t get_input_index(const NpuAxis* axis, int64_t position, int64_t tap) {
  const int64_t source = position * axis->stride + tap * axis->dilation - axis->padding;
  return source >= 0 && source < axis->input_size ? source : -1;
}

static void convolve_pixel(const NpuCommand* command, int64_t pixel, char* const* banks, float* results) {
  const NpuMatrix *images = &command->operands[0], *filters = &command->operands[1], *bias = &command->operands[2];
  const NpuAxis *height = &command->height, *width = &command->width;
  const int64_t image = pixel / width->output_size / height->output_size;
  const int64_t output_y = pixel / width->output_size % height->output_size, output_x = pixel % width->output_size;

  for (int64_t filter = 0; filter < command->result.columns; ++filter) {
    double sum = bias->rows > 0 ? get_row(bias, 0, banks)[filter] : 0; /* A float would drift over a deep filter. */
    int64_t filter_row = filter * height->filter_size * width->filter_size;
    for (int64_t tap_y = 0; tap_y < height->filter_size && images->columns > 0; ++tap_y) {
      for (int64_t tap_x = 0; tap_x < width->filter_size; ++tap_x) {
        const int64_t y = get_input_index(height, output_y, tap_y), x = get_input_index(width, output_x, tap_x);
        const float* values =
            y < 0 || x < 0 ? NULL : get_row(images, (image * height->input_size + y) * width->input_size + x, banks);
        const float* weights = get_row(filters, filter_row++, banks);
        /* The padding's zeros are multiplied too: with an infinite weight they give NaN. */
        for (int64_t channel = 0; channel < images->columns; ++channel)
          sum += (values ? values[channel] : 0) * weights[channel];
      }
    }
    results[filter] = (float)sum;
  }
}

static void combine_rows(const NpuCommand* command, int64_t row, char* const* banks, float* results) {
  const float* a = get_row(&command->operands[0], row, banks);
  const float* b = get_row(&command->operands[1], row, banks);
  for (int64_t i = 0; i < command->result.columns; ++i) {
    results[i] = command->opcode == NPU_ADD ? a[i] + b[i] : a[i] * b[i];
  }
}

void npu_execute(const NpuCommand* command, char* const* banks) {
  for (int64_t row = 0; row < command->result.rows && command->result.columns > 0; ++row) {
    float* results = get_row(&command->result, row, banks);
    (command->opcode == NPU_CONVOLVE ? convolve_pixel : combine_rows)(command, row, banks, results);
    for (int64_t i = 0; i < command->result.columns; ++i) {
      if (results[i] < command->min) results[i] = command->min;
      if (results[i] > command->max) results[i] = command->max;
    }
  }
}
