/*
 * Reads what a single event says about a snapshot: whether the event is a snapshot row, whether it
 * is the first or the last, and what started the snapshot. The functions are inline because the
 * decoder calls them for every event. detect.c finds whole snapshots from these marks.
 */
#pragma once

#include "cdc/decode/parsed_record.h"
#include "freshet/cdc/event.h"

/* `mark` is the event's source.snapshot. `is_read` says that its operation is "r". */
static inline SnapshotMark snapshot_mark_read(Scalar mark, bool is_read)
{
    static const struct {
        const char *word;
        SnapshotMark snapshot;
    } marks[] = {
        { "true", SNAPSHOT_ROW },
        { "incremental", SNAPSHOT_INCREMENTAL },
        { "first", SNAPSHOT_FIRST },
        { "first_in_data_collection", SNAPSHOT_FIRST_IN_COLLECTION },
        { "last_in_data_collection", SNAPSHOT_LAST_IN_COLLECTION },
        { "last", SNAPSHOT_LAST },
    };
    if (mark.kind == SCALAR_TEXT && !bytes_equal(mark.text, bytes_of("false", 5)))
        for (size_t i = 0; i < COUNT_OF(marks); i++)
            if (bytes_equal(mark.text, bytes_str(marks[i].word)))
                return marks[i].snapshot;
    bool is_row = is_read || (mark.kind == SCALAR_BOOL && mark.integer);
    return is_row ? SNAPSHOT_ROW : SNAPSHOT_NONE;
}

/*
 * Reads source.sequence, such as ["5000","4900"], whose quotes may still be escaped. Its first
 * element is the last streamed commit, which is null if the connector has only just started.
 */
static inline SnapshotCause snapshot_cause_read(Scalar sequence)
{
    if (sequence.kind != SCALAR_TEXT)
        return CAUSE_UNKNOWN;
    return bytes_starts_with(sequence.text, bytes_str("[null")) ? CAUSE_START : CAUSE_SIGNAL;
}
