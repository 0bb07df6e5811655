/* The parts of the driver for MySQL and MariaDB. Driver says what each of them does. */
#pragma once

#include "session.h"
#include "upstream/driver.h"

/* What SHOW CREATE TABLE said of a table's foreign keys. */
typedef struct KnownCascade {
    char *table; /* with its time of creation, which ALTER TABLE changes */
    bool cascades;
} KnownCascade;

typedef struct MysqlConnection {
    Connection base;
    MysqlSession session;
    Bytes *fields;
    KnownCascade *known;
    size_t known_count;
    int64_t known_since_ms;
} MysqlConnection;

static inline MysqlSession *session_of(Connection *connection)
{
    return &((MysqlConnection *)connection)->session;
}

/* connection.c */
bool mysql_driver_connect(Connection *connection, Patience patience, Error *err);
bool mysql_driver_start(Connection *connection, Error *err);
const char *mysql_table_sql(Arena *arena, const CatalogTable *table);

/* catalog.c */
bool mysql_catalog_list(Connection *connection, Catalog *catalog, Error *err);
bool mysql_catalog_describe(Connection *connection, Catalog *catalog, Error *err);
bool mysql_catalog_check_absent(Connection *connection, Name table, Error *err);
void mysql_catalog_forget(MysqlConnection *connection);

/* column_types.c: describes the column of the session's row of information_schema.COLUMNS. */
CatalogColumn mysql_column_of_row(MysqlSession *session, const char *table, Arena *arena);

/* Parses the labels out of a COLUMN_TYPE, and returns their count. */
size_t mysql_enum_labels(Arena *arena, const char *type, const char ***labels);

/* log_position.c */
bool mysql_read_progress(Connection *connection, LogProgress *progress, Error *err);
bool mysql_begin_bootstrap(Connection *connection, const CatalogTable *const *tables, size_t count,
                           bool needs_position, Arena *arena, BootstrapSnapshot *snapshot,
                           Error *err);

/* values.c */
ColumnSql mysql_column_sql(Arena *arena, const SourceDef *source, size_t column,
                           const CatalogColumn *upstream, bool is_exact);
ColumnSql mysql_text_sql(Arena *arena, const PartitionText *texts, size_t count);
bool mysql_parse_value(const SourceDef *source, size_t column, Bytes field, Arena *arena,
                       Value *out, Error *err);
bool mysql_literal(const CatalogColumn *upstream, Type type, Value value, Buf *out);
const char *mysql_bound_sql(Arena *arena, const CatalogColumn *upstream);
const char *mysql_bound_literal(Arena *arena, const CatalogColumn *upstream, Bytes field);

/* row_text.c */
const char *mysql_hash_sql(Arena *arena, const char *const *hashed, size_t count);
void mysql_format_row(const Schema *schema, const Value *row, Buf *out);

/* Returns a column's part in the hash, given the SQL for its value. */
const char *mysql_hashed_sql(Arena *arena, Type type, const char *value);

/* Appends a value that is not NULL, in the one form that both MySQL and Freshet can give it. */
void mysql_format_value(Type type, Value value, Buf *out);
