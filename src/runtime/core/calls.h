// Checks and makes the call of a signature, for one_signature.c and several_signatures.c. Generated
// C holds this and one of those two.

#ifndef KILN_RUNTIME_CALLS_H
#define KILN_RUNTIME_CALLS_H

#include "runtime/core/session.h"
#include "runtime/os/os.h"

static const struct kiln_port* kiln_find_port(const struct kiln_signature* signature, int is_output,
                                              int64_t index) {
  const struct kiln_port* ports = (const struct kiln_port*)(kiln_data + signature->ports);
  if (index < 0 || index >= (is_output ? signature->output_count : signature->input_count)) {
    return NULL;
  }
  return &ports[is_output ? signature->input_count + index : index];
}

// Writes the session's text, with the name for @ and the next number for each #, and gives 0.
// snprintf would bring a heap and kilobytes of code to a microcontroller.
static int kiln_refuse(struct kiln_session* session, const char* pattern, const char* name,
                       const int64_t* numbers) {
  const int longest_name = 64;  // With it, the longest message still fits.
  char* next = session->text;
  for (; *pattern != 0; ++pattern) {
    if (*pattern == '@') {
      for (int i = 0; i < longest_name && name[i] != 0; ++i) {
        *next++ = name[i];
      }
    } else if (*pattern == '#') {
      const int64_t number = *numbers++;
      const uint64_t size = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
      uint64_t unit = 1;
      while (size / unit >= 10) {
        unit *= 10;
      }
      *next = '-';
      for (next += number < 0; unit > 0; unit /= 10) {
        *next++ = (char)('0' + (size / unit % 10));
      }
    } else {
      *next++ = *pattern;
    }
  }
  *next = 0;
  return 0;
}

// Gives 0, having described the fault, if `tensor` does not suit the port.
static int kiln_check_tensor(struct kiln_session* session, int is_output,
                             const struct kiln_port* port, const struct kiln_tensor* tensor) {
  const char* name = kiln_data + port->name;
  const int64_t ranks[] = {tensor->rank, port->rank};
  int needs_data = 1;
  if (!is_output && ranks[0] != ranks[1]) {
    return kiln_refuse(session, "input '@' has rank #, but # is expected", name, ranks);
  }
  for (int axis = 0; axis < port->rank; ++axis) {
    const int64_t fixed = port->shape[axis];
    const int64_t extent = tensor->shape[axis];
    const int64_t numbers[] = {extent, axis, fixed};
    needs_data = needs_data && (is_output ? fixed > 0 : extent != 0);
    if (!is_output && fixed >= 0 && extent != fixed) {
      return kiln_refuse(session, "input '@' has extent # along axis #, but # is expected", name,
                         numbers);
    }
    const int64_t range[] = {extent, axis, ~(port->empty_axes >> axis) & 1, port->limit[axis]};
    if (!is_output && fixed < 0 && (extent < range[2] || extent > range[3])) {
      return kiln_refuse(session, "input '@' has extent # along axis #, but # to # is expected",
                         name, range);
    }
  }
  if (needs_data && tensor->data == NULL) {
    return kiln_refuse(session, is_output ? "output '@' has no data" : "input '@' has no data",
                       name, ranks);
  }
  return 1;
}

static enum kiln_status kiln_call(struct kiln_session* session,
                                  const struct kiln_signature* signature,
                                  const struct kiln_tensor* inputs, struct kiln_tensor* outputs) {
  if (session == NULL) {
    return KILN_INVALID_ARGUMENT;
  }
  if ((inputs == NULL && signature->input_count > 0) ||
      (outputs == NULL && signature->output_count > 0)) {
    session->message = "the array of inputs or of outputs is null";
    return KILN_INVALID_ARGUMENT;
  }
  session->message = session->text;
  for (int64_t i = 0; i < signature->input_count; ++i) {
    if (!kiln_check_tensor(session, 0, kiln_find_port(signature, 0, i), &inputs[i])) {
      return KILN_INVALID_ARGUMENT;
    }
  }
  for (int64_t i = 0; i < signature->output_count; ++i) {
    if (!kiln_check_tensor(session, 1, kiln_find_port(signature, 1, i), &outputs[i])) {
      return KILN_INVALID_ARGUMENT;
    }
  }

  const int32_t status = kiln_execute(session, inputs, outputs);
  if (status == KILN_ENTRY_OUT_OF_MEMORY) {
    session->message = kiln_status_message(KILN_OUT_OF_MEMORY);
    return KILN_OUT_OF_MEMORY;
  }
  const int64_t* messages = (const int64_t*)(kiln_data + kiln_describe()->messages);
  if (status != KILN_ENTRY_DESCRIBED) {
    session->message = status == 0 ? "" : kiln_data + messages[status - 1];
  }
  return status == 0 ? KILN_OK : KILN_RUN_FAILED;
}

static struct kiln_tensor_info kiln_describe_port(const struct kiln_port* port) {
  struct kiln_tensor_info info;
  memset(&info, 0, sizeof(info));
  if (port != NULL) {
    info.name = kiln_data + port->name;
    info.dtype = (int32_t)port->dtype;
    info.rank = (int32_t)port->rank;
    memcpy(info.shape, port->shape, sizeof(info.shape));
    info.scale_count = (int32_t)port->scale_count;
    info.quantized_axis = (int32_t)port->quantized_axis;
  }
  if (info.scale_count > 0) {
    info.scales = (const float*)(kiln_data + port->scales);
    info.zero_points = (const int64_t*)(kiln_data + port->zero_points);
  }
  return info;
}

static int32_t kiln_find_updated(const struct kiln_signature* signature, int32_t output) {
  const struct kiln_port* port = signature == NULL ? NULL : kiln_find_port(signature, 1, output);
  return port == NULL ? -1 : (int32_t)port->updated_input;
}

static struct kiln_tensor kiln_wrap(struct kiln_tensor_info info, void* data) {
  struct kiln_tensor tensor = {data, info.rank, {0}};
  memcpy(tensor.shape, info.shape, sizeof(tensor.shape));
  return tensor;
}

#endif
