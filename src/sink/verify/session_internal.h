/* What the files behind audit.h share. */
#pragma once

#include "freshet/pg/pg.h"
#include "freshet/sink/audit.h"

/* The temporary table that stands for a source or a table, given a collation for its plain text. */
typedef struct StagedRelation {
    Name name;
    const char *collation;
    size_t number;
} StagedRelation;

struct Audit {
    Pg pg;
    StagedRelation
        *staged; /* first the sources that outlast a comparison, under the savepoint "sources" */
    size_t staged_count;
    size_t kept_count;
};

#define CAVEAT_FLOATS "adds floats, and PostgreSQL's result depends on the order of rows"

typedef struct Recomputed {
    const char *relation; /* a temporary table; NULL if PostgreSQL's query fails */
    const char *caveat;   /* why it fails, or why a right table may differ from it; or NULL */
    bool sums_floats;     /* or may */
} Recomputed;

/* audit_compute.c. Copies in those of the table's sources that are not there yet. */
bool verify_stage_sources(Audit *audit, const Comparison *comparison, Error *err);

/* Leaves the session in the table's time zone, and tables that the caller must roll back. */
bool verify_recompute(Audit *audit, const Comparison *comparison, int64_t clock_us, Recomputed *out,
                      Error *err);
