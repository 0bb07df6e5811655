/*
 * The connection through which `freshet verify` reads a database. It claims no table, takes no lock
 * that a refresh waits for, and leaves nothing behind. Calls block.
 *
 * Order of calls: verify_session_begin takes a snapshot, and the calls after it all see that
 * snapshot.
 */
#pragma once

#include "freshet/sink/target.h"

typedef struct VerifySession VerifySession;

/* Errors call the connection string by the name `setting`, and never quote it. */
VerifySession *verify_session_open(const char *conninfo, const char *setting, Error *err);
void verify_session_close(VerifySession *verify_session);

/* Ends the last snapshot and takes a new one. */
bool verify_session_begin(VerifySession *verify_session, Error *err);
void verify_session_end(VerifySession *verify_session);

/* Reads the table's last publication, and whether the worker that owns the table is connected. */
bool verify_session_read_published(VerifySession *verify_session, const TargetTable *table,
                                   StoredTableState *published, bool *has_worker, Error *err);

/* Marks a table as having lost its rows, so that its worker builds it again. Ends the snapshot. */
bool verify_session_request_rebuild(VerifySession *verify_session, Name table, Error *err);

/*
 * Calls `visit` for each row of a relation, with the columns of `schema`. The values are valid only
 * during that call.
 */
typedef void RowVisitor(void *context, const Value *row);
bool verify_session_read_rows(VerifySession *verify_session, Name relation, const Schema *schema,
                              RowVisitor *visit, void *context, Error *err);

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

typedef struct VerifyFinding {
    Verdict verdict;
    const char *reason; /* or NULL */
    int64_t row_count;
    const char *columns; /* the columns' names, with commas between */
    RowSample missing;
    RowSample extra;
} VerifyFinding;

typedef struct TableComparison {
    const Project *project;
    const ProjectTable *spec;
    const TargetTable *table;
    const char *doubt;  /* why the sources' rows may differ from the worker's; or NULL */
    bool sources_moved; /* since the last comparison; if not, their staged rows are reused */
    const char *spool_dir;
    /* Spools a source's rows as of the table's frontier, with empty keys. */
    bool (*spool_source)(void *context, const SourceDef *source, Spool *rows, Error *err);
    void *context;
} TableComparison;

/*
 * Has PostgreSQL compute a published table from its sources, and compares the result with the
 * table's rows. The finding lives in `arena`.
 */
bool verify_session_compare(VerifySession *verify_session, const TableComparison *comparison,
                            Arena *arena, VerifyFinding *finding, Error *err);
