/* A stretch of the live topics, for `replay` and `record`. It joins no group, and commits nothing.
 */
#pragma once

#include "freshet/cdc/recording.h"
#include "freshet/kafka/blocking_reader.h"

typedef enum BoundKind { BOUND_BEGINNING, BOUND_END, BOUND_TIME, BOUND_OFFSETS } BoundKind;

typedef struct Place {
    const char *topic;
    size_t partition;
    int64_t offset;
} Place;

typedef struct Bound {
    BoundKind kind;
    int64_t time_ms;
    Place *places;
    size_t place_count;
} Bound;

/* "beginning", "end", a timestamp, or topic:partition:offset with commas between. */
bool bound_parse(Arena *arena, const char *text, const Zone *zone, Bound *out, Error *err);

/* Fails on a place whose topic is none of the sources'. */
bool bound_check(const Bound *bound, const SourceDef *sources, size_t count, Error *err);

typedef struct Range {
    const SourceDef *source;
    Coverage coverage;
} Range;

/* A partition that a list leaves out goes from its beginning, or to its end. */
bool range_find(const Config *config, BlockingReader *reader, const Bound *from, const Bound *to,
                Range *range, Error *err);
void range_free(Range *range);
