// Decodes a few tokens twice, with the cache of keys handed over by copying and kept in place. The
// inputs are the position, two caches, the mask and the token, and the outputs the caches and
// logits.

#include <stdio.h>
#include <string.h>

#include "model.h"

enum { kCaches = 2, kLogits = 2, kInputs = 5, kRoom = 4096 };

static float caches[kCaches][kRoom];
static float spares[kCaches][kRoom];

static int decode(model_session* session, int is_in_place, float* logits) {
  static const float mask[kRoom] = {0};
  memset(caches, 0, sizeof(caches));
  for (int32_t step = 0; step < 5; ++step) {
    const void* data[] = {&step, caches[0], caches[1], mask, &step};
    model_tensor inputs[kInputs];
    model_tensor outputs[kCaches + 1];
    for (int32_t i = 0; i < kInputs; ++i) {
      inputs[i] = model_input(i, data[i]);
    }
    for (int32_t i = 0; i < kCaches; ++i) {
      outputs[i] = model_output(i, is_in_place ? inputs[model_updated_input(i)].data : spares[i]);
    }
    outputs[kLogits] = model_output(kLogits, logits);
    if (model_run(session, inputs, outputs) != MODEL_OK) {
      return 0;
    }
    if (!is_in_place) {
      memcpy(caches, spares, sizeof(caches));
    }
  }
  return 1;
}

int main(void) {
  static float logits[2][kRoom];
  model_session* session = NULL;
  if (model_create(NULL, &session) != MODEL_OK || !decode(session, 0, logits[0]) ||
      !decode(session, 1, logits[1])) {
    return 1;
  }
  printf("%.9g %.9g\n", logits[0][5], logits[1][5]);
  model_destroy(session);
  return 0;
}
