/* The parts of the driver for PostgreSQL 12 and later. Driver says what each of them does. */
#pragma once

#include "freshet/pg/pg.h"
#include "upstream/driver.h"

typedef struct PostgresConnection {
    Connection base;
    Buf conninfo;
    Pg pg;
    /* When the catalog was read: the oldest position that a connector may yet send, or 0. */
    uint64_t oldest_lsn;
    /* The cursor of the last query. */
    int next_row;
    size_t fetch_rows; /* how many the last FETCH asked for */
    Bytes *fields;
} PostgresConnection;

static inline Pg *postgres_of(Connection *connection)
{
    return &((PostgresConnection *)connection)->pg;
}

/* connection.c */
bool postgres_begin(Connection *connection, Patience patience, const CatalogTable *const *tables,
                    size_t count, Error *err);
void postgres_end(Connection *connection);

/* catalog.c */
bool postgres_list_tables(Connection *connection, Catalog *catalog, Error *err);
bool postgres_describe_tables(Connection *connection, Catalog *catalog, Error *err);

/* Returns the table with the oid that a field of the last result has, or NULL. */
CatalogTable *postgres_table_at(const Catalog *catalog, const Pg *pg, size_t row,
                                const char *column);

/* publications.c. `oids` is an array of the wanted tables. */
bool postgres_describe_publications(Connection *connection, Catalog *catalog, const char *oids,
                                    Error *err);

/* log_position.c */
bool postgres_read_progress(Connection *connection, LogProgress *progress, Error *err);
bool postgres_begin_bootstrap(Connection *connection, const CatalogTable *const *tables,
                              size_t count, bool needs_position, Arena *arena,
                              BootstrapSnapshot *snapshot, Error *err);

/* values.c */
ColumnSql postgres_column_sql(Arena *arena, const SourceDef *source, size_t column,
                              const CatalogColumn *upstream, bool is_exact);
ColumnSql postgres_text_sql(Arena *arena, const PartitionText *texts, size_t count);
bool postgres_parse_value(const SourceDef *source, size_t column, Bytes field, Arena *arena,
                          Value *out, Error *err);
const char *postgres_hash_sql(Arena *arena, const char *const *hashed, size_t count);
void postgres_format_row(const Schema *schema, const Value *row, Buf *out);
bool postgres_literal(const CatalogColumn *upstream, Type type, Value value, Buf *out);
const char *postgres_bound_sql(Arena *arena, const CatalogColumn *upstream);
const char *postgres_bound_literal(Arena *arena, const CatalogColumn *upstream, Bytes field);
