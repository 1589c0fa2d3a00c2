/* Picks accelerators at run time, and runs a detector on images of two sizes.
 *   detect_c docs/examples/detector.tflite [ACCELERATOR,...] */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <tenon/c_api.h>

static void exit_on_error(tenon_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", tenon_error_message(error));
  tenon_error_free(error);
  exit(EXIT_FAILURE);
}

static void detect(tenon_session* session, int64_t height, int64_t width) {
  tenon_tensor image = {.name = "image", .rank = 4, .shape = {1, height, width, 3}};
  tenon_tensor output;
  exit_on_error(tenon_session_resize(session, &image, 1));
  /* The outputs' shapes and sizes are known already. */
  for (int i = 0; i < tenon_session_output_count(session); ++i) {
    exit_on_error(tenon_session_describe_output(session, i, &output));
    printf("%s: %" PRId64 "x%" PRId64 " cells, %zu bytes\n", output.name, output.shape[1], output.shape[2],
           output.bytes);
  }
  exit_on_error(tenon_session_input(session, 0, &image));
  for (size_t i = 0; i < image.bytes / sizeof(float); ++i) ((float*)image.data)[i] = 0.5F;
  exit_on_error(tenon_session_run(session));
  exit_on_error(tenon_session_output(session, 0, &output));
  printf("first value: %g\n", *(const float*)output.data);
}

int main(int argc, char** argv) {
  tenon_options* options = NULL;
  tenon_model* model = NULL;
  tenon_compiled_model* compiled = NULL;
  tenon_session* session = NULL;
  if (argc < 2) {
    fprintf(stderr, "usage: detect_c MODEL [ACCELERATOR,...]\n");
    return 2;
  }
  exit_on_error(tenon_options_create(&options));
  if (argc > 2) exit_on_error(tenon_options_set(options, "accelerators", argv[2]));
  exit_on_error(tenon_model_open(argv[1], &model));
  exit_on_error(tenon_model_compile(model, options, &compiled));
  exit_on_error(tenon_session_create(compiled, NULL, &session));

  detect(session, 240, 320);
  detect(session, 1088, 1920);

  tenon_session_free(session);
  tenon_compiled_model_free(compiled);
  tenon_model_free(model);
  tenon_options_free(options);
  return 0;
}
