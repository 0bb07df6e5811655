/*
 * A source's lag: the time since its mirror was last known to hold all that Kafka had. It is zero
 * only while Kafka keeps confirming that nothing is unread.
 *
 * All times are by the steady clock. The target's catalog keeps the lag across restarts.
 */
#pragma once

#include "position.h"
#include "source_topic.h"

typedef struct SourceLag {
    bool is_started;
    bool is_current;    /* there is no lag */
    int64_t current_ms; /* the mirror has all that Kafka had at this time */
    bool is_new;        /* it has never been current, so `current_ms` is only when it began */

    bool has_answer;   /* Kafka has told this process where the topic ends */
    int64_t asked_ms;  /* when it was last asked, and answered */
    bool is_end_known; /* that was recently, and the source is following its topic */

    /*
     * While there is a backlog: an end of the topic that the mirror has not reached yet, and when
     * Kafka was asked for it.
     */
    bool has_backlog;
    int64_t awaited_ms;
    Offsets awaited_end;
} SourceLag;

/* Call it after each claim, with the lag that the catalog had; -1 if it had none. */
void source_lag_start(SourceLag *lag, int64_t lag_ms);

/* Goes on from the lag of a source that has been closed. */
void source_lag_inherit(SourceLag *lag, const SourceLag *previous);
void source_lag_free(SourceLag *lag);

void source_lag_note_topic(SourceLag *lag, const TopicStatus *topic_status);

/*
 * Call it every turn, after the batches. `is_following`: reading to the topic's end is all that the
 * mirror needs in order to be right.
 */
void source_lag_update(SourceLag *lag, const ReadPosition *position, const SourceTopic *topic,
                       bool is_following, int64_t now_ms);

/* When the lag began; NEVER_MS if there is none. */
int64_t source_lag_start_ms(const SourceLag *lag, const ReadPosition *position);

/* The time from `start_ms` until now; 0 for NEVER_MS. */
int64_t lag_since_ms(int64_t start_ms);
