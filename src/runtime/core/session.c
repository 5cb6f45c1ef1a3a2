// Sessions under an operating system: their memory and threads. The linker exports the interface
// under the model's prefix.

#include "runtime/core/session.h"

#include <stdatomic.h>

#include "runtime/core/team.h"
#include "runtime/cpu/cpu.h"
#include "runtime/os/os.h"

// The generated code for each level. That of a lone signature leaves its last argument unread.
typedef int32_t (*kiln_entry)(struct kiln_session* session, void* arena, void* scratch,
                              const struct kiln_tensor* inputs, struct kiln_tensor* outputs,
                              int32_t signature);
extern const kiln_entry kiln_entries[] __attribute__((visibility("hidden")));

static const struct kiln_level* level_at(int64_t number) {
  return (const struct kiln_level*)(kiln_data + kiln_describe()->levels) + number;
}

uint64_t kiln_draw_seed(struct kiln_session* session) {
  session->process = kiln_os_process();
  return kiln_os_random();
}

// A kernel's tasks, as the caller's parallel-for gets them.
struct shared_job {
  const struct kiln_session* session;
  kiln_work work;
  const void* arguments;
  int64_t tasks;
  int32_t parts;
  _Atomic int32_t status;
};

static void do_part(void* shared, int32_t part) {
  struct shared_job* job = shared;
  const uint64_t mode = kiln_enter_float_mode();
  const int32_t status = job->work(job->arguments, job->tasks * part / job->parts,
                                   job->tasks * (part + 1) / job->parts,
                                   job->session->scratch + (part * kiln_describe()->scratch_bytes));
  kiln_restore_float_mode(mode);
  if (status != 0) {
    atomic_store(&job->status, status);
  }
}

int32_t kiln_parallel(struct kiln_session* session, kiln_work work, const void* arguments,
                      int64_t tasks) {
  const struct kiln_options* options = &session->options;
  if (options->threads <= 1 || tasks <= 1) {
    return work(arguments, 0, tasks, session->scratch);
  }
  if (session->team != NULL) {
    return kiln_team_run(session->team, work, arguments, tasks);
  }
  const int32_t parts = tasks < options->threads ? (int32_t)tasks : options->threads;
  struct shared_job job = {session, work, arguments, tasks, parts, 0};
  options->parallel_for(options->context, do_part, &job, parts);
  return atomic_load(&job.status);
}

int64_t kiln_count_threads(const struct kiln_session* session) {
  return session->options.threads;
}

const void* kiln_lent_weights(const struct kiln_session* session, int64_t number) {
  return session->host->lent_weights[number];
}

// Charges the time since the previous call to a kernel.
int32_t kiln_charge_time(struct kiln_session* session, int64_t kernel, int64_t calls) {
  const int64_t now = kiln_os_nanoseconds();
  session->kernel_times[kernel].nanoseconds += now - session->kernel_start;
  session->kernel_times[kernel].calls += calls;
  session->kernel_start = now;
  return 0;
}

int32_t kiln_execute(struct kiln_session* session, const struct kiln_tensor* inputs,
                     struct kiln_tensor* outputs) {
  // The child of a fork must not repeat its parent's numbers. A host sees to that itself.
  if (session->process != 0 && session->host == NULL && session->process != kiln_os_process()) {
    kiln_set_seed(session);
  }
  session->kernel_start = session->kernel_times != NULL ? kiln_os_nanoseconds() : 0;
  const uint64_t mode = kiln_enter_float_mode();
  const int32_t status = kiln_entries[session->level](session, session->arena, session->scratch,
                                                      inputs, outputs, session->signature);
  kiln_restore_float_mode(mode);
  return status;
}

void kiln_destroy(struct kiln_session* session) {
  if (session == NULL) {
    return;
  }
  const struct kiln_options options = session->options;
  if (session->team != NULL) {
    kiln_team_stop(session->team);
  }
  kiln_release_slots(session);
  kiln_release(&options, session->team);
  kiln_release(&options, session->scratch);
  kiln_release(&options, options.arena == NULL ? session->arena : NULL);
  kiln_release(&options, session);
}

// A session with its slots and its kernels' times behind it, or null.
static struct kiln_session* new_session(const struct kiln_options* options, int32_t level) {
  const int64_t timed = level_at(level)->kernel_count;
  const struct kiln_description* model = kiln_describe();
  const size_t bytes = sizeof(struct kiln_session) +
                       (model->slot_count * sizeof(struct kiln_slot)) +
                       (timed * sizeof(struct kiln_kernel_time));
  struct kiln_session* session = kiln_allocate(options, (int64_t)bytes);
  if (session != NULL) {
    memset(session, 0, bytes);
    session->options = *options;
    session->message = "";
    session->slots = (struct kiln_slot*)(session + 1);
    session->kernel_times =
        timed > 0 ? (struct kiln_kernel_time*)(session->slots + model->slot_count) : NULL;
    session->level = level;
  }
  return session;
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
  int32_t level = 0;
  while (level < model->level_count && !kiln_cpu_meets(&level_at(level)->cpu)) {
    ++level;
  }
  if (level == model->level_count) {
    return KILN_UNSUPPORTED_CPU;
  }
  options.threads = options.threads > 1 && model->uses_threads ? options.threads : 1;
  struct kiln_session* session = new_session(&options, level);
  if (session == NULL) {
    return KILN_OUT_OF_MEMORY;
  }
  const int needs_team = options.threads > 1 && options.parallel_for == NULL;
  session->arena =
      options.arena != NULL ? options.arena : kiln_allocate(&options, model->arena_bytes);
  session->scratch = kiln_allocate(&options, options.threads * model->scratch_bytes);
  if (needs_team && session->arena != NULL && session->scratch != NULL) {
    session->team = kiln_allocate(&options, kiln_team_bytes(options.threads));
  }
  if (session->arena == NULL || session->scratch == NULL || (needs_team && session->team == NULL)) {
    kiln_destroy(session);
    return KILN_OUT_OF_MEMORY;
  }
  if (needs_team) {
    kiln_team_start(session->team, options.threads, session->scratch, model->scratch_bytes);
  }
  kiln_reset(session);
  *result = session;
  return KILN_OK;
}
