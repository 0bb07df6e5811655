/*
 * Defines what a keyless mirror stores under a row. Parts in brackets are optional:
 *
 *   the default table's count, [marks, [table, snapshot, kind, count]...]
 *
 * Format 1 has only the first count, and so has nearly every row. A part that names a snapshot says
 * how the row relates to that snapshot. Once the snapshot is settled, the part is read as a plain
 * count.
 */
#pragma once

#include "mirror_internal.h"

typedef enum CountKind {
    /* inserts less deletes after the snapshot; with snapshot 0, before all open ones */
    COUNT_CHANGES,
    COUNT_SNAPSHOT_ROWS, /* copies that the snapshot has */
    COUNT_NEAR_CHANGES   /* changes so close to the snapshot that it may include them */
} CountKind;

typedef struct CountPart {
    uint32_t table;
    uint32_t snapshot;
    CountKind kind;
    int64_t count;
} CountPart;

/* The decoded counts of one row. `parts` is valid until the mirror decodes the next row. */
typedef struct RowCounts {
    const MapKey *key;
    CountPart *parts;
    size_t count;
    Bytes marks; /* see suspect_values.h */

    /* These describe the row as it is stored, before any change to the fields above. */
    Bytes stored_marks;
    int64_t visible;
    bool is_unmatched;
} RowCounts;

/* keyless_counts.c */
RowCounts counts_decode(Mirror *mirror, const MapKey *key, Bytes value);
RowCounts counts_find(Mirror *mirror, const MapKey *key);
void counts_add(Mirror *mirror, RowCounts *counts, CountPart part);

/* The table's copies of the row, without those of snapshots that have yet to be compared. */
int64_t counts_of_table(const Mirror *mirror, const RowCounts *counts, uint32_t table);

/* Removes all the parts of a table. */
void counts_clear(RowCounts *counts, uint32_t table);

/* Stores the counts, and emits the change in the number of copies. */
void counts_store(Mirror *mirror, const RowCounts *counts);

/* How many of a table's copies of the row the last snapshot lacks. */
int64_t omitted_get(Mirror *mirror, Bytes row, uint32_t table);
void omitted_set(Mirror *mirror, Bytes row, uint32_t table, int64_t count);

/* snapshot/compare_keyless.c. Counts a row of any kind of snapshot. */
void keyless_add_snapshot_row(Mirror *mirror, const IncomingEvent *incoming);

/*
 * Returns the part that a streamed change of `count` copies of the row is added to. The part's
 * count leaves out what the preceding snapshot already includes.
 */
CountPart keyless_place_change(Mirror *mirror, const IncomingEvent *incoming, Bytes row,
                               int64_t count);

EntryVisitor keyless_settle;
void keyless_drop_omitted(Mirror *mirror, MapEntry omission);

/*
 * keyless_old_row.c. Finds the stored row that an update or a delete refers to. If there is none,
 * returns the event's `before`.
 */
Bytes keyless_find_old_row(Mirror *mirror, const IncomingEvent *incoming);

/* Returns an update's new row, with the values that it leaves out taken from `old`. */
Bytes keyless_complete_row(Mirror *mirror, const Event *event, Bytes old);

/* Updates the index `similar_rows` when a row appears (`sign` is 1) or disappears (-1). */
void keyless_index_row(Mirror *mirror, Bytes row, int sign);
void keyless_open_index(Mirror *mirror);
void keyless_drop_index(Mirror *mirror);

/*
 * keyless_nulls.c. A row's *variants* are the rows that a converter sends as that row, because they
 * have NULL where it has a column's default.
 */
enum { MAX_VARIANT_COLUMNS = 10, MAX_VARIANTS = 1 << MAX_VARIANT_COLUMNS };

typedef struct RowVariants {
    Bytes *rows;  /* the first is the row itself */
    size_t count; /* 0 if there would be more than MAX_VARIANTS */
} RowVariants;

RowVariants keyless_variants(const Mirror *mirror, Bytes row, const bool *columns, Arena *arena);

/* Keeps a reconciliation from repairing a variant of the event's new row. */
void keyless_note_variants(Mirror *mirror, const Event *event);

/*
 * For an update or delete. Returns true, and sets `*old`, if just one variant of its `before` is
 * stored. If several are, it makes them all copies of `before`, with their defaults in doubt.
 */
bool keyless_find_variant(Mirror *mirror, const Event *event, Bytes *old);
