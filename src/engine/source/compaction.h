/*
 * What Kafka's log cleaner may have removed before a feed read it. A gap in the offsets shows that.
 *
 * It removes a key's event in favour of a later one. So after a gap the mirror is a state that the
 * table never had, until the topic has been read to its end.
 *
 * It removes a delete altogether after delete.retention.ms. So if the topic was last read to its
 * end longer ago than that, the mirror may have rows that are gone. The feed then reads the keys of
 * the whole topic again, and keeps only the rows that have one of those.
 *
 * The markers of Kafka's transactions take offsets too, one each. A gap at the very end of a
 * partition can be nothing else, and so shows that the topic has them.
 */
#pragma once

#include "engine/read/reader.h"
#include "freshet/kafka/survey.h"
#include "freshet/state/map.h"

typedef struct Source Source;

typedef enum KeyCheck {
    KEYS_TRUSTED,
    KEYS_DOUBTED,   /* the check begins once the feed has reached the topic's end */
    KEYS_READING,   /* from the topic's beginning to where the feed stands */
    KEYS_FOLLOWING, /* the feed reads on to the end, since a key may have moved there meanwhile */
} KeyCheck;

typedef struct Compaction {
    /* These are checkpointed; a check that was under way starts again. */
    int64_t current_ms; /* by the wall clock: all that the topic held then has been read; or 0 */
    bool has_markers;
    bool was_current; /* ever, so a gap can lie between two events of one key */
    KeyCheck check;

    Cleanup cleanup;
    Offsets low;
    int64_t gap_ms;   /* by the steady clock, when the last gap was met; 0 once that has passed */
    int64_t noted_ms; /* the survey that `current_ms` is from */
    Offsets next;     /* of the events being applied; or of the check's own read */
    Map *keys;
    bool lacks_keys; /* of events that could not be read */
} Compaction;

/* After the feed has its offsets and times. */
void compaction_open(Source *source, Bytes *record);
void compaction_save(const Compaction *compaction, Buf *record);
void compaction_close(Compaction *compaction);

void compaction_take_survey(Source *source, const Survey *survey);

/* Before events are applied; and before the feed's offsets move on to `reached` without any. */
void compaction_note_events(Source *source, Event *events, size_t count);
void compaction_note_arrival(Source *source, const Offsets *reached);

/* Call it every turn. */
void compaction_steer(Source *source);

/* While KEYS_READING, the feed's batches are for this. */
void compaction_take_batch(Source *source, Batch *batch);

static inline bool compaction_holds(const Compaction *compaction)
{
    return compaction->gap_ms || compaction->check != KEYS_TRUSTED;
}

/* Says that the keys are being checked, if they are. */
bool compaction_explain(const Source *source, Error *reason);
