/* A replay's input: decodes the events of files and of topics, and applies them to the dataflow. */
#pragma once

#include "freshet/cdc/decoder.h"
#include "freshet/engine/topic_range.h"
#include "steps.h"

typedef struct ReplayedSource {
    SourceNode node;
    Decoder *decoder;
    PartitionMap partitions;
    bool has_input;         /* it has been given a file or a range */
    Offsets reached;        /* where its topic goes on after the recordings that it was given */
    int64_t reached_ms;     /* when its topic had been read that far; or 0 */
    size_t partition_count; /* 0 if it is not known */
    uint64_t skipped_count; /* of bad events */

    /* What compaction may have done to its events. */
    bool ends_after_gap; /* they end before the later events for which others were removed */
    bool may_lack_deletes;
} ReplayedSource;

/* `prefix` must outlive the source. `registry` is for Avro. */
void replayed_source_open(ReplayedSource *source, Dataflow *dataflow, const SourceDef *def,
                          const char *prefix, Registry *registry);

/* dataflow_free closes the node, and this closes the rest. */
void replayed_source_close(ReplayedSource *source);

/* These are as replay_file and replay_range. */
bool replayed_source_read_file(ReplayedSource *source, Steps *steps, const char *path, Error *err);
bool replayed_source_read_range(ReplayedSource *source, Steps *steps, BlockingReader *reader,
                                const TopicRange *range, Error *err);
