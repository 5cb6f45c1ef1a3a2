/* For Windows. Succeeds if the stack can be walked from a model's parallel_for back to main. */

#ifdef _WIN32

#include <windows.h>

#include "model.h"

static void* above_main;
static int walks;
static int walks_to_main;

static void walk(void* context, void (*task)(void*, int32_t), void* job, int32_t count) {
  (void)context;
  void* frames[32];
  for (int i = RtlCaptureStackBackTrace(0, 32, frames, NULL); i-- > 0;) {
    walks_to_main += frames[i] == above_main;
  }
  ++walks;
  while (count-- > 0) {
    task(job, count);
  }
}

int main(void) {
  static float x[MODEL_INPUT_0_ELEMENTS];
  static float y[MODEL_OUTPUT_0_ELEMENTS];
  above_main = __builtin_return_address(0);
  model_options options = MODEL_DEFAULT_OPTIONS;
  options.threads = 2;
  options.parallel_for = walk;
  model_session* session = NULL;
  const model_tensor input = model_input(0, x);
  model_tensor output = model_output(0, y);
  return model_create(&options, &session) || model_run(session, &input, &output) || walks == 0 ||
         walks_to_main != walks;
}

#endif
