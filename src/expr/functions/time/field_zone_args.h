/* Resolves the arguments of time functions that name a field, such as 'hour', or a time zone. */
#pragma once

#include "expr/functions/family.h"

/* The units come first, from the shortest: they are the fields that a time can be truncated to. */
typedef enum TimeField {
    FIELD_UNKNOWN,
    FIELD_MICROSECOND,
    FIELD_MILLISECOND,
    FIELD_SECOND,
    FIELD_MINUTE,
    FIELD_HOUR,
    FIELD_DAY,
    FIELD_WEEK,
    FIELD_MONTH,
    FIELD_QUARTER,
    FIELD_YEAR,
    FIELD_DECADE,
    FIELD_CENTURY,
    FIELD_MILLENNIUM,
    FIELD_ZONE,
    FIELD_ZONE_HOUR,
    FIELD_ZONE_MINUTE,
    /* From here on, only extract knows the names. */
    FIELD_MINUTE_AS_MM,
    FIELD_WEEKDAY,
    FIELD_ISO_WEEKDAY,
    FIELD_DAY_OF_YEAR,
    FIELD_ISO_YEAR,
    FIELD_JULIAN,
    FIELD_EPOCH,
    FIELD_RESERVED /* a word such as "today", which has an error of its own */
} TimeField;

/*
 * Does the work of a `prepare`. With `has_field`, the first argument names a field. `zone_index` is
 * the index of the argument that names a zone, or NO_ZONE_ARG.
 */
const void *time_args_prepare(const Expr *call, Arena *arena, bool has_field, int zone_index);
enum { NO_ZONE_ARG = -1 };

TimeField field_of_call(const FunctionCall *call, Value name);

/*
 * Reports a field that is not supported for `type` if it is `known`, and otherwise one that is not
 * recognized.
 */
bool fail_time_field(FunctionCall *call, Value name, bool known, TypeId type);

/* A zone that is not constant is looked up once for each delta, and kept in the call's memo. */
bool zone_of_call(FunctionCall *call, Value name, const Zone **out);
