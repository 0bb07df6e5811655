/*
 * Parses the statements of `freshet sql`. A query is only recognised here, and left to the planner.
 */
#pragma once

#include "freshet/catalog/raw_def.h"
#include "freshet/catalog/raw_type.h"

typedef enum StatementKind {
    STATEMENT_EMPTY,
    STATEMENT_CREATE,
    STATEMENT_ALTER, /* `raw_def` holds the options to set, the query among them */
    STATEMENT_RESET, /* `raw_def` holds the options to remove */
    STATEMENT_ALTER_COLUMNS,
    STATEMENT_CREATE_TYPE,
    STATEMENT_ADD_LABEL,
    STATEMENT_RENAME_LABEL,
    STATEMENT_DROP_TYPE, /* `raw_type` has the kind: RAW_DOMAIN, or RAW_ENUM for any type */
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
typedef struct StatementObject {
    Name name;
    Span place;
} StatementObject;

typedef struct Statement {
    StatementKind kind;
    const char *command;      /* as PostgreSQL would tag it: "DROP DYNAMIC TABLE" */
    RawDef raw_def;           /* the first object, with its options and WITH NO DATA */
    bool any_kind;            /* the statement does not say whether it names a source or a table */
    StatementObject *objects; /* only DROP, GRANT and ANALYZE can have several */
    size_t object_count;
    struct SourceChange *changes; /* see source_changes.h */
    size_t change_count;
    RawType raw_type;
    OnConflict on_conflict;
    size_t create_offset; /* for EXPLAIN CREATE, where the CREATE begins; otherwise 0 */
    bool analyzes;        /* EXPLAIN ANALYZE */
    bool if_exists;
    bool cascade;
    bool is_before; /* a new label comes before the label `key`, and not after it */
    Name new_name;
    /* the setting, the partition's column, the commented column, the privileges or a label */
    Span key;
    /* the value or comment for `key`, the roles, or a new label; NULL and DEFAULT have no text */
    Span value;
    Span query; /* of a query or an EXPLAIN; for EXPLAIN of a table its text is NULL */
} Statement;

/* Parses a document that holds one statement. Every error has its file, line and column. */
bool statement_parse(Arena *arena, const Document *document, Statement *out, Error *err);

/* Returns the CREATE statement that parses to the same RawDef. */
const char *ddl_print(Arena *arena, const RawDef *raw_def);

/* Writes a name as ddl_print does, with quotes only where they are needed. */
void ddl_put_name(Buf *out, Name name);
