/*
 * Parses and evaluates pg_cron's schedules: five fields, a macro such as @hourly, or "N seconds".
 */
#pragma once

#include "freshet/catalog/definition.h"

/* Refuses a schedule that can never fire. An error has a `position`. */
const Schedule *schedule_parse(Arena *arena, const char *text, Error *err);

/* Returns the first scheduled time after `after_ms`. Both are wall-clock times since 1970. */
int64_t schedule_next_ms(const Schedule *schedule, const Zone *zone, int64_t after_ms);

/*
 * The same, except that "N seconds" counts whole intervals from `started_ms`, so it does not drift.
 */
int64_t schedule_next_aligned_ms(const Schedule *schedule, const Zone *zone, int64_t started_ms,
                                 int64_t after_ms);
