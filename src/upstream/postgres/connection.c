/* Runs the driver's transactions and queries, and lists its functions. */
#include <inttypes.h>

#include "freshet/base/memory.h"
#include "freshet/catalog/name.h"
#include "postgres.h"
#include "upstream/conninfo.h"

enum { FIRST_FETCH_ROWS = 32, FETCH_ROWS = 2048, FETCH_BYTES = 4 << 20, FETCH_GROWTH = 8 };
enum { VERSION_WITH_TID_RANGES = 140000 };

/* With row_security off, a policy causes an error instead of silently hiding rows. */
#define SETTINGS                                                                                   \
    "SET LOCAL timezone = 'UTC'; SET LOCAL row_security = off; SET LOCAL datestyle = 'ISO, MDY';"  \
    "SET LOCAL intervalstyle = postgres; SET LOCAL extra_float_digits = 1;"                        \
    "SET LOCAL bytea_output = hex; SET LOCAL standard_conforming_strings = on;"                    \
    "SET LOCAL cursor_tuple_fraction = 1;"

/*
 * The worker gives up on a lock well before deadlock_timeout's default of a second, so that it is
 * never the application's transaction that a deadlock ends.
 */
static const char *const settings[] = {
    [PATIENCE_BRIEF] = SETTINGS "SET LOCAL statement_timeout = '5s'; SET LOCAL lock_timeout = 200",
    [PATIENCE_SCAN] = SETTINGS "SET LOCAL statement_timeout = '30s'; SET LOCAL lock_timeout = 200",
    [PATIENCE_COMMAND] = SETTINGS "SET LOCAL idle_in_transaction_session_timeout = '10min';"
                                  "SET LOCAL lock_timeout = '1min'",
};

/* The server's own limits end a statement first. These are for a server that has gone silent. */
static const int silence_ms[] = {
    [PATIENCE_BRIEF] = 8000, [PATIENCE_SCAN] = 40000, [PATIENCE_COMMAND] = 0
};

static void close_connection(Connection *connection)
{
    PostgresConnection *postgres = (PostgresConnection *)connection;
    pg_finish(&postgres->pg);
    pg_destroy(&postgres->pg);
    buf_free(&postgres->conninfo);
    free(postgres->fields);
    free(postgres);
}

static Connection *open_connection(const UpstreamConfig *config, bool untrusted, Error *err)
{
    PostgresConnection *postgres = MEM_NEW(PostgresConnection, 1);
    postgres->base = (Connection){ .driver = &postgres_driver, .config = config };
    UpstreamOptions login = { .conninfo = config->conninfo,
                              .password = config->password,
                              .untrusted = untrusted };
    bool ok = upstream_build_conninfo(&login, &postgres->conninfo, err);
    pg_init(&postgres->pg, buf_str(&postgres->conninfo), NULL, "freshet upstream");
    postgres->pg.only_reads = true;
    if (ok)
        return &postgres->base;
    close_connection(&postgres->base);
    return NULL;
}

static void cancel(Connection *connection)
{
    pg_interrupt(postgres_of(connection));
}

/* The children of a table that is not partitioned have topics of their own. */
static const char *table_sql(Arena *arena, const CatalogTable *table)
{
    return arena_printf(arena, "%s%s", table->kind == TABLE_PLAIN ? "ONLY " : "",
                        name_quoted(arena, table->name));
}

/* It locks first: after a TRUNCATE or a rewrite, an older snapshot would find a table empty. */
bool postgres_begin(Connection *connection, Patience patience, const CatalogTable *const *tables,
                    size_t count, Error *err)
{
    Pg *pg = postgres_of(connection);
    pg->settings = settings[patience];
    pg->answer_timeout_ms = silence_ms[patience];
    Buf sql = { 0 };
    buf_put_str(&sql, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    for (size_t i = 0; i < count; i++) {
        if (tables[i]->kind != TABLE_VIEW)
            buf_printf(&sql, "; LOCK %s IN ACCESS SHARE MODE", table_sql(&pg->arena, tables[i]));
    }
    bool ok = pg_connect(pg, err) && pg_run(pg, buf_str(&sql), err);
    buf_free(&sql);
    return ok;
}

void postgres_end(Connection *connection)
{
    pg_finish(postgres_of(connection));
}

static bool query(Connection *connection, const char *sql, Error *err)
{
    PostgresConnection *postgres = (PostgresConnection *)connection;
    postgres->next_row = 0;
    postgres->fetch_rows = FIRST_FETCH_ROWS;
    if (!pg_runf(&postgres->pg, err,
                 "CLOSE ALL; DECLARE row_cursor NO SCROLL CURSOR FOR %s; FETCH %d FROM row_cursor",
                 sql, FIRST_FETCH_ROWS))
        return false;
    size_t width = (size_t)PQnfields(postgres->pg.result);
    postgres->fields = mem_realloc(postgres->fields, (width + 1) * sizeof(Bytes));
    return true;
}

/* Sizes each fetch by the one before, so that wide rows come a few at a time. */
static bool fetch_more(PostgresConnection *postgres, Error *err)
{
    size_t count = postgres->fetch_rows;
    size_t fitting = count * FETCH_BYTES / (PQresultMemorySize(postgres->pg.result) + 1);
    postgres->fetch_rows = MAX(MIN(MIN(fitting, FETCH_GROWTH * count), FETCH_ROWS), 1);
    postgres->next_row = 0;
    return pg_runf(&postgres->pg, err, "FETCH %zu FROM row_cursor", postgres->fetch_rows);
}

static bool next(Connection *connection, const Bytes **fields, Error *err)
{
    PostgresConnection *postgres = (PostgresConnection *)connection;
    *fields = NULL;
    if ((size_t)postgres->next_row == postgres->fetch_rows && !fetch_more(postgres, err))
        return false;
    const PGresult *result = postgres->pg.result;
    if (postgres->next_row == PQntuples(result))
        return true;
    int row = postgres->next_row++;
    for (int i = 0; i < PQnfields(result); i++)
        postgres->fields[i] =
            bytes_of(PQgetisnull(result, row, i) ? NULL : PQgetvalue(result, row, i),
                     (size_t)PQgetlength(result, row, i));
    *fields = postgres->fields;
    return true;
}

static bool parse_name(const Catalog *catalog, const char *text, Name *name, Error *err)
{
    if (name_parse(catalog->arena, text, name, err))
        return true;
    error_context(err, "--table");
    return false;
}

/* The pages of all partitions are read side by side, so the longest partition counts. */
static bool count_pages(Connection *connection, const CatalogTable *table, uint64_t *count,
                        Error *err)
{
    static const char sql[] =
        "SELECT max(pg_relation_size(relid)) / current_setting('block_size')::int AS pages "
        "FROM (SELECT $1::regclass UNION SELECT relid FROM pg_partition_tree($1)) tree (relid)";
    Pg *pg = postgres_of(connection);
    if (!PG_RUN(pg, sql, err, name_quoted(&pg->arena, table->name)))
        return false;
    *count = (uint64_t)pg_int(pg, 0, "pages");
    return true;
}

/* Older servers cannot scan a range of pages, so they are given every place where a row can be. */
static const char *pages_sql(const Connection *connection, Arena *arena, uint64_t first,
                             uint64_t end)
{
    const Pg *pg = &((const PostgresConnection *)connection)->pg;
    if (PQserverVersion(pg->conn) >= VERSION_WITH_TID_RANGES)
        return arena_printf(arena, "t.ctid >= '(%" PRIu64 ",0)' AND t.ctid < '(%" PRIu64 ",0)'",
                            first, end);
    return arena_printf(arena,
                        "t.ctid = ANY (ARRAY(SELECT format('(%%s,%%s)', page, item)::tid "
                        "FROM generate_series(%" PRIu64 ", %" PRIu64 ") page,"
                        "  generate_series(1, current_setting('block_size')::int / 28) item))",
                        first, end - 1);
}

const Driver postgres_driver = {
    .kind = DATABASE_POSTGRES,
    .compares_rows = true,
    .open = open_connection,
    .close = close_connection,
    .cancel = cancel,
    .begin = postgres_begin,
    .end = postgres_end,
    .query = query,
    .next = next,
    .list_tables = postgres_list_tables,
    .describe_tables = postgres_describe_tables,
    .parse_name = parse_name,
    .read_progress = postgres_read_progress,
    .begin_bootstrap = postgres_begin_bootstrap,
    .count_pages = count_pages,
    .pages_sql = pages_sql,
    .quote_name = name_quoted_part,
    .table_sql = table_sql,
    .column_sql = postgres_column_sql,
    .text_sql = postgres_text_sql,
    .parse_value = postgres_parse_value,
    .hash_sql = postgres_hash_sql,
    .format_row = postgres_format_row,
    .literal = postgres_literal,
    .list_opening = "VALUES ",
    .bound_sql = postgres_bound_sql,
    .bound_literal = postgres_bound_literal,
};
