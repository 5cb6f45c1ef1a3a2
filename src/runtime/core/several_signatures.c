// The calls of a model that has several signatures.

#include "runtime/core/calls.h"

static const struct kiln_signature* kiln_find_signature(int32_t number) {
  const struct kiln_description* model = kiln_describe();
  if (number < 0 || number >= model->signature_count) {
    return NULL;
  }
  const char* others = kiln_data + model->other_signatures;
  return number == 0 ? &model->first : (const struct kiln_signature*)others + (number - 1);
}

enum kiln_status kiln_run_signature(struct kiln_session* session, int32_t signature,
                                    const struct kiln_tensor* inputs, struct kiln_tensor* outputs) {
  const struct kiln_signature* found = kiln_find_signature(signature);
  if (session == NULL) {
    return KILN_INVALID_ARGUMENT;
  }
  if (found == NULL) {
    session->message = "there is no signature of that number";
    return KILN_INVALID_ARGUMENT;
  }
  session->signature = signature;
  return kiln_call(session, found, inputs, outputs);
}

static struct kiln_tensor_info kiln_port_info(int32_t signature, int is_output, int32_t index) {
  const struct kiln_signature* found = kiln_find_signature(signature);
  return kiln_describe_port(found == NULL ? NULL : kiln_find_port(found, is_output, index));
}

struct kiln_tensor_info kiln_signature_input_info(int32_t signature, int32_t index) {
  return kiln_port_info(signature, 0, index);
}

struct kiln_tensor_info kiln_signature_output_info(int32_t signature, int32_t index) {
  return kiln_port_info(signature, 1, index);
}

struct kiln_tensor kiln_signature_input(int32_t signature, int32_t index, const void* data) {
  return kiln_wrap(kiln_port_info(signature, 0, index), (void*)data);
}

struct kiln_tensor kiln_signature_output(int32_t signature, int32_t index, void* data) {
  return kiln_wrap(kiln_port_info(signature, 1, index), data);
}

int32_t kiln_signature_updated_input(int32_t signature, int32_t output) {
  return kiln_find_updated(kiln_find_signature(signature), output);
}
