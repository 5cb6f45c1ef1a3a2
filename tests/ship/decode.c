// Decodes a few tokens twice, with the cache of keys handed over by copying and kept in place.

#include <stdio.h>
#include <string.h>

#include "chat.h"

enum { kCaches = 2, kLogits = 2 };

static float caches[kCaches][CHAT_DECODE_OUTPUT_0_ELEMENTS];
static float spares[kCaches][CHAT_DECODE_OUTPUT_0_ELEMENTS];

static int decode(chat_session* session, int is_in_place, float* logits) {
  static const float kMask[CHAT_DECODE_INPUT_3_ELEMENTS] = {0};
  const int32_t key = CHAT_DECODE_SIGNATURE;
  memset(caches, 0, sizeof(caches));
  for (int32_t step = 0; step < 5; ++step) {
    const void* data[] = {&step, caches[0], caches[1], kMask, &step};
    chat_tensor inputs[CHAT_DECODE_INPUT_COUNT];
    chat_tensor outputs[CHAT_DECODE_OUTPUT_COUNT];
    for (int32_t i = 0; i < CHAT_DECODE_INPUT_COUNT; ++i) {
      inputs[i] = chat_signature_input(key, i, data[i]);
    }
    for (int32_t i = 0; i < kCaches; ++i) {
      void* same = inputs[chat_signature_updated_input(key, i)].data;
      outputs[i] = chat_signature_output(key, i, is_in_place ? same : spares[i]);
    }
    outputs[kLogits] = chat_signature_output(key, kLogits, logits);
    if (chat_run_signature(session, key, inputs, outputs) != CHAT_OK) {
      return 0;
    }
    if (!is_in_place) {
      memcpy(caches, spares, sizeof(caches));
    }
  }
  return 1;
}

int main(void) {
  float logits[2][CHAT_DECODE_OUTPUT_2_ELEMENTS];
  chat_session* session = NULL;
  if (chat_create(NULL, &session) != CHAT_OK || !decode(session, 0, logits[0]) ||
      !decode(session, 1, logits[1])) {
    return 1;
  }
  for (int32_t output = -1; output <= CHAT_DECODE_OUTPUT_COUNT; ++output) {
    printf("%d ", (int)chat_signature_updated_input(CHAT_DECODE_SIGNATURE, output));
  }
  printf("\n%.9g\n%.9g\n", logits[0][5], logits[1][5]);
  chat_destroy(session);
  return 0;
}
