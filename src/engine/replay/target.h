/* What a replay needs PostgreSQL for: live ids, tables in full mode, and --into. */
#pragma once

#include "steps.h"

/* Before the first event: copies the live id mappings, if the tables are to be kept. */
bool replay_copy_live_ids(const Steps *steps, Error *err);

/*
 * After the last step: has PostgreSQL compute the tables in full mode, and writes the tables that
 * are to be kept. `arena` must outlive the tables' rows.
 */
bool replay_use_target(Steps *steps, Arena *arena, Error *err);
