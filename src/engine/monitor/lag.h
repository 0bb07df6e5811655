/*
 * Lag: the time since a source's mirror, or a table in the target, was last known to hold all that
 * Kafka had. It is zero only while Kafka keeps confirming that nothing is missing.
 *
 * All times are by the steady clock. The catalog keeps lag across restarts.
 */
#pragma once

#include "freshet/kafka/survey.h"

struct Source;
struct Graph;
struct Table;

typedef struct SourceLag {
    bool is_started;
    bool is_current;
    int64_t current_ms; /* the mirror has all that Kafka had by then */
    bool is_new;        /* it has never been current, so `current_ms` is only when it began */

    bool is_surveyed;  /* Kafka has told this process where the topic ends... */
    int64_t asked_ms;  /* ...when it was last asked, at this time */
    bool is_end_known; /* that was lately, and the source is not stopped */

    /* While there are unread events: one survey's time and end, which the mirror has yet to reach.
     */
    bool has_backlog;
    int64_t awaited_ms;
    Offsets awaited_end;
} SourceLag;

typedef struct TableLag {
    bool is_started;
    bool is_current;
    int64_t current_ms; /* the target has all that Kafka had by then */
    bool was_held;      /* when last asked, which is too costly for every turn */
    bool has_news;      /* it may have taken changes that are not sealed */

    bool is_unconfirmed; /* the floors are those of a refresh that the target may not have */
    int64_t sealed_ms;   /* what `current_ms` will be once it has */

    int64_t resumed_ms; /* when it was last paused or empty on purpose */
    int64_t due_ms;     /* since when its schedule or a reader has wanted a refresh; or NEVER_MS */
} TableLag;

/* After each claim, with the lag that the catalog had; for a source, -1 if it had none. */
void lag_start_source(SourceLag *lag, int64_t lag_ms);
void lag_start_table(TableLag *lag, int64_t lag_ms);

void lag_note_survey(SourceLag *lag, const Survey *survey);
void lag_note_input(struct Table *table, int64_t received_ms);
void lag_note_seal(struct Table *table);
void lag_note_refresh(TableLag *lag);

/* Call it every turn, after the batches. While the target is away, no table is current. */
void lag_update(struct Graph *graph, bool target_is_away, int64_t now_ms);

/* When the lag began; NEVER_MS if there is none. */
int64_t lag_source_behind_ms(const struct Source *source);
int64_t lag_table_behind_ms(const struct Table *table);

/* The same for the table's source that is furthest behind. */
int64_t lag_sources_behind_ms(const struct Table *table);

/* The lag now, given one of those. */
int64_t lag_since_ms(int64_t behind_ms);
