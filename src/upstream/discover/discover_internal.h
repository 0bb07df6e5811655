/* Declares what the files that discover a database's tables share. */
#pragma once

#include "freshet/pg/pg.h"
#include "freshet/upstream/discover.h"

/* mysql.c */
bool discover_mysql(const Login *login, Arena *arena, Discovery *discovery, Error *err);

/* A row of the last result of a query on PostgreSQL's catalog. */
typedef struct CatalogRow {
    Pg *pg;
    size_t row;
    Arena *arena;
} CatalogRow;

static inline const char *text_field(const CatalogRow *cursor, const char *column)
{
    const char *value = pg_text(cursor->pg, cursor->row, column);
    return value ? arena_strdup(cursor->arena, value) : NULL;
}

static inline bool field_equals(const CatalogRow *cursor, const char *column, const char *value)
{
    const char *actual = pg_text(cursor->pg, cursor->row, column);
    return actual && strcmp(actual, value) == 0;
}

static inline bool bool_field(const CatalogRow *cursor, const char *column)
{
    return pg_bool(cursor->pg, cursor->row, column);
}

static inline int64_t int_field(const CatalogRow *cursor, const char *column)
{
    return pg_int(cursor->pg, cursor->row, column);
}

/*
 * The start of a query. `tables` are those of users, and `published` is what the connector's
 * publication lists. $1 is that publication's name; if it is NULL, Debezium's default name is tried
 * and then every publication.
 */
#define WITH_TABLES_SQL                                                                            \
    "WITH RECURSIVE tables AS ("                                                                   \
    "  SELECT c.*, n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"        \
    "  WHERE c.relkind IN ('r', 'p') AND n.nspname !~ '^pg_'"                                      \
    "    AND n.nspname NOT IN ('information_schema', 'freshet', 'freshet_data')"                   \
    "    AND NOT EXISTS (SELECT FROM pg_depend"                                                    \
    "      WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')"              \
    "), publications AS ("                                                                         \
    "  SELECT pubname FROM pg_publication WHERE pubname = coalesce($1::name,"                      \
    "    (SELECT pubname FROM pg_publication WHERE pubname = 'dbz_publication'), pubname)"         \
    "), published AS ("                                                                            \
    "  SELECT tables.oid, to_jsonb(p)->'attnames' AS attnames"                                     \
    "  FROM publications JOIN pg_publication_tables p USING (pubname)"                             \
    "    JOIN tables ON (nspname, relname) = (schemaname, tablename)"                              \
    ")"

/* What the first query has found out about a table, for the query of its columns. */
typedef struct TableIdentity {
    int64_t oid;
    bool logs_old_rows;   /* every table that holds its rows has REPLICA IDENTITY FULL */
    int64_t key_oid;      /* of the table whose primary key the source gets */
    bool key_needs_table; /* that is a partition's key, which another partition may have too */
} TableIdentity;

/* postgres_columns.c. `found` has an element for each of the tables. */
bool discover_postgres_columns(Pg *pg, const char *publication, const TableIdentity *found,
                               Arena *arena, DiscoveredTables *tables, Error *err);
