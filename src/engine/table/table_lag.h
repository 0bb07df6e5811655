/*
 * A table's lag: the time since the table in the target was last known to reflect all that Kafka
 * had. It is zero only while Kafka keeps confirming that nothing is missing.
 *
 * All times are by the steady clock. The target's catalog keeps the lag across restarts. Wherever
 * there is a `sources_ms`, it is when the lag of the table's slowest source began, or NEVER_MS.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct TableLag {
    bool is_started;
    bool is_current;    /* there is no lag */
    int64_t current_ms; /* the target reflects all that Kafka had at this time */
    bool was_held;      /* table_is_held at the last health review; too costly for every turn */
    bool has_changes;   /* the table may have taken changes that are not sealed */

    bool is_unconfirmed; /* a refresh has been sealed, and the target may not have it */
    int64_t sealed_ms;   /* what `current_ms` will be once the target has it */

    int64_t resumed_ms; /* when the table was last paused, or empty on purpose */
    int64_t due_ms;     /* since when its schedule or a reader has wanted a refresh; or NEVER_MS */
} TableLag;

/* Call it after each claim, with the lag that the catalog had. */
void table_lag_start(TableLag *lag, int64_t lag_ms);

/* The table has taken events that were received at that time. */
void table_lag_note_input(TableLag *lag, bool depends_on_time, int64_t received_ms,
                          int64_t sources_ms);

/* A refresh is being sealed. Returns the time up to which it reflects all that Kafka had. */
int64_t table_lag_note_sealed(TableLag *lag, int64_t sources_ms);

/* The table's schedule, or a table that reads it, wants a refresh by now. */
void table_lag_note_due(TableLag *lag, int64_t now_ms);

/* The target has the sealed refresh. */
void table_lag_confirm(TableLag *lag);

/* The target has all that was read, which is all that Kafka had at `proved_ms`. */
void table_lag_note_published(TableLag *lag, int64_t proved_ms, bool is_current);

/* The target lacks something that was read, or cannot be shown to have it. */
void table_lag_note_behind(TableLag *lag, bool is_sealed);

/* The table is paused or empty on purpose, so this time does not count towards being late. */
void table_lag_note_paused(TableLag *lag, int64_t now_ms);

void table_lag_set_held(TableLag *lag, bool is_held);
