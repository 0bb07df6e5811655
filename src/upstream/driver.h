/*
 * A Driver is all that differs between the kinds of upstream database: how to connect, how to read
 * the catalog, and how to write the SQL that reads and hashes rows.
 *
 * Statements run between `begin` and `end`, in one read-only transaction with one snapshot.
 */
#pragma once

#include "catalog/catalog.h"
#include "connector/cache.h"
#include "freshet/cdc/snapshot_filter.h"
#include "freshet/upstream/databases.h"

/* A row's hash is this many of the first bits of the SHA-256 of its text. */
enum { ROW_HASH_BITS = 60 };

/* How long a transaction's statements may take, and may wait for a lock. */
typedef enum Patience {
    PATIENCE_BRIEF,  /* a few seconds */
    PATIENCE_SCAN,   /* half a minute, for a pass over a table that cannot be divided */
    PATIENCE_COMMAND /* no limit, for a command that a user waits for */
} Patience;

typedef struct Driver Driver;

/* The first member of each driver's own struct. */
typedef struct Connection {
    const Driver *driver;
    const UpstreamConfig *config;
    ConnectorSettings connector;
} Connection;

/* The SQL for one of a source's columns, over a table that has the alias t. */
typedef struct ColumnSql {
    const char *sent;        /* gives what the connector would send, for Driver's `parse_value` */
    const char *hashed;      /* the column's part in Driver's `hash_sql` */
    const char *hashed_flat; /* the same, for an interval that may be sent flattened; or NULL */
    /* Equals `literal` of the mirror's value, in every row that has that value; or NULL. */
    const char *matched;
    /* For a keyless source: true for a value that the connector may not send as it is; or NULL. */
    const char *is_altered;
    bool may_be_unsent;  /* events may lack it, so that the mirror has NULL */
    bool is_order_known; /* the database orders the column as key_encode does */
} ColumnSql;

/* One of a source's columns, and the upstream column that it is read from. */
typedef struct BoundColumn {
    const CatalogColumn *upstream; /* NULL if the value comes from elsewhere, or is NULL */
    bool is_awaited;               /* it was added to the source, but not yet to the table */
    ColumnSql sql;
} BoundColumn;

/* A text that depends on which partition a row is in. */
typedef struct PartitionText {
    const CatalogTable *partition;
    const char *text;
} PartitionText;

struct Driver {
    DatabaseKind kind;
    bool sends_generated_columns;
    bool compares_rows; /* (a, b) > (1, 2) uses an index */

    /* Does not connect yet. An `untrusted` conninfo is as in UpstreamOptions. */
    Connection *(*open)(const UpstreamConfig *config, bool untrusted, Error *err);
    void (*close)(Connection *connection);
    void (*cancel)(Connection *connection);

    /* Connects if need be. The snapshot will show the `tables` as they are. Always call `end`. */
    bool (*begin)(Connection *connection, Patience patience, const CatalogTable *const *tables,
                  size_t count, Error *err);
    void (*end)(Connection *connection);

    /*
     * Runs a SELECT, whose rows then come from `next`, with NULL after the last. They last until
     * the next call. A field is NUL-terminated, and has no data if it is NULL.
     */
    bool (*query)(Connection *connection, const char *sql, Error *err);
    bool (*next)(Connection *connection, const Bytes **fields, Error *err);

    /* The first lists all tables. The second fills in those that are wanted. */
    bool (*list_tables)(Connection *connection, Catalog *catalog, Error *err);
    bool (*describe_tables)(Connection *connection, Catalog *catalog, Error *err);
    /* Fails unless a table that is not listed is sure not to exist. NULL if all are listed. */
    bool (*check_absent)(Connection *connection, Name table, Error *err);
    bool (*parse_name)(const Catalog *catalog, const char *text, Name *name, Error *err);
    bool (*read_progress)(Connection *connection, LogProgress *progress, Error *err);

    /*
     * Like `begin`, for a bootstrap: see upstream_begin. If it `needs_position` and cannot tell
     * which events the snapshot includes, it fails.
     */
    bool (*begin_bootstrap)(Connection *connection, const CatalogTable *const *tables, size_t count,
                            bool needs_position, Arena *arena, BootstrapSnapshot *snapshot,
                            Error *err);

    /* For reading a table by its pages. Both are NULL if the database cannot. */
    bool (*count_pages)(Connection *connection, const CatalogTable *table, uint64_t *count,
                        Error *err);
    const char *(*pages_sql)(const Connection *connection, Arena *arena, uint64_t first,
                             uint64_t end);

    const char *(*quote_name)(Arena *arena, const char *name);
    const char *(*table_sql)(Arena *arena, const CatalogTable *table);
    /*
     * `upstream` is NULL for a column that is always NULL. With `is_exact`, the SQL keeps what the
     * connector would lose, where the declared type can hold it.
     */
    ColumnSql (*column_sql)(Arena *arena, const SourceDef *source, size_t column,
                            const CatalogColumn *upstream, bool is_exact);
    ColumnSql (*text_sql)(Arena *arena, const PartitionText *texts, size_t count);
    bool (*parse_value)(const SourceDef *source, size_t column, Bytes field, Arena *arena,
                        Value *out, Error *err);

    /* The SQL for a row's hash, and the text that it hashes for a row of the mirror. */
    const char *(*hash_sql)(Arena *arena, const char *const *hashed, size_t count);
    void (*format_row)(const Schema *schema, const Value *row, Buf *out);

    /* Appends the literal for ColumnSql's `matched`. Returns false if the value has none. */
    bool (*literal)(const CatalogColumn *upstream, Type type, Value value, Buf *out);
    const char *list_opening; /* comes before the rows in (a, b) IN (...) */

    /* The first selects a key column. The second makes of that field a literal to compare with. */
    const char *(*bound_sql)(Arena *arena, const CatalogColumn *upstream);
    const char *(*bound_literal)(Arena *arena, const CatalogColumn *upstream, Bytes field);
};

/* Returns `template` with `value` in place of each @. */
const char *sql_fill(Arena *arena, const char *template, const char *value);

/* Whether the declared type of a time keeps every digit that the upstream type can have. */
static inline bool keeps_fractions(Type declared, Type upstream)
{
    return declared.mod < 0 || declared.mod >= (upstream.mod < 0 ? 6 : upstream.mod);
}

extern const Driver postgres_driver, mysql_driver;
