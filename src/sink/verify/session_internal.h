/* What the files that implement a VerifySession share. */
#pragma once

#include "freshet/pg/pg.h"
#include "freshet/sink/verify_session.h"

/*
 * A temporary table that stands for a source or a table. `collation` is what its text columns got
 * if they had none, and `number` ends its name.
 */
typedef struct StagedRelation {
    Name name;
    const char *collation;
    size_t number;
} StagedRelation;

struct VerifySession {
    Pg pg;
    /* The first `kept_count` are sources, which stay from one comparison to the next. */
    StagedRelation *staged;
    size_t staged_count;
    size_t kept_count;
};

#define CAVEAT_FLOATS "adds floats, and PostgreSQL's result depends on the order of rows"

typedef struct Recomputed {
    const char *relation; /* a temporary table with the result; NULL if the query fails */
    const char *caveat;   /* why it fails, or why a correct table may differ; or NULL */
    bool sums_floats;     /* the query adds floats, or may do so */
} Recomputed;

/* Copies those of the table's sources that are not staged yet into temporary tables. */
bool verify_stage_sources(VerifySession *verify_session, const TableComparison *comparison,
                          Error *err);

/*
 * Runs the table's query over the staged sources. It leaves the session in the table's time zone,
 * and leaves temporary tables that the caller must roll back.
 */
bool verify_recompute(VerifySession *verify_session, const TableComparison *comparison,
                      int64_t clock_us, Recomputed *out, Error *err);
