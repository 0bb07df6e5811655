/* The statements of `freshet sql`. Queries are only recognised here; the planner reads them. */
#pragma once

#include "freshet/catalog/draft.h"

typedef enum StatementKind {
    STATEMENT_EMPTY,
    STATEMENT_CREATE,
    STATEMENT_ALTER, /* the draft holds the options to set, the query among them */
    STATEMENT_RESET, /* ...or to remove */
    STATEMENT_RENAME,
    STATEMENT_SUSPEND,
    STATEMENT_RESUME,
    STATEMENT_REFRESH,
    STATEMENT_DROP,
    STATEMENT_COMMENT,
    STATEMENT_GRANT,
    STATEMENT_REVOKE,
    STATEMENT_ANALYZE,
    STATEMENT_SHOW_TABLES,
    STATEMENT_SHOW_SOURCES,
    STATEMENT_SHOW_CREATE,
    STATEMENT_SHOW,
    STATEMENT_SET,
    STATEMENT_EXPLAIN,
    STATEMENT_QUERY
} StatementKind;

typedef enum OnConflict { CONFLICT_FAIL, CONFLICT_REPLACE, CONFLICT_SKIP } OnConflict;

/* A source or a table that a statement names. */
typedef struct Object {
    Name name;
    Span place;
} Object;

typedef struct Statement {
    StatementKind kind;
    const char *command; /* as PostgreSQL would tag it: "DROP DYNAMIC TABLE" */
    Draft draft;         /* the first object, with its options and WITH NO DATA */
    bool any_kind;       /* the statement does not say whether that is a source or a table */
    Object *objects;     /* all of them; only DROP, GRANT and ANALYZE can have several */
    size_t object_count;
    OnConflict on_conflict;
    size_t create_offset; /* where the CREATE begins that an EXPLAIN is of; otherwise 0 */
    bool if_exists;
    bool cascade;
    Name new_name;
    Span key;   /* the setting, the partition's column, the commented column or the privileges */
    Span value; /* what is said of that, or the roles; its text is NULL for NULL and DEFAULT */
    Span query; /* of a query or an EXPLAIN; for EXPLAIN of a table its text is NULL */
} Statement;

/* The document holds one statement. Every error has its place. */
bool statement_parse(Arena *arena, const Document *document, Statement *out, Error *err);

/* The CREATE statement that gives the same draft. */
const char *ddl_print(Arena *arena, const Draft *draft);

/* As that statement spells it, with no more quotes than it needs. */
void ddl_put_name(Buf *out, Name name);
