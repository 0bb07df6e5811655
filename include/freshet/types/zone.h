/* Time zones. A Zone never changes, so threads share it; NULL is UTC. Times are finite. */
#pragma once

#include "freshet/types/value.h"

/* Takes what PostgreSQL's `timezone` setting does. The zone lives as long as `arena`. */
bool zone_load(Arena *arena, const char *name, const Zone **out, Error *err);

/* Takes what AT TIME ZONE does: an abbreviation such as PST first, then a name or a POSIX rule. */
bool zone_lookup(Arena *arena, const char *name, const Zone **out, Error *err);

const char *zone_name(const Zone *zone);

/* Seconds east of UTC at that instant. */
int32_t zone_offset_at(const Zone *zone, int64_t utc_us);

/* What the time is called at that instant: "CEST", "-03". */
Bytes zone_abbreviation_at(const Zone *zone, int64_t utc_us);

/* Seconds east of UTC for that wall-clock reading; gaps and overlaps resolve as in PostgreSQL. */
int32_t zone_offset_of_local(const Zone *zone, int64_t local_us);
