/*
 * Turns the start and end that a user gives to `replay` or `record` into offsets of a source's
 * topic. It joins no consumer group, and commits no offsets.
 */
#pragma once

#include "freshet/cdc/recording.h"
#include "freshet/kafka/blocking_reader.h"

typedef enum RangeBoundKind {
    BOUND_BEGINNING,
    BOUND_END,
    BOUND_TIME,
    BOUND_OFFSETS
} RangeBoundKind;

typedef struct PartitionOffset {
    const char *topic;
    size_t partition;
    int64_t offset;
} PartitionOffset;

/* One end of a range, as the user gave it. */
typedef struct Bound {
    RangeBoundKind kind;
    int64_t time_ms;          /* for BOUND_TIME */
    PartitionOffset *offsets; /* for BOUND_OFFSETS */
    size_t offset_count;
} Bound;

/* Parses "beginning", "end", a timestamp, or a comma-separated list of topic:partition:offset. */
bool bound_parse(Arena *arena, const char *text, const Zone *zone, Bound *out, Error *err);

/* Fails if the bound lists an offset in a topic that none of the sources reads. */
bool bound_check(const Bound *bound, const SourceDef *sources, size_t count, Error *err);

/* The part of one source's topic that lies between two bounds. */
typedef struct Range {
    const SourceDef *source;
    Coverage coverage;
} Range;

/*
 * Fills in `range->coverage` by asking Kafka. Set `range->source` first. A partition that a list of
 * offsets leaves out is read from its beginning (for `from`) or to its end (for `to`).
 */
bool range_find(const Config *config, BlockingReader *reader, const Bound *from, const Bound *to,
                Range *range, Error *err);
void range_free(Range *range);
