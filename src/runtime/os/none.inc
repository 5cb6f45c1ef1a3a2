// Sessions without an operating system. The arena holds the plan's tensors, then the kernels'
// scratch memory, the session itself and its slots.

typedef char kiln_session_fits[sizeof(struct kiln_session) <= KILN_SESSION_BYTES ? 1 : -1];

#if KILN_USES_HEAP

void* kiln_os_allocate(size_t bytes) {
  return malloc(bytes);
}

void kiln_os_release(void* memory) {
  free(memory);
}

#elif !defined(KILN_NO_STATIC_ARENA)

// The arena of one session that is given neither an arena nor an allocator.
#ifndef KILN_DECLARES_STATIC_ARENA
static int64_t kiln_static_arena[KILN_ARENA_BYTES / 8];
#endif
static int kiln_is_static_arena_taken;

void* kiln_os_allocate(size_t bytes) {
  if (kiln_is_static_arena_taken || bytes > KILN_ARENA_BYTES) {
    return NULL;
  }
  kiln_is_static_arena_taken = 1;
  return kiln_static_arena;
}

void kiln_os_release(void* memory) {
  (void)memory;
  kiln_is_static_arena_taken = 0;
}

#else

void* kiln_os_allocate(size_t bytes) {
  (void)bytes;
  return NULL;
}

void kiln_os_release(void* memory) {
  (void)memory;
}

#endif

// There is nothing to draw one from.
uint64_t kiln_draw_seed(struct kiln_session* session) {
  (void)session;
  return 0;
}

// A tensor as the entry addresses it, whatever the size of a pointer.
struct kiln_wide_tensor {
  union {
    void* pointer;
    int64_t room;
  } data;
  int32_t rank;
  int32_t padding;
  int64_t shape[KILN_MAX_RANK];
};

int32_t kiln_execute(struct kiln_session* session, const struct kiln_tensor* inputs,
                     struct kiln_tensor* outputs) {
#ifdef KILN_SIGNATURE_COUNT
  const int input_count = (int)kiln_find_signature(session->signature)->input_count;
  const int output_count = (int)kiln_find_signature(session->signature)->output_count;
#else
  const int input_count = KILN_INPUT_COUNT;
  const int output_count = KILN_OUTPUT_COUNT;
#endif
  struct kiln_wide_tensor wide[KILN_MOST_TENSORS];
  for (int i = 0; i < input_count + output_count; ++i) {
    const struct kiln_tensor* tensor = i < input_count ? &inputs[i] : &outputs[i - input_count];
    wide[i].data.pointer = tensor->data;
    memcpy(wide[i].shape, tensor->shape, sizeof(tensor->shape));
  }
  struct kiln_wide_tensor* results = wide + input_count;
#ifdef KILN_SIGNATURE_COUNT
  const int32_t status = kiln_entry((char*)session, session->arena, session->scratch, (char*)wide,
                                    (char*)results, session->signature);
#else
  const int32_t status =
      kiln_entry((char*)session, session->arena, session->scratch, (char*)wide, (char*)results);
#endif
  for (int i = 0; status == 0 && i < output_count; ++i) {
    outputs[i].data = results[i].data.pointer;
    outputs[i].rank = results[i].rank;
    memcpy(outputs[i].shape, results[i].shape, sizeof(results[i].shape));
  }
  return status;
}

enum kiln_status kiln_create(const struct kiln_options* given, struct kiln_session** result) {
  const struct kiln_description* model = kiln_describe();
  struct kiln_options options;
  if (result == NULL) {
    return KILN_INVALID_ARGUMENT;
  }
  *result = NULL;
  if (!kiln_read_options(given, &options)) {
    return KILN_INVALID_ARGUMENT;
  }
  char* arena =
      (char*)(options.arena != NULL ? options.arena : kiln_allocate(&options, KILN_ARENA_BYTES));
  if (arena == NULL) {
    return KILN_OUT_OF_MEMORY;
  }
  char* place = arena + model->arena_bytes + model->scratch_bytes;
  memset(place, 0, (size_t)(arena + KILN_ARENA_BYTES - place));
  void* const head = place;
  void* const slots = place + KILN_SESSION_BYTES;
  struct kiln_session* session = (struct kiln_session*)head;
  session->options = options;
  session->arena = arena;
  session->scratch = arena + model->arena_bytes;
  session->slots = (struct kiln_slot*)slots;
  session->message = "";
  kiln_reset(session);
  *result = session;
  return KILN_OK;
}

void kiln_destroy(struct kiln_session* session) {
  if (session != NULL) {
    const struct kiln_options options = session->options;
    kiln_release_slots(session);
    kiln_release(&options, options.arena == NULL ? session->arena : NULL);
  }
}
