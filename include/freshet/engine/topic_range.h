/*
 * Turns the start and end that a user gives to `replay` or `record` into offsets of a source's
 * topics. It joins no consumer group, and commits no offsets.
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
typedef struct RangeBound {
    RangeBoundKind kind;
    int64_t time_ms;          /* for BOUND_TIME */
    PartitionOffset *offsets; /* for BOUND_OFFSETS */
    size_t offset_count;
} RangeBound;

/* Parses "beginning", "end", a timestamp, or a comma-separated list of topic:partition:offset. */
bool range_bound_parse(Arena *arena, const char *text, const Zone *zone, RangeBound *out,
                       Error *err);

/* Fails if the bound lists an offset in a topic that none of the sources reads. */
bool range_bound_check(const RangeBound *bound, const SourceDef *sources, size_t count, Error *err);

/* The part of one source's topic that lies between two bounds. */
typedef struct TopicRange {
    const SourceDef *source;
    Coverage coverage;
} TopicRange;

/*
 * Fills in `range->coverage` by asking Kafka. Set `range->source` first. A partition that a list of
 * offsets leaves out is read from its beginning (for `from`) or to its end (for `to`).
 */
bool topic_range_find(const Config *config, BlockingReader *reader, const RangeBound *from,
                      const RangeBound *to, TopicRange *range, Error *err);
void topic_range_free(TopicRange *range);
