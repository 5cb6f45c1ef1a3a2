// The threads of one session. Between jobs they spin briefly and then sleep.

#ifndef KILN_RUNTIME_TEAM_H
#define KILN_RUNTIME_TEAM_H

#include <stdint.h>

// Does the tasks from `first` up to `end`, and gives a status.
typedef int32_t (*kiln_work)(const void* arguments, int64_t first, int64_t end, void* scratch);

struct kiln_team;

// The memory that a team needs, which must be aligned to 64. `threads` counts the caller.
int64_t kiln_team_bytes(int threads);

// Thread i uses the `scratch_bytes` at `scratch + i * scratch_bytes`. Where a thread cannot be
// started, the others do its share.
void kiln_team_start(struct kiln_team* team, int threads, char* scratch, int64_t scratch_bytes);
void kiln_team_stop(struct kiln_team* team);

// Does every task once, and gives zero or the status of a part that failed.
int32_t kiln_team_run(struct kiln_team* team, kiln_work work, const void* arguments, int64_t tasks);

#endif
