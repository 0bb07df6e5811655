/* Reads and sets a mirror's rows by what identifies them, for keyed and keyless mirrors alike. */
#pragma once

#include "cdc/mirror/mirror_internal.h"
#include "freshet/cdc/mirror_repair.h"

/* The key under which the mirror stores that row of the delta. */
Bytes stored_key_of(const Mirror *mirror, const Delta *rows, size_t index, Arena *arena);

/* The result is borrowed from the store. Its weight is 0 if there is no such row. */
MirrorRow stored_row_get(Mirror *mirror, Bytes key);

/* Stores the row with no value in doubt, and emits the difference. A weight of 0 removes it. */
void stored_row_set(Mirror *mirror, Bytes key, MirrorRow row);

static inline bool rows_are_equal(MirrorRow a, MirrorRow b)
{
    return a.weight == b.weight && (a.weight == 0 || bytes_equal(a.row, b.row));
}

typedef struct AnsweredRow {
    Bytes key;
    MirrorRow upstream;
} AnsweredRow;

/* Returns one item for each row that was asked about; or NULL, if a primary key came twice. */
AnsweredRow *answered_rows(const Mirror *mirror, const UpstreamAnswer *answer, Arena *arena,
                           Error *err);

/* Returns NULL if that row was not asked about. */
AnsweredRow *answered_row_find(const AnsweredRow *rows, size_t count, Bytes key);
