// Gives each team of TEAM threads a task: one chunk of one matrix. See tile.h.
#ifndef LINALG_TEAM_GLSL
#define LINALG_TEAM_GLSL
#include "ops/linalg/core/scalars.glsl"

const uint TEAMS = THREADS / TEAM;

uint team, member;
index_t batch, chunk;

// A team beyond the last task repeats it, so as to reach every barrier, and must store nothing.
bool has_task;

void find_task() {
  team = local_index() / TEAM;
  member = local_index() % TEAM;
  const index_t task = group_index() * TEAMS + team;
  has_task = task < args.tasks;
  batch = min(task, args.tasks - 1);
  chunk = take_remainder(batch, args.chunks);
}

// Offsets in this task's matrix or vector.
#define STRIDE(b, dim) args.PASTE(b, _strides)[dim]
#define ITEM(b, i) (batch * STRIDE(b, 0) + index_t(i) * STRIDE(b, 1))
#define AT(b, row, column) (ITEM(b, row) + index_t(column) * STRIDE(b, 2))

// Stands between loads and the stores of other threads to the same elements.
void finish_loads() {
  groupMemoryBarrier();
  barrier();
}

#endif
