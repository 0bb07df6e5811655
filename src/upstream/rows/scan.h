/*
 * A Scan divides a relation into chunks, each of which one short statement can read. The chunks
 * cover every row that stays as it is meanwhile exactly once.
 *
 * Order of calls, in a transaction: scan_plan_chunk, a statement with the chunk's condition, and
 * then scan_accept_chunk. A chunk that is not accepted is planned again.
 */
#pragma once

#include "upstream/catalog/layout.h"

/* A primary key's value. Chunks and ranges start after one bound and end with the next. */
typedef struct KeyBound {
    const char **literals; /* NULL for no bound */
    Bytes key;             /* if Freshet knows the key's order: the columns' key forms */
} KeyBound;

typedef enum ScanMethod {
    SCAN_BY_KEY,  /* in the order of the primary key; `size` counts rows */
    SCAN_BY_PAGE, /* in the order of storage; `size` counts pages */
    SCAN_WHOLE    /* one chunk */
} ScanMethod;

typedef struct Scan {
    const SourceDef *source;
    const Relation *relation;
    ScanMethod method;
    size_t size;
    size_t max_rows; /* in a chunk */
    KeyBound after;  /* where the next chunk starts */
    KeyBound last;   /* where the scan ends */
    uint64_t page, page_count;
    bool is_done;
} Scan;

typedef struct Chunk {
    const char *condition;
    KeyBound last;
    bool is_final;
    int64_t planned_ms;
} Chunk;

/*
 * If the source has every column of the relation's primary key, and Freshet orders those as the
 * database does, this returns their numbers in the source. Otherwise it returns NULL.
 */
const size_t *relation_ordered_key(const SourceDef *source, const Relation *relation, Arena *arena);

/* Scans by key if `needs_order`, and otherwise in the way that costs the database least. */
Scan scan_start(const SourceDef *source, const Relation *relation, bool needs_order,
                size_t max_rows);

/* The condition lives in `scratch`, and the chunk's bound in `arena`. */
bool scan_plan_chunk(Scan *scan, Arena *arena, Arena *scratch, Chunk *chunk, Error *err);

/* Moves past the chunk, and sizes the next by how many rows this one had and how long it took. */
void scan_accept_chunk(Scan *scan, const Chunk *chunk, size_t row_count);

/* Makes the next chunk smaller. Returns false if it cannot be. */
bool scan_shrink(Scan *scan);
