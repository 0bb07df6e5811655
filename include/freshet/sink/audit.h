/*
 * The connection through which `freshet verify` reads a database. It claims no table, takes no lock
 * that a refresh waits for, and leaves nothing behind. Calls block.
 *
 * Order of calls: verify_session_begin takes a snapshot, and the calls after it all see that
 * snapshot.
 */
#pragma once

#include "freshet/sink/target.h"

typedef struct Audit Audit;

/* Errors call the connection string by the name `setting`, and never quote it. */
Audit *audit_open(const char *conninfo, const char *setting, Error *err);
void audit_close(Audit *audit);

/* Ends the last snapshot and takes a new one. */
bool audit_begin(Audit *audit, Error *err);
void audit_end(Audit *audit);

/* Reads the table's last publication, and whether the worker that owns the table is connected. */
bool audit_published(Audit *audit, const TargetTable *table, Published *published, bool *has_worker,
                     Error *err);

/* Marks a table as having lost its rows, so that its worker builds it again. Ends the snapshot. */
bool audit_ask_rebuild(Audit *audit, Name table, Error *err);

/*
 * Calls `visit` for each row of a relation, with the columns of `schema`. The values are valid only
 * during that call. `source` is the source that mirrors the relation, or NULL.
 */
typedef void RowVisitor(void *context, const Value *row);
bool audit_read_rows(Audit *audit, Name relation, const Schema *schema, const SourceDef *source,
                     RowVisitor *visit, void *context, Error *err);

bool audit_has_relation(Audit *audit, Name relation, bool *found, Error *err);

typedef enum Verdict {
    VERDICT_EQUAL,
    /* PostgreSQL's query fails, or its different answer may be equally right */
    VERDICT_INCONCLUSIVE,
    VERDICT_DIFFERENT,
    VERDICT_UNVERIFIED /* there is nothing to compare */
} Verdict;

enum { SAMPLE_ROWS = 20 };

typedef struct RowSample {
    int64_t count;
    const char **rows; /* the first SAMPLE_ROWS, as PostgreSQL prints records */
    size_t row_count;
} RowSample;

typedef struct Finding {
    Verdict verdict;
    const char *reason; /* or NULL */
    int64_t row_count;
    const char *columns; /* the columns' names, with commas between */
    RowSample missing;
    RowSample extra;
} Finding;

typedef struct Comparison {
    const Project *project;
    const ProjectTable *spec;
    const TargetTable *table;
    const char *doubt;  /* why the sources' rows may differ from the worker's; or NULL */
    bool sources_moved; /* since the last comparison; if not, their staged rows are reused */
    const char *spool_dir;
    /* Spools a source's rows as of the table's frontier, with empty keys. */
    bool (*spool_source)(void *context, const SourceDef *source, Spool *rows, Error *err);
    void *context;
} Comparison;

/*
 * Has PostgreSQL compute a published table from its sources, and compares the result with the
 * table's rows. The finding lives in `arena`.
 */
bool audit_compare(Audit *audit, const Comparison *comparison, Arena *arena, Finding *finding,
                   Error *err);
