/* Runs a list of independent tasks on all the cores that the process may use. */
#pragma once

#include <stddef.h>

typedef struct Team Team;
typedef void TeamTask(void *context, size_t index);

/* It has at most `most` members, of which the caller of team_run is one. */
Team *team_new(size_t most);
void team_free(Team *team);

/* Calls `task` once for each index below `count`, and returns when all have ended. */
void team_run(Team *team, size_t count, TeamTask *task, void *context);
