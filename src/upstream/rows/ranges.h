/*
 * The ranges of a comparison, each with the number of its rows and the sum of their hashes. The
 * upstream rows are added and the mirror's subtracted, so a range with a remainder differs.
 */
#pragma once

#include <openssl/evp.h>

#include "freshet/types/delta.h"
#include "scan.h"

/* Without an ordered key, a row's range is its hash modulo this. */
enum { HASH_RANGE_COUNT = 1024 };

typedef struct Range {
    KeyBound last; /* with an ordered key; the last range has none */
    int64_t row_count;
    uint64_t hash_sum;
} Range;

typedef struct Ranges {
    const SourceDef *source;
    const Driver *driver;
    const size_t *key; /* the source's columns by which the ranges are ordered; or NULL */
    size_t key_count;
    Range *items;
    size_t count;
    bool *is_hashed;    /* for each of the source's columns */
    bool *is_flattened; /* likewise: see is_sent_flattened */

    EVP_MD *sha256;
    EVP_MD_CTX *digest;
    Value *row;
    Buf text;
    Arena scratch;
} Ranges;

/* The layout must outlive the ranges. */
void ranges_init(Ranges *ranges, const Layout *layout);
void ranges_free(Ranges *ranges);

/* Returns the SQL for the hash of one of the relation's rows. */
const char *ranges_hash_sql(const Ranges *ranges, const Relation *relation, Arena *arena);

/* With an ordered key: adds the next chunk's rows, to the last range or to a new one. */
void ranges_append(Ranges *ranges, Range chunk);

void ranges_subtract(Ranges *ranges, const Delta *rows);

/* Returns the number of the range in which that row of the mirror lies. */
size_t ranges_find(Ranges *ranges, const Delta *rows, size_t row);

static inline bool range_differs(const Range *range)
{
    return range->row_count != 0 || range->hash_sum != 0;
}
