/* Tenon's stable interface, for C and for other languages. It mirrors the C++ one, whose headers say more.
 *
 * Later versions only add functions, options, enumerators and JSON keys. The structs never change.
 * A call that can fail returns NULL, or an error for the caller to free; on failure it leaves its results alone.
 * Every `_free` takes NULL, and handles may be freed in any order.
 * Models and compiled models may be shared among threads. A session takes one call at a time, except `cancel`. */
#ifndef TENON_C_API_H
#define TENON_C_API_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tenon_error tenon_error;
typedef struct tenon_options tenon_options;
typedef struct tenon_model tenon_model;
typedef struct tenon_compiled_model tenon_compiled_model;
typedef struct tenon_session tenon_session;

/* ---- Errors and text ---- */

enum {
  TENON_ERROR_INVALID_INPUT,
  TENON_ERROR_INVALID_MODEL,
  TENON_ERROR_UNSUPPORTED,
  TENON_ERROR_NOT_FOUND,
  TENON_ERROR_OUT_OF_MEMORY,
  TENON_ERROR_DEVICE_LOST,
  TENON_ERROR_LIMIT_EXCEEDED,
  TENON_ERROR_CANCELLED,
  TENON_ERROR_INTERNAL
};

int tenon_error_code(const tenon_error* error);
const char* tenon_error_message(const tenon_error* error);
void tenon_error_free(tenon_error* error);

/* For the results of the `_json` calls and of tenon_tune, which are what the `tenon` command prints with --json. */
void tenon_text_free(char* text);

const char* tenon_version(void);
tenon_error* tenon_plugins_json(char** json);

/* ---- Tensors ---- */

/* Numbered as in the .tflite format. */
enum {
  TENON_DTYPE_FLOAT32 = 0,
  TENON_DTYPE_FLOAT16 = 1,
  TENON_DTYPE_INT32 = 2,
  TENON_DTYPE_UINT8 = 3,
  TENON_DTYPE_INT64 = 4,
  TENON_DTYPE_BOOL = 6,
  TENON_DTYPE_INT16 = 7,
  TENON_DTYPE_COMPLEX64 = 8,
  TENON_DTYPE_INT8 = 9,
  TENON_DTYPE_FLOAT64 = 10,
  TENON_DTYPE_COMPLEX128 = 11,
  TENON_DTYPE_UINT64 = 12,
  TENON_DTYPE_UINT32 = 15,
  TENON_DTYPE_UINT16 = 16,
  TENON_DTYPE_INT4 = 17,
  TENON_DTYPE_BFLOAT16 = 18,
  TENON_DTYPE_INT2 = 19,
  TENON_DTYPE_UINT4 = 20
};

typedef struct tenon_tensor {
  const char* name;
  int32_t rank;     /* -1 while it is unknown. */
  int64_t shape[8]; /* -1 where it is unknown. */
  int32_t dtype;
  void* data;   /* Dense, in host memory. NULL in a description. */
  size_t bytes; /* 0 while the shape is unknown. */
  float scale;  /* 0 unless the whole tensor has one. */
  int32_t zero_point;
} tenon_tensor;

/* Memory for an input or an output, or the requirements for such memory. */
typedef struct tenon_buffer {
  void* data; /* The first byte, or a device's handle. */
  size_t bytes;
  size_t padding;          /* Readable bytes after the first `bytes`. */
  size_t alignment;        /* Only in requirements. */
  const char* accelerator; /* The accelerator that owns the memory; NULL for host memory. */
  uint32_t memory_kind;    /* As that accelerator's plugin numbers them. */
} tenon_buffer;

/* ---- Options. Wherever they are passed, NULL means the defaults. ---- */

enum { TENON_EVENT_FALLBACK, TENON_EVENT_NOTE };
typedef void (*tenon_event_callback)(void* user, int kind, const char* accelerator, const char* message);

/* The callbacks return NULL, or a message that stays valid until their thread calls them again. */
typedef struct tenon_custom_operator {
  const char* name;
  size_t output_count;
  /* Sets each output's rank and shape. Only constant inputs have data. */
  const char* (*infer)(void* user, const tenon_tensor* inputs, size_t input_count, tenon_tensor* outputs,
                       const void* options, size_t option_bytes);
  /* Fills the outputs; sessions may call it at the same time. May be NULL if a plugin runs the operator. */
  const char* (*run)(void* user, const tenon_tensor* inputs, size_t input_count, const tenon_tensor* outputs,
                     const void* options, size_t option_bytes);
  void* user;
} tenon_custom_operator;

tenon_error* tenon_options_create(tenon_options** options);
void tenon_options_free(tenon_options* options);
/* Names and values are those of the `tenon` command's flags: ("accelerators", "opencl,xnnpack"), ("strict", "true"),
 * ("declare", "image=[1,h,w,3]"). Lists grow with each call. */
tenon_error* tenon_options_set(tenon_options* options, const char* name, const char* value);
/* In these two, `user` must outlive all that is compiled with the options. */
tenon_error* tenon_options_on_event(tenon_options* options, tenon_event_callback callback, void* user);
tenon_error* tenon_options_add_operator(tenon_options* options, const tenon_custom_operator* custom);

/* ---- Models. Of each tensor in `shapes`, only the name, rank and shape are read. ---- */

tenon_error* tenon_model_open(const char* path, tenon_model** model);
tenon_error* tenon_model_from_bytes(const void* bytes, size_t size, tenon_model** model); /* Copies them. */
void tenon_model_free(tenon_model* model);
/* NULL past the last. The key, like the metadata's bytes, lives as long as the model. */
const char* tenon_model_signature(const tenon_model* model, size_t index);
tenon_error* tenon_model_metadata(const tenon_model* model, const char* name, const void** bytes, size_t* size);
tenon_error* tenon_model_inspect_json(const tenon_model* model, const tenon_options* options,
                                      const tenon_tensor* shapes, size_t count, char** json);
tenon_error* tenon_model_compile(const tenon_model* model, const tenon_options* options,
                                 tenon_compiled_model** compiled);

void tenon_compiled_model_free(tenon_compiled_model* compiled);
/* Compiles ahead, for devices that take fixed shapes, what a resize to these shapes would. */
tenon_error* tenon_compiled_model_prepare(const tenon_compiled_model* compiled, const tenon_tensor* shapes,
                                          size_t count);

/* Measures placements, and writes the best to `profile`, for the option of that name. `inputs` holds `sample_count`
 * samples of `inputs_per_sample` tensors each; one whose data is NULL gets random data. `json` may be NULL. */
tenon_error* tenon_tune(const tenon_model* model, const tenon_options* options, const tenon_tensor* inputs,
                        size_t inputs_per_sample, size_t sample_count, uint32_t milliseconds_per_candidate,
                        const char* profile, char** json);

/* ---- Sessions. Inputs and outputs are identified by position. Names live as long as the session. ---- */

/* If `sharing` is not NULL, the two sessions have the same variables, and must not run at the same time. */
tenon_error* tenon_session_create(const tenon_compiled_model* compiled, const tenon_session* sharing,
                                  tenon_session** session);
void tenon_session_free(tenon_session* session);

int tenon_session_input_count(const tenon_session* session);
int tenon_session_output_count(const tenon_session* session);
tenon_error* tenon_session_find_input(const tenon_session* session, const char* name, int* input);
tenon_error* tenon_session_find_output(const tenon_session* session, const char* name, int* output);
/* As far as they are known now. */
tenon_error* tenon_session_describe_input(const tenon_session* session, int input, tenon_tensor* tensor);
tenon_error* tenon_session_describe_output(const tenon_session* session, int output, tenon_tensor* tensor);

/* Inputs that are not named keep their shapes. If it fails, the old shapes still run. */
tenon_error* tenon_session_resize(tenon_session* session, const tenon_tensor* shapes, size_t count);

/* What a host buffer needs in order to be used with no copy. It changes with every resize. */
tenon_error* tenon_session_input_requirements(const tenon_session* session, int input, tenon_buffer* requirements);
tenon_error* tenon_session_output_requirements(const tenon_session* session, int output, tenon_buffer* requirements);
/* Uses the app's memory instead of the session's own, until NULL is bound. */
tenon_error* tenon_session_bind_input(tenon_session* session, int input, const tenon_buffer* buffer);
tenon_error* tenon_session_bind_output(tenon_session* session, int output, const tenon_buffer* buffer);

/* Fill the inputs, run, and read the outputs. `data` is valid until the next resize, run or change of binding. */
tenon_error* tenon_session_input(tenon_session* session, int input, tenon_tensor* tensor);
tenon_error* tenon_session_run(tenon_session* session);
tenon_error* tenon_session_output(tenon_session* session, int output, tenon_tensor* tensor);

/* Starts a run on a thread of the session's. `wait` returns its status. */
tenon_error* tenon_session_start(tenon_session* session);
tenon_error* tenon_session_wait(tenon_session* session);
void tenon_session_cancel(tenon_session* session);

tenon_error* tenon_session_reset_variables(tenon_session* session);
tenon_error* tenon_session_plan_json(const tenon_session* session, char** json);

#ifdef __cplusplus
}
#endif

#endif
