// The part of a runner that does not depend on how the library is loaded.

#include "runtime/runner/runner.h"

#include "runtime/core/session.h"
#include "runtime/os/os.h"
#include "runtime/runner/protocol.h"

size_t strlen(const char* text);
void* calloc(size_t count, size_t size);
void free(void* memory);
_Noreturn void _exit(int status);

// The program ends when kiln closes its end.
static void transfer(int is_sending, const void* data, int64_t bytes) {
  for (char* next = (char*)data; bytes > 0;) {
    const long count = is_sending ? kiln_runner_write(next, bytes) : kiln_runner_read(next, bytes);
    if (count <= 0) {
      _exit(0);
    }
    next += count;
    bytes -= count;
  }
}

static int64_t receive_number(void) {
  int64_t number = 0;
  transfer(0, &number, sizeof(number));
  return number;
}

static void reply(const char* text) {
  const int64_t length = (int64_t)strlen(text);
  transfer(1, &length, sizeof(length));
  transfer(1, text, length);
}

static void* zeros(int64_t bytes) {
  void* memory = calloc(bytes + 1, 1);
  if (memory == NULL) {
    _exit(1);
  }
  return memory;
}

static int64_t count_of(const struct kiln_parcel* parcel) {
  int64_t count = 1;
  for (int axis = 0; axis < parcel->rank; ++axis) {
    count *= parcel->shape[axis] < 0 ? 0 : parcel->shape[axis];
  }
  return count;
}

static int64_t count_strings(const struct kiln_parcel* parcel) {
  return parcel->element_bytes == 0 ? count_of(parcel) : 0;
}

static void transfer_elements(int is_sending, const struct kiln_parcel* parcel, void* data) {
  transfer(is_sending, data, count_of(parcel) * parcel->element_bytes);
  struct kiln_string* strings = data;
  for (int64_t i = 0; i < count_strings(parcel); ++i) {
    int64_t size = (int64_t)strings[i].size;
    transfer(is_sending, &size, sizeof(size));
    strings[i] = is_sending ? strings[i] : (struct kiln_string){zeros(size), size};
    transfer(is_sending, strings[i].data, size);
  }
}

static void transfer_variable(int is_sending, struct kiln_session* session) {
  void* place = session->arena + receive_number();
  const int64_t slot = receive_number();
  int64_t size = receive_number();
  if (slot >= 0 && !is_sending) {
    free(session->slots[slot].memory);
    session->slots[slot] = (struct kiln_slot){zeros(size), size};
    *(int64_t*)place = size;
  }
  if (slot >= 0) {
    size = *(int64_t*)place;
    place = session->slots[slot].memory;
  }
  transfer(1, &size, is_sending ? sizeof(size) : 0);
  transfer(is_sending, place, size);
}

static void run(const struct kiln_runner_library* library, void* session) {
  const int64_t inputs = library->describe()->first.input_count;
  const int64_t count = inputs + library->describe()->first.output_count;
  struct kiln_parcel* parcels = zeros(count * sizeof(*parcels));
  struct kiln_tensor* tensors = zeros(count * sizeof(*tensors));
  void** buffers = zeros(count * sizeof(void*));
  for (int64_t i = 0; i < count; ++i) {
    transfer(0, &parcels[i], sizeof(*parcels));
    tensors[i].data = buffers[i] =
        zeros(count_of(&parcels[i]) * (parcels[i].element_bytes > 0
                                           ? parcels[i].element_bytes
                                           : (int64_t)sizeof(struct kiln_string)));
    tensors[i].rank = (int32_t)parcels[i].rank;
    memcpy(tensors[i].shape, parcels[i].shape, sizeof(tensors->shape));
    if (i < inputs) {
      transfer_elements(0, &parcels[i], buffers[i]);
    }
  }
  const int32_t status = library->run(session, tensors, tensors + inputs);
  reply(library->error_message(session));
  for (int64_t i = inputs; status == KILN_OK && i < count; ++i) {
    memcpy(parcels[i].shape, tensors[i].shape, sizeof(tensors->shape));
    transfer(1, &parcels[i], sizeof(*parcels));
    transfer_elements(1, &parcels[i], tensors[i].data);
  }
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t j = 0; i < inputs && j < count_strings(&parcels[i]); ++j) {
      free((void*)((struct kiln_string*)buffers[i])[j].data);
    }
    free(buffers[i]);
  }
  free(buffers);
  free(tensors);
  free(parcels);
}

_Noreturn void kiln_runner_serve(void) {
  const int64_t length = receive_number();
  char* path = zeros(length);
  transfer(0, path, length);
  const struct kiln_options options = {.size = sizeof(options),
                                       .threads = (int32_t)receive_number()};
  struct kiln_runner_library library;
  const char* failure = kiln_runner_load(path, &library);
  if (failure != NULL) {
    reply(failure);
    _exit(1);
  }
  void* session = NULL;
  const int32_t status = library.create(&options, &session);
  reply(status == KILN_OK ? "" : library.status_message(status));
  for (;;) {
    const int64_t request = receive_number();
    if (request == KILN_RUNNER_RUN) {
      run(&library, session);
    } else if (request == KILN_RUNNER_RESET) {
      library.reset(session);
    } else {
      transfer_variable(request == KILN_RUNNER_READ, session);
    }
  }
}
