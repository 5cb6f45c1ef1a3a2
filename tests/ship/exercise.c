/* Uses the C interface of a model of one input and one output in the way that its argument names.
   A plain session runs from input.bin to output.bin, and every other run must give its bytes. */

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "model.h"

#define REQUIRE(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

static _Alignas(8) char input_data[MODEL_INPUT_0_BYTES];
static _Alignas(8) char expected[MODEL_OUTPUT_0_BYTES];

/* These take the place of glibc's, and count each thread's calls. */
static _Thread_local int system_allocations;
void* allocate_in_glibc(size_t alignment, size_t size) __asm__("__libc_memalign");

void* aligned_alloc(size_t alignment, size_t size) {
  ++system_allocations;
  return allocate_in_glibc(alignment, size);
}

void* malloc(size_t size) {
  return aligned_alloc(16, size);
}

static model_session* create(const model_options* options) {
  model_session* session = NULL;
  REQUIRE(model_create(options, &session) == MODEL_OK);
  return session;
}

static void run(model_session* session, const void* from, void* to) {
  const model_tensor input = model_input(0, from);
  model_tensor output = model_output(0, to);
  REQUIRE(model_run(session, &input, &output) == MODEL_OK);
  REQUIRE(memcmp(to, expected, sizeof(expected)) == 0);
}

static void run_once(const model_options* options) {
  _Alignas(8) char result[sizeof(expected)] = {0};
  model_session* session = create(options);
  run(session, input_data, result);
  model_destroy(session);
}

static void* run_many(void* unused) {
  model_session* session = create(NULL);
  const int before = system_allocations;
  REQUIRE(before > 0);
  for (int i = 0; i < 1000; ++i) {
    _Alignas(8) char result[sizeof(expected)] = {0};
    run(session, input_data, result);
  }
  REQUIRE(system_allocations == before);
  model_destroy(session);
  return unused;
}

static void try_threads(void) {
  pthread_t threads[8];
  for (int i = 0; i < 8; ++i) {
    REQUIRE(pthread_create(&threads[i], NULL, run_many, NULL) == 0);
  }
  for (int i = 0; i < 8; ++i) {
    pthread_join(threads[i], NULL);
  }
}

/* Dirty memory that starts or ends at a page that may not be touched. */
static void* guarded(size_t bytes, int at_end) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  const size_t usable = (bytes + page - 1) / page * page;
  char* start = mmap(NULL, usable + (2 * page), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(start != MAP_FAILED && mprotect(start + page, usable, PROT_READ | PROT_WRITE) == 0);
  memset(start + page, 0xFF, usable);
  return start + page + (at_end ? usable - bytes : 0);
}

static void try_guards(void) {
  for (int at_end = 0; at_end < 2; ++at_end) {
    model_options options = MODEL_DEFAULT_OPTIONS;
    options.arena = guarded(MODEL_ARENA_BYTES, at_end);
    model_session* session = create(&options);
    run(session, memcpy(guarded(sizeof(input_data), at_end), input_data, sizeof(input_data)),
        guarded(sizeof(expected), at_end));
    model_destroy(session);
  }
}

struct Account {
  int allowed;
  int held;
};

static void* lend(void* context, size_t bytes) {
  struct Account* account = context;
  if (account->allowed-- <= 0) {
    return NULL;
  }
  ++account->held;
  return allocate_in_glibc(MODEL_ARENA_ALIGNMENT, bytes);
}

static void take_back(void* context, void* memory) {
  --((struct Account*)context)->held;
  free(memory);
}

/* Each allocation fails in turn, until there is enough. */
static void try_allocator(void) {
  struct Account account = {0, 0};
  model_options options = MODEL_DEFAULT_OPTIONS;
  options.threads = 2;
  options.context = &account;
  options.allocate = lend;
  options.release = take_back;
  model_session* session = NULL;
  for (int allowed = 0; session == NULL; ++allowed) {
    REQUIRE(account.held == 0);
    account.allowed = allowed;
    const model_status status = model_create(&options, &session);
    REQUIRE(status == (session == NULL ? MODEL_OUT_OF_MEMORY : MODEL_OK));
  }
  REQUIRE(account.held > 0);
  _Alignas(8) char result[sizeof(expected)];
  run(session, input_data, result);
  model_destroy(session);
  REQUIRE(account.held == 0);
}

static void backwards(void* calls, void (*task)(void*, int32_t), void* job, int32_t count) {
  REQUIRE(count <= 3);
  while (count-- > 0) {
    ++*(int*)calls;
    task(job, count);
  }
}

static void try_parallel_for(void) {
  int calls = 0;
  model_options options = MODEL_DEFAULT_OPTIONS;
  options.threads = 3;
  options.context = &calls;
  options.parallel_for = backwards;
  run_once(&options);
  REQUIRE(calls > 0);
}

/* Prints the message for each. */
static void try_mistakes(void) {
  model_options options = MODEL_DEFAULT_OPTIONS;
  options.allocate = lend;
  model_session* session = NULL;
  REQUIRE(model_create(&options, &session) == MODEL_INVALID_ARGUMENT && session == NULL);
  options.size = offsetof(model_options, context); /* As from a program with an older header. */
  run_once(&options);
  options.arena = input_data + 1;
  REQUIRE(model_create(&options, &session) == MODEL_INVALID_ARGUMENT);

  session = create(NULL);
  model_tensor inputs[] = {model_input(0, NULL), model_input(0, input_data),
                           model_input(0, input_data)};
  inputs[1].rank = 0;
  inputs[2].shape[1] = INT64_MIN;
  for (int i = 0; i < 3; ++i) {
    model_tensor output = model_output(0, expected);
    REQUIRE(model_run(session, &inputs[i], &output) == MODEL_INVALID_ARGUMENT);
    puts(model_error_message(session));
  }
  model_destroy(session);
}

static void read_file(const char* path, void* data, size_t bytes) {
  FILE* file = fopen(path, "rb");
  REQUIRE(file != NULL && fread(data, 1, bytes, file) == bytes);
  fclose(file);
}

int main(int count, char** words) {
  const struct {
    const char* name;
    void (*function)(void);
  } trials[] = {{"threads", try_threads},
                {"guards", try_guards},
                {"allocator", try_allocator},
                {"parallel_for", try_parallel_for},
                {"mistakes", try_mistakes}};
  read_file("input.bin", input_data, sizeof(input_data));
  model_session* session = create(NULL);
  const model_tensor input = model_input(0, input_data);
  model_tensor output = model_output(0, expected);
  REQUIRE(model_run(session, &input, &output) == MODEL_OK);
  model_destroy(session);
  FILE* file = fopen("output.bin", "wb");
  REQUIRE(file != NULL && fwrite(expected, sizeof(expected), 1, file) == 1 && fclose(file) == 0);

  for (size_t i = 0; i < sizeof(trials) / sizeof(*trials); ++i) {
    if (count == 2 && strcmp(words[1], trials[i].name) == 0) {
      trials[i].function();
      return 0;
    }
  }
  return 2;
}
