/* pg_cron's schedules: five fields, a macro such as @hourly, or "N seconds". */
#pragma once

#include "freshet/catalog/definition.h"

/* Refuses a schedule that can never fire. An error has a `position`. */
const Schedule *schedule_parse(Arena *arena, const char *text, Error *err);

/* The first firing after `after_ms`. Both are wall-clock times since 1970. */
int64_t schedule_next_ms(const Schedule *schedule, const Zone *zone, int64_t after_ms);

/* The same, but "N seconds" keeps in step with an earlier start instead of counting from now. */
int64_t schedule_next_in_step_ms(const Schedule *schedule, const Zone *zone, int64_t started_ms,
                                 int64_t after_ms);
