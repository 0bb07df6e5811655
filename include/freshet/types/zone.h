/*
 * Loads time zones and finds their offsets from UTC. A Zone never changes, so threads can share it.
 * A NULL Zone is UTC. The times passed in must be finite.
 */
#pragma once

#include "freshet/types/value.h"

/*
 * Accepts the names that PostgreSQL's `timezone` setting does. The zone lives as long as `arena`.
 */
bool zone_load(Arena *arena, const char *name, const Zone **out, Error *err);

/*
 * Accepts the names that AT TIME ZONE does. It tries an abbreviation such as PST first, and then a
 * tzdata name or a POSIX rule.
 */
bool zone_lookup(Arena *arena, const char *name, const Zone **out, Error *err);

const char *zone_name(const Zone *zone);

/* Returns the zone's offset at an instant, in seconds east of UTC. */
int32_t zone_offset_at(const Zone *zone, int64_t utc_us);

/* Returns the zone's abbreviation at an instant, such as "CEST" or "-03". */
Bytes zone_abbreviation_at(const Zone *zone, int64_t utc_us);

/*
 * Returns the offset for a local time, in seconds east of UTC. A local time that is skipped or
 * repeated when the clocks change is resolved as in PostgreSQL.
 */
int32_t zone_offset_of_local(const Zone *zone, int64_t local_us);
