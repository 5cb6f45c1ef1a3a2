/* For any system. Runs a model of one input and one output from input.bin to output.bin, and then
   on three threads, which get time to fall asleep. Its status says what went wrong. */

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "model.h"

static _Alignas(8) char input_data[MODEL_INPUT_0_BYTES];
static _Alignas(8) char results[2][MODEL_OUTPUT_0_BYTES];

static int run(int threads, char* result) {
  model_options options = MODEL_DEFAULT_OPTIONS;
  options.threads = threads;
  model_session* session = NULL;
  model_status status = model_create(&options, &session);
  for (int i = 0; i < threads && status == MODEL_OK; ++i) {
    const model_tensor input = model_input(0, input_data);
    model_tensor output = model_output(0, result);
    status = model_run(session, &input, &output);
    usleep(20000);
  }
  model_destroy(session);
  return (int)status;
}

int main(void) {
  FILE* file = fopen("input.bin", "rb");
  if (file == NULL || fread(input_data, sizeof(input_data), 1, file) != 1 || fclose(file) != 0) {
    return 10;
  }
  for (int i = 0; i < 2; ++i) {
    const int status = run(1 + (2 * i), results[i]);
    if (status != MODEL_OK) {
      return status;
    }
  }
  file = fopen("output.bin", "wb");
  if (file == NULL || fwrite(results[0], sizeof(results[0]), 1, file) != 1 || fclose(file) != 0) {
    return 11;
  }
  return memcmp(results[0], results[1], sizeof(results[0])) == 0 ? 0 : 12;
}
