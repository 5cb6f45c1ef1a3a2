/* Builds and runs only while generated headers keep their names, types, values and layouts. */

#include <assert.h>
#include <string.h>

#include "counter.h"
#include "digits.h"

#define SAME(name, value) static_assert((name) == (value), #name)
// NOLINTNEXTLINE(bugprone-macro-parentheses): a type cannot stand in parentheses there.
#define TYPED(value, type) static_assert(_Generic((value), type: 1, default: 0), #value)
#define FIELD(record, name, type, offset) \
  TYPED(((record*)0)->name, type);        \
  SAME(offsetof(record, name), offset)

SAME(DIGITS_BOOL, 0);
SAME(DIGITS_INT8, 1);
SAME(DIGITS_INT16, 2);
SAME(DIGITS_INT32, 3);
SAME(DIGITS_INT64, 4);
SAME(DIGITS_UINT8, 5);
SAME(DIGITS_UINT16, 6);
SAME(DIGITS_UINT32, 7);
SAME(DIGITS_UINT64, 8);
SAME(DIGITS_FLOAT16, 9);
SAME(DIGITS_BFLOAT16, 10);
SAME(DIGITS_FLOAT32, 11);
SAME(DIGITS_FLOAT64, 12);
SAME(DIGITS_COMPLEX64, 13);
SAME(sizeof(digits_dtype), sizeof(int));

SAME(DIGITS_OK, 0);
SAME(DIGITS_INVALID_ARGUMENT, 1);
SAME(DIGITS_OUT_OF_MEMORY, 2);
SAME(DIGITS_UNSUPPORTED_CPU, 3);
SAME(DIGITS_RUN_FAILED, 4);

SAME(DIGITS_MAX_RANK, 8);
SAME(DIGITS_INPUT_COUNT, 1);
SAME(DIGITS_INPUT_0_ELEMENTS, 64);
SAME(DIGITS_INPUT_0_BYTES, 256);
SAME(DIGITS_OUTPUT_COUNT, 1);
SAME(DIGITS_OUTPUT_0_ELEMENTS, 10);
SAME(DIGITS_OUTPUT_0_BYTES, 40);
SAME(DIGITS_WEIGHT_BYTES > 0, 1);

SAME(COUNTER_SIGNATURE_COUNT, 2);
SAME(COUNTER_SERVING_DEFAULT_SIGNATURE, 0);
SAME(COUNTER_PEEK_SIGNATURE, 1);
SAME(COUNTER_PEEK_INPUT_COUNT, 1);
SAME(COUNTER_PEEK_OUTPUT_COUNT, 1);

/* Tensors are passed in arrays, so unlike the other structures this one cannot grow. */
SAME(sizeof(digits_tensor), 80);
FIELD(digits_tensor, data, void*, 0);
FIELD(digits_tensor, rank, int32_t, 8);
FIELD(digits_tensor, shape, int64_t*, 16);

FIELD(digits_tensor_info, name, const char*, 0);
FIELD(digits_tensor_info, dtype, int32_t, 8);
FIELD(digits_tensor_info, rank, int32_t, 12);
FIELD(digits_tensor_info, shape, int64_t*, 16);
FIELD(digits_tensor_info, scale_count, int32_t, 80);
FIELD(digits_tensor_info, quantized_axis, int32_t, 84);
FIELD(digits_tensor_info, scales, const float*, 88);
FIELD(digits_tensor_info, zero_points, const int64_t*, 96);

FIELD(digits_options, size, size_t, 0);
FIELD(digits_options, threads, int32_t, 8);
FIELD(digits_options, arena, void*, 16);
FIELD(digits_options, context, void*, 24);
FIELD(digits_options, allocate, void* (*)(void*, size_t), 32);
FIELD(digits_options, release, void (*)(void*, void*), 40);
FIELD(digits_options, parallel_for, void (*)(void*, void (*)(void*, int32_t), void*, int32_t), 48);
FIELD(digits_options, seed, uint64_t, 56);

TYPED(digits_create, digits_status (*)(const digits_options*, digits_session**));
TYPED(digits_destroy, void (*)(digits_session*));
TYPED(digits_reset, void (*)(digits_session*));
TYPED(digits_run, digits_status (*)(digits_session*, const digits_tensor*, digits_tensor*));
TYPED(digits_input, digits_tensor (*)(int32_t, const void*));
TYPED(digits_output, digits_tensor (*)(int32_t, void*));
TYPED(digits_input_info, digits_tensor_info (*)(int32_t));
TYPED(digits_output_info, digits_tensor_info (*)(int32_t));
TYPED(digits_updated_input, int32_t (*)(int32_t));
TYPED(digits_error_message, const char* (*)(const digits_session*));
TYPED(digits_status_message, const char* (*)(digits_status));

TYPED(counter_run_signature,
      counter_status (*)(counter_session*, int32_t, const counter_tensor*, counter_tensor*));
TYPED(counter_signature_input, counter_tensor (*)(int32_t, int32_t, const void*));
TYPED(counter_signature_output, counter_tensor (*)(int32_t, int32_t, void*));
TYPED(counter_signature_input_info, counter_tensor_info (*)(int32_t, int32_t));
TYPED(counter_signature_output_info, counter_tensor_info (*)(int32_t, int32_t));
TYPED(counter_signature_updated_input, int32_t (*)(int32_t, int32_t));

static _Alignas(DIGITS_ARENA_ALIGNMENT) char arena[DIGITS_ARENA_BYTES];

int main(void) {
  assert(strcmp(DIGITS_INPUT_0_NAME, "image") == 0);
  assert(strcmp(DIGITS_OUTPUT_0_NAME, "scores") == 0);
  assert(strcmp(COUNTER_PEEK_KEY, "peek") == 0);
  assert(strcmp(COUNTER_PEEK_INPUT_0_NAME, "x") == 0);

  digits_options options = DIGITS_DEFAULT_OPTIONS;
  assert(options.size == sizeof options && options.threads == 1 && options.arena == NULL);
  options.arena = arena;
  digits_session* session = NULL;
  assert(digits_create(&options, &session) == DIGITS_OK);
  const float image[DIGITS_INPUT_0_ELEMENTS] = {0};
  float scores[DIGITS_OUTPUT_0_ELEMENTS];
  const digits_tensor input = digits_input(0, image);
  digits_tensor output = digits_output(0, scores);
  assert(digits_run(session, &input, &output) == DIGITS_OK);
  assert(output.rank == 2 && output.shape[1] == 10);
  digits_destroy(session);
  return 0;
}
