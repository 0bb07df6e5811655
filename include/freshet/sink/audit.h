/*
 * A connection that looks at dynamic tables from outside: it claims nothing, takes no lock that a
 * refresh waits for, and leaves nothing behind. Calls block.
 *
 * Order of calls: audit_begin, then any of the others, which all see the snapshot that it took.
 */
#pragma once

#include "freshet/sink/target.h"

typedef struct Audit Audit;

/* `setting` names the conninfo in errors, which never quote it. */
Audit *audit_open(const char *conninfo, const char *setting, Error *err);
void audit_close(Audit *audit);

/* Ends the last snapshot and takes a new one. */
bool audit_begin(Audit *audit, Error *err);
void audit_end(Audit *audit);

/* What the target holds of a table, and whether the worker that owns it is connected. */
bool audit_published(Audit *audit, const TargetTable *table, Published *published, bool *has_worker,
                     Error *err);

/* Marks a table as lost, so that its worker builds it again. Ends the snapshot. */
bool audit_ask_rebuild(Audit *audit, Name table, Error *err);

/*
 * Gives each row of a relation, with these columns. The values last for the call. `source` is NULL,
 * or the one that mirrors the relation.
 */
typedef void RowVisitor(void *context, const Value *row);
bool audit_read_rows(Audit *audit, Name relation, const Schema *schema, const SourceDef *source,
                     RowVisitor *visit, void *context, Error *err);

bool audit_has_relation(Audit *audit, Name relation, bool *found, Error *err);

typedef enum Verdict {
    VERDICT_EQUAL,
    VERDICT_INCONCLUSIVE, /* PostgreSQL gives no answer, or another that may be just as right */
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
    const char *columns; /* their names, with commas between */
    RowSample missing;
    RowSample extra;
} Finding;

typedef struct Comparison {
    const Project *project;
    const ProjectTable *spec;
    const TargetTable *table;
    const char *doubt;  /* why the sources' rows may not be those that the worker had; or NULL */
    bool sources_moved; /* since the last comparison; otherwise its copies of them serve again */
    const char *spool_dir;
    /* Gives a source's rows at the table's frontier, with empty keys. */
    bool (*spool_source)(void *context, const SourceDef *source, Spool *rows, Error *err);
    void *context;
} Comparison;

/* Has PostgreSQL compute a published table afresh, and compares. The finding lives in `arena`. */
bool audit_compare(Audit *audit, const Comparison *comparison, Arena *arena, Finding *finding,
                   Error *err);
