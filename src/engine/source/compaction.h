/*
 * Deals with events that Kafka's log cleaner may have removed before a source read them. A gap in
 * the offsets is the sign of that.
 *
 * The cleaner removes a key's event in favour of a later one. So after a gap the mirror is in a
 * state that the table never had, until the topic has been read to its end.
 *
 * The cleaner also removes a delete altogether, after delete.retention.ms. So if the topic was last
 * read to its end longer ago than that, the mirror may have rows that are gone upstream. The source
 * then reads the keys of the whole topic again, and keeps only the rows that have one of those.
 *
 * If the Kafka key is not the primary key, the cleaner can remove the only event of a row. Nothing
 * in the topic makes up for that, so the mirror is put in doubt.
 *
 * Not every gap is the cleaner's: the markers of Kafka's transactions take one offset each. A gap
 * at the very end of a partition can only be a marker, and so shows that the topic has them.
 */
#pragma once

#include "engine/read/topic_read.h"
#include "freshet/dataflow/source_node.h"
#include "position.h"
#include "source_topic.h"

/* The stages of reading a topic's keys again. */
typedef enum KeyCheck {
    KEY_CHECK_NONE,      /* no check is needed */
    KEY_CHECK_NEEDED,    /* the check begins once the source has reached the topic's end */
    KEY_CHECK_READING,   /* from the topic's beginning to the source's position */
    KEY_CHECK_FINISHING, /* on to the topic's end, since compaction may have moved a key there */
    KEY_CHECK_REMOVING,  /* the mirror is being searched for rows whose keys were not found */
} KeyCheck;

/* The other parts of the same source. */
typedef struct CompactionContext {
    const SourceNode *node;
    const ReadPosition *position;
    const SourceTopic *topic;
    TopicRead *read;
} CompactionContext;

typedef struct Compaction {
    CompactionContext source;

    /* A checkpoint holds these. After a restart, a check that was under way starts again. */
    int64_t current_ms; /* the topic was read to its end as of this wall-clock time; or 0 */
    bool has_markers;
    bool was_current; /* the topic has been read to its end at least once */
    KeyCheck check;

    int64_t gap_ms;   /* by the steady clock, when the last gap was met; 0 once it has no effect */
    int64_t noted_ms; /* the steady clock's time that `current_ms` was computed from */
    Offsets next;     /* of the events being applied; or, while KEY_CHECK_READING, of that read */
    Map *keys;        /* those that the check has found */
    bool lacks_keys;  /* the check cannot find every key, as when it could not decode an event */
    bool was_cleaned; /* the cleaner has removed events, and no doubt has been raised for that */

    /* For KEY_CHECK_REMOVING: see mirror_keep_keys. */
    bool has_all_keys;
    bool has_removed;
    uint64_t unlisted_count;
} Compaction;

/* The position must be open. `record` is advanced past what compaction_save wrote. */
void compaction_open(Compaction *compaction, CompactionContext source, Bytes *record);
void compaction_save(const Compaction *compaction, Buf *record);
void compaction_close(Compaction *compaction);

/* Call it whenever Kafka has said that the topic is present. */
void compaction_note_topic(Compaction *compaction);

/* The source has skipped lost events on purpose, so the gap that follows is not from compaction. */
void compaction_note_seek(Compaction *compaction);

/* Call it before events are applied. It sets their `follows_gap`. */
void compaction_note_events(Compaction *compaction, Event *events, size_t count);

/* Call it before the position moves on to the end of a batch. */
void compaction_note_batch_end(Compaction *compaction, const Offsets *reached);

/* While KEY_CHECK_READING, batches go here instead of to the mirror. Fails with the batch's error.
 */
bool compaction_take_keys(Compaction *compaction, Batch *batch, Error *err);

/* Call it every turn. Returns true if a check has removed rows that must be saved. */
bool compaction_poll(Compaction *compaction, bool is_bootstrapped);

/* Whether the source's tables must not publish yet. */
static inline bool compaction_holds(const Compaction *compaction)
{
    return compaction->gap_ms || compaction->check != KEY_CHECK_NONE;
}

/* If the keys are being checked, says so in `reason` and returns true. */
bool compaction_explain(const Compaction *compaction, Error *reason);
