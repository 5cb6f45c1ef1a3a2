#include "runtime/core/team.h"

#include <stdatomic.h>

#include "runtime/cpu/cpu.h"
#include "runtime/os/os.h"

// Each thread starts on its own stretch of the tasks, so that it tends to meet the data that it
// wrote in the previous layer, and then helps with the others'. The caller waits only for threads
// that have joined a job: one that is asleep, descheduled or lost in a fork delays nothing.

enum {
  PIECES_PER_THREAD = 4,
  SPIN_NANOSECONDS = 300000,
  SPINS_PER_LOOK = 64,
};

struct member {
  _Alignas(64) _Atomic int64_t next;
  int64_t end;
  struct kiln_team* team;
  char* scratch;
  uintptr_t thread;
  int is_started;
};

struct kiln_team {
  _Atomic uint32_t generation;  // Odd while a job is open.
  _Atomic int is_stopping;
  _Atomic int sleepers;
  _Atomic int32_t status;
  kiln_work work;
  const void* arguments;
  int64_t piece;
  int size;
  int process;
  _Alignas(64) _Atomic int joined;
  struct member members[];
};

static void do_tasks(struct member* self) {
  struct kiln_team* team = self->team;
  struct member* owner = self;
  do {
    while (atomic_load_explicit(&owner->next, memory_order_relaxed) < owner->end) {
      const int64_t first = atomic_fetch_add(&owner->next, team->piece);
      const int64_t end = first + team->piece < owner->end ? first + team->piece : owner->end;
      const int32_t status =
          first < end ? team->work(team->arguments, first, end, self->scratch) : 0;
      if (status != 0) {
        atomic_store(&team->status, status);
      }
    }
    owner = owner + 1 == team->members + team->size ? team->members : owner + 1;
  } while (owner != self);
}

static uint32_t await_change(struct kiln_team* team, uint32_t seen) {
  int64_t deadline = 0;
  for (unsigned spins = 1;; ++spins) {
    const uint32_t generation = atomic_load(&team->generation);
    if (generation != seen) {
      return generation;
    }
    kiln_pause();
    if (spins % SPINS_PER_LOOK != 0) {
      continue;
    }
    // On a busy machine this thread may share a core with the one that it waits for.
    kiln_os_yield();
    const int64_t now = kiln_os_nanoseconds();
    deadline = deadline == 0 ? now + SPIN_NANOSECONDS : deadline;
    if (now > deadline) {
      atomic_fetch_add(&team->sleepers, 1);
      kiln_os_wait(&team->generation, seen);
      atomic_fetch_sub(&team->sleepers, 1);
    }
  }
}

static void* serve(void* member) {
  struct member* self = member;
  struct kiln_team* team = self->team;
  kiln_enter_float_mode();
  for (uint32_t seen = 0;;) {
    seen = await_change(team, seen);
    if (atomic_load(&team->is_stopping)) {
      return NULL;
    }
    if (seen % 2 == 1) {
      atomic_fetch_add(&team->joined, 1);
      if (atomic_load(&team->generation) == seen) {
        do_tasks(self);
      }
      atomic_fetch_sub(&team->joined, 1);
    }
  }
}

static void announce(struct kiln_team* team) {
  atomic_fetch_add(&team->generation, 1);
  if (atomic_load(&team->sleepers) > 0) {
    kiln_os_wake_all(&team->generation);
  }
}

int64_t kiln_team_bytes(int threads) {
  return sizeof(struct kiln_team) + (threads * sizeof(struct member));
}

void kiln_team_start(struct kiln_team* team, int threads, char* scratch, int64_t scratch_bytes) {
  *team = (struct kiln_team){.size = threads, .process = kiln_os_process()};
  for (int i = 0; i < threads; ++i) {
    struct member* member = &team->members[i];
    *member = (struct member){.team = team};
    member->scratch = scratch + (i * scratch_bytes);
    member->is_started = i > 0 && kiln_os_start_thread(&member->thread, serve, member);
  }
}

void kiln_team_stop(struct kiln_team* team) {
  // The child of a fork has none of the threads.
  if (team->process == kiln_os_process()) {
    atomic_store(&team->is_stopping, 1);
    announce(team);
    for (int i = 0; i < team->size; ++i) {
      if (team->members[i].is_started) {
        kiln_os_join_thread(team->members[i].thread);
      }
    }
  }
}

int32_t kiln_team_run(struct kiln_team* team, kiln_work work, const void* arguments,
                      int64_t tasks) {
  const int64_t pieces = (int64_t)team->size * PIECES_PER_THREAD;
  team->work = work;
  team->arguments = arguments;
  team->piece = (tasks + pieces - 1) / pieces;
  atomic_store_explicit(&team->status, 0, memory_order_relaxed);
  for (int i = 0; i < team->size; ++i) {
    atomic_store_explicit(&team->members[i].next, tasks * i / team->size, memory_order_relaxed);
    team->members[i].end = tasks * (i + 1) / team->size;
  }
  announce(team);
  do_tasks(team->members);
  atomic_fetch_add(&team->generation, 1);
  for (unsigned spins = 1; atomic_load(&team->joined) > 0; ++spins) {
    kiln_pause();
    if (spins % (16 * SPINS_PER_LOOK) == 0) {
      if (team->process != kiln_os_process()) {
        atomic_store(&team->joined, 0);
      }
      kiln_os_yield();
    }
  }
  return atomic_load(&team->status);
}
