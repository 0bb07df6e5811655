/*
 * Corrects a mirror with rows that were fetched from the upstream database. The corrections reach
 * the tables as ordinary deltas.
 *
 * Events go on arriving while rows are fetched, and a fetched row may be older than an event that
 * has been applied since. So each fetch is done in two calls, one before it and one after, and an
 * answer is used only if no event has changed its row in between.
 *
 * Rows are identified by their primary key. Without one, they are identified by all their values,
 * and it is the number of copies that is corrected. Fetched rows are given as insert events.
 */
#pragma once

#include "freshet/cdc/mask_signs.h"
#include "freshet/cdc/mirror.h"

typedef struct RowRepairs {
    uint64_t inserted, updated, deleted;
} RowRepairs;

static inline uint64_t row_repairs_total(RowRepairs repairs)
{
    return repairs.inserted + repairs.updated + repairs.deleted;
}

/* What the upstream database has for the rows that it was asked about. */
typedef struct UpstreamAnswer {
    Delta asked;
    const Event *rows;
    size_t row_count;
} UpstreamAnswer;

/*
 * The rows in which a mirror may differ from its table, called *candidates*. Order of calls:
 *
 *   1. difference_add_upstream for all fetched rows of the key ranges that differ, and then
 *      difference_add_mirrored for all the mirror's rows in those ranges.
 *   2. difference_ask and difference_answer, slice by slice. They drop the candidates that agree.
 *   3. Once all events from before those answers have been applied: difference_inspect, and then
 *      difference_repair.
 *
 * That leaves the candidates that an event has changed meanwhile, for which 2 and 3 can be
 * repeated. A mirror has one difference at a time, which is kept in the store and ends with the
 * mirror.
 */
void difference_begin(Mirror *mirror, const char *prefix);
void difference_end(Mirror *mirror);
uint64_t difference_count(const Mirror *mirror);

void difference_add_upstream(Mirror *mirror, const Event *rows, size_t count);
void difference_add_mirrored(Mirror *mirror, const Delta *rows);

/*
 * A keyless row that should be gone looks right while an equal row's insert is on its way, as when
 * a table is truncated and loaded again. While this is on, a row that gains a further copy becomes
 * a candidate.
 */
void difference_list_new_copies(Mirror *mirror, bool is_on);

/* Returns about `limit` candidates after the cursor. Only their identifying values are set. */
Delta difference_ask(Mirror *mirror, MapCursor *cursor, size_t limit, Arena *arena);

/* Fails if two of the rows have the same primary key. */
bool difference_answer(Mirror *mirror, const UpstreamAnswer *answer, Error *err);

/* Adds to `signs` what difference_repair would do to about `limit` candidates after the cursor. */
void difference_inspect(Mirror *mirror, MapCursor *cursor, size_t limit, MaskSigns *signs);

/* Repairs about `limit` candidates after the cursor, and adds them to `repairs`. */
void difference_repair(Mirror *mirror, MapCursor *cursor, size_t limit, RowRepairs *repairs);

/*
 * For a keyed mirror's candidates that events keep changing. Those events have replaced every value
 * except the large ones that they left out, so this puts such values in doubt.
 */
void difference_doubt_kept_values(Mirror *mirror);

/*
 * From now on, the mirror lists its rows that have a value in doubt, in the store under `prefix`.
 * An event that leaves out a value which no earlier row holds then joins that list, and does not
 * fail.
 */
void lookups_enable(Mirror *mirror, const char *prefix);

/*
 * Values that the connector may have changed only slightly, such as a timetz, are listed too. But
 * they are in doubt only while lookups `are_answered`.
 */
void lookups_set_answered(Mirror *mirror, bool are_answered);

/* Whether any value is missing, or in a doubt that a lookup can settle. */
bool lookups_are_needed(const Mirror *mirror);

/* Whether one of `columns`, or any column if that is NULL, has a doubt that no lookup can end. */
bool lookups_cannot_settle(const Mirror *mirror, const bool *columns);

/* Whether lookups_take has work. Rows stay on the list even if events have ended their doubts. */
bool lookups_are_listed(const Mirror *mirror);

/*
 * Takes rows off the list, and returns about `limit` to ask for: those that are still in doubt, and
 * for a keyless one that was not found, the rows with NULL in place of its defaults.
 */
Delta lookups_take(Mirror *mirror, size_t limit, Arena *arena);

/* Puts rows back on the list, when the database could not be asked. */
void lookups_put_back(Mirror *mirror, const Delta *asked);

typedef struct LookupOutcome {
    size_t changed; /* rows that were corrected; the others were right, or are unsettled */
    /* rows that have changed upstream since their event, and are back on the list */
    size_t unsettled;
} LookupOutcome;

/*
 * Settles the doubts with the database's values. If a keyed row has changed upstream so that it no
 * longer shows what its value was, it is left to the event that will follow. With `may_run_ahead`
 * it is instead replaced by the row as it is now, unless one of its values looks masked.
 */
bool lookups_answer(Mirror *mirror, const UpstreamAnswer *answer, bool may_run_ahead,
                    LookupOutcome *outcome, Error *err);

/*
 * A keyless mirror cannot take the true value in place of one that the connector has *altered*,
 * such as a timetz that was moved to UTC. So each reconciliation checks whether the upstream table
 * has such values, and their columns are in doubt while it does.
 *
 * A check is needed once an event has brought a value that may be altered, or may have removed the
 * last one. `columns` may be NULL, for all. These need lookups_enable.
 */
bool altered_values_need_check(const Mirror *mirror, const bool *columns);
bool altered_values_are_known(const Mirror *mirror, size_t column);
void altered_values_begin_check(Mirror *mirror);
void altered_values_end_check(Mirror *mirror, size_t column, bool has_any);

/* Ends the doubts about rows, but not those about values, for an owner that will reconcile them. */
void mirror_end_row_doubts(Mirror *mirror);

/* The tables that the events have named, numbered from 0 up to mirror_table_count. */
const UpstreamTable *mirror_table(const Mirror *mirror, size_t index);
