/* The state of a comparison, and what its passes of hashing and of fetching share. */
#pragma once

#include "events.h"
#include "freshet/upstream/comparison.h"
#include "ranges.h"

/* About the most rows that one call has the database read. */
enum { STEP_ROWS = 10000 };

/* A pass over the relations, or over the ranges that differ. */
typedef struct Pass {
    Scan scan;
    bool has_scan;
    size_t next; /* the relation or the range that follows the scan's */
} Pass;

/* A layout that is read again now and then, for a comparison that is kept for long. */
typedef struct CurrentLayout {
    Arena *arena;
    Layout *layout;
    Bytes fingerprint;
    int64_t read_ms;
} CurrentLayout;

struct Comparison {
    Databases *databases;
    const SourceDef *source;
    CurrentLayout opened; /* for the passes */
    CurrentLayout latest; /* for lookups; it has no layout while `opened` will do */
    Ranges ranges;
    Pass hashing, fetching;
    /* A table that is scanned whole is fetched by a few ranges at a time. */
    size_t first_fetched_range, fetched_range_count;
    size_t *rows_per_unit; /* for each relation: the most rows that a unit of a scan's size had */
    bool *has_alterable_values; /* for each column: ColumnSql.is_altered held for some row */
    EventMaker maker;
    Arena scratch;
};

/* Returns a scan of the relation of that number, in the way that the ranges need. */
Scan pass_start_scan(const Comparison *comparison, size_t index);

/* Makes the pass have an unfinished scan of a relation. Returns false if none is left. */
bool pass_reach_relation(const Comparison *comparison, Pass *pass);

/*
 * These begin and end one call's transaction. The second returns `ok`, or true if a statement has
 * timed out and the scan will try a smaller chunk.
 */
bool pass_begin_step(const Scan *scan, Error *err);
bool pass_end_step(Comparison *comparison, Scan *scan, bool ok, Error *err);
