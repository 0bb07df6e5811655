/*
 * What a keyless mirror stores under a row:
 *
 *   the usual table's count, [marks, [table, snapshot, kind, count]...]
 *
 * Format 1 has the first count alone, and so has nearly every row. Parts that name a snapshot say
 * how the row stands to it until it is settled, and from then on are read as plain counts.
 */
#pragma once

#include "mirror_internal.h"

typedef enum CountKind {
    COUNT_CHANGES, /* inserts less deletes: after the snapshot, or with none before all open ones */
    COUNT_SNAPSHOT_ROWS, /* of the snapshot */
    COUNT_NEAR_CHANGES   /* changes so near to the snapshot that it may have them too */
} CountKind;

typedef struct CountPart {
    uint32_t table;
    uint32_t snapshot;
    CountKind kind;
    int64_t count;
} CountPart;

/* It lives in the mirror, until the next is read. */
typedef struct RowCounts {
    const MapKey *key;
    CountPart *parts;
    size_t count;
    Bytes marks; /* see mirror_suspects.h */

    /* As it is stored. */
    Bytes stored_marks;
    int64_t visible;
    bool is_unmatched;
} RowCounts;

/* mirror_counts.c */
RowCounts counts_decode(Mirror *mirror, const MapKey *key, Bytes value);
RowCounts counts_find(Mirror *mirror, const MapKey *key);
void counts_add(Mirror *mirror, RowCounts *counts, CountPart part);

/* Without the rows of a snapshot that have yet to be compared. */
int64_t counts_of_table(const Mirror *mirror, const RowCounts *counts, uint32_t table);

/* Removes all the parts of a table. */
void counts_clear(RowCounts *counts, uint32_t table);

/* Stores it, and emits the difference. */
void counts_store(Mirror *mirror, const RowCounts *counts);

/* How many of a table's copies of the row the last snapshot lacks. */
int64_t omitted_get(Mirror *mirror, Bytes row, uint32_t table);
void omitted_set(Mirror *mirror, Bytes row, uint32_t table, int64_t count);

/* mirror_keyless_snapshots.c. For a row of any snapshot. */
void keyless_add_snapshot_row(Mirror *mirror, const IncomingEvent *incoming);

/*
 * Where a streamed change of `count` copies of the row belongs. Its count is what is left of that
 * once the snapshot before it has been taken into account.
 */
CountPart keyless_place_change(Mirror *mirror, const IncomingEvent *incoming, Bytes row,
                               int64_t count);

EntryVisitor keyless_settle;
void keyless_drop_omitted(Mirror *mirror, MapEntry omission);

/* mirror_old_row.c. The stored row that an update or a delete is of, or else its `before`. */
Bytes keyless_find_old_row(Mirror *mirror, const IncomingEvent *incoming);

/* An update's new row, with the values that it leaves out taken from that one. */
Bytes keyless_complete_row(Mirror *mirror, const Event *event, Bytes old);

/* Keeps `similar_rows` up to date, if there is one, as a row comes or goes. */
void keyless_index_row(Mirror *mirror, Bytes row, int sign);
void keyless_open_index(Mirror *mirror);
