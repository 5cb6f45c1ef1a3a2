// The calls of a model that has one signature.

#include "runtime/core/calls.h"

enum kiln_status kiln_run(struct kiln_session* session, const struct kiln_tensor* inputs,
                          struct kiln_tensor* outputs) {
  return kiln_call(session, &kiln_describe()->first, inputs, outputs);
}

struct kiln_tensor_info kiln_input_info(int32_t index) {
  return kiln_describe_port(kiln_find_port(&kiln_describe()->first, 0, index));
}

struct kiln_tensor_info kiln_output_info(int32_t index) {
  return kiln_describe_port(kiln_find_port(&kiln_describe()->first, 1, index));
}

struct kiln_tensor kiln_input(int32_t index, const void* data) {
  return kiln_wrap(kiln_input_info(index), (void*)data);
}

struct kiln_tensor kiln_output(int32_t index, void* data) {
  return kiln_wrap(kiln_output_info(index), data);
}

int32_t kiln_updated_input(int32_t output) {
  return kiln_find_updated(&kiln_describe()->first, output);
}
