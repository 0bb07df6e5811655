/*
 * Finds the rows in which a mirror differs from its upstream tables, without fetching the others.
 *
 * The rows are divided into ranges of the primary key if Freshet knows its order upstream, and
 * otherwise into ranges of the row's hash. The database adds up the hashes of each range's rows,
 * and the caller subtracts the mirror's rows. A range with a remainder differs. The statements do
 * not share a snapshot, so live writes make ranges differ too: only comparison_fetch_rows gives
 * rows as of one moment.
 *
 * Order of calls: comparison_hash_next until it is done, comparison_subtract for every row of the
 * mirror, and comparison_fetch_next until it is done. comparison_fetch_rows works at any time.
 * A call that failed has changed nothing, and can be repeated.
 *
 * Rows come as the insert events that a connector would send, with `row` and `key` set.
 * PostgreSQL's generated columns are NULL in them, as they are in the mirror. If the source has a
 * primary key, the other columns outside it have their true values, even where events lack or round
 * them.
 */
#pragma once

#include "freshet/cdc/event.h"
#include "freshet/types/delta.h"
#include "freshet/upstream/databases.h"

typedef struct Comparison Comparison;

typedef struct FetchedRows {
    Event *events; /* a keyless row comes once for each copy */
    size_t count;
} FetchedRows;

/* What one call did. */
typedef struct ComparisonStep {
    size_t rows_read; /* by the database, for limiting the rate */
    bool is_done;
} ComparisonStep;

/* `databases` and `source` must outlive the result. */
Comparison *comparison_open(Databases *databases, const SourceDef *source, Error *err);
void comparison_close(Comparison *comparison);

/*
 * Fails if the topic may hold rows of a table that is not compared, because it belongs to another
 * database or is hidden from the user. Check each topic that a source's pattern has matched.
 */
bool comparison_check_topic(Comparison *comparison, const char *topic, Error *err);

/* Has the database hash its next rows, about 10,000 at most. */
bool comparison_hash_next(Comparison *comparison, ComparisonStep *step, Error *err);

void comparison_subtract(Comparison *comparison, const Delta *mirror_rows);

size_t comparison_range_count(const Comparison *comparison);
size_t comparison_differing_count(const Comparison *comparison);

/*
 * Whether a keyless source's table has values in that column which the connector does not send as
 * they are. Intervals count only if the mirror does not show that they are sent whole, or if they
 * `were_altered` before, since the mirror may still have those.
 */
bool comparison_has_altered_values(const Comparison *comparison, size_t column, bool were_altered);

/* Whether that row of the delta lies in a range that differs. */
bool comparison_range_differs(Comparison *comparison, const Delta *mirror_rows, size_t row);

/* Fetches the next rows of the ranges that differ into `arena`, a few megabytes at most. */
bool comparison_fetch_next(Comparison *comparison, Arena *arena, FetchedRows *rows,
                           ComparisonStep *step, Error *err);

/*
 * Fetches, from one snapshot, the upstream rows that have the primary key of one of `wanted`.
 * Without a primary key, it fetches every copy of those rows. Weights are ignored. `wanted` has up
 * to 10,000 rows, and no key twice.
 */
bool comparison_fetch_rows(Comparison *comparison, const Delta *wanted, Arena *arena,
                           FetchedRows *rows, Error *err);
