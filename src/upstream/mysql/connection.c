/* Runs the driver's transactions and queries, and lists its functions. */
#include "freshet/base/memory.h"
#include "freshet/catalog/name.h"
#include "mysql_driver.h"

/* The server's own limits end a statement first. This is for a server that has gone silent. */
enum { SILENCE_S = 90 };

static const struct {
    unsigned statement_s; /* 0 for no limit */
    unsigned lock_s;
} limits[] = {
    [PATIENCE_BRIEF] = { 5, 1 },
    [PATIENCE_SCAN] = { 30, 1 },
    [PATIENCE_COMMAND] = { 0, 60 },
};

static Connection *open_connection(const UpstreamConfig *config, bool untrusted, Error *err)
{
    (void)err;
    MysqlConnection *mysql = MEM_NEW(MysqlConnection, 1);
    mysql->base = (Connection){ .driver = &mysql_driver, .config = config };
    mysql_session_init(&mysql->session, (MysqlOptions){ .url = config->conninfo,
                                                        .password = config->password,
                                                        .untrusted = untrusted,
                                                        .timeout_s = SILENCE_S });
    return &mysql->base;
}

static void close_connection(Connection *connection)
{
    MysqlConnection *mysql = (MysqlConnection *)connection;
    mysql_session_destroy(&mysql->session);
    mysql_catalog_forget(mysql);
    free(mysql->fields);
    free(mysql);
}

static void cancel(Connection *connection)
{
    interrupt_raise(&session_of(connection)->interrupt);
}

bool mysql_driver_connect(Connection *connection, Patience patience, Error *err)
{
    MysqlSession *session = session_of(connection);
    if (!mysql_session_connect(session, err))
        return false;
    unsigned statement_s = limits[patience].statement_s;
    return mysql_session_run(
        session,
        arena_printf(&session->arena, "SET SESSION lock_wait_timeout = %u, %s = %u",
                     limits[patience].lock_s,
                     session->is_mariadb ? "max_statement_time" : "max_execution_time",
                     session->is_mariadb ? statement_s : 1000 * statement_s),
        err);
}

bool mysql_driver_start(Connection *connection, Error *err)
{
    return mysql_session_run(session_of(connection), "START TRANSACTION WITH CONSISTENT SNAPSHOT",
                             err);
}

/* No lock is needed: InnoDB refuses to read a table that was rebuilt after the snapshot. */
static bool begin(Connection *connection, Patience patience, const CatalogTable *const *tables,
                  size_t count, Error *err)
{
    (void)tables;
    return mysql_driver_connect(connection, patience, err) &&
           (count == 0 || mysql_driver_start(connection, err));
}

static void end(Connection *connection)
{
    mysql_session_finish(session_of(connection));
}

static bool query(Connection *connection, const char *sql, Error *err)
{
    MysqlConnection *mysql = (MysqlConnection *)connection;
    if (!mysql_session_stream(&mysql->session, sql, err))
        return false;
    mysql->fields =
        mem_realloc(mysql->fields, mysql_num_fields(mysql->session.result) * sizeof(Bytes));
    return true;
}

static bool next(Connection *connection, const Bytes **fields, Error *err)
{
    MysqlConnection *mysql = (MysqlConnection *)connection;
    MysqlSession *session = &mysql->session;
    *fields = NULL;
    if (!mysql_session_next(session))
        return mysql_session_check_end(session, err);
    for (size_t i = 0; i < mysql_num_fields(session->result); i++)
        mysql->fields[i] = mysql_session_field(session, i);
    *fields = mysql->fields;
    return true;
}

static const char *take_name_part(Arena *arena, const char **text)
{
    char *part = arena_strdup(arena, *text), *out = part;
    bool is_quoted = false;
    for (const char *in; *(in = *text) && (is_quoted || *in != '.'); ++*text) {
        if (*in != '`' || (is_quoted && in[1] == '`' && ++*text))
            *out++ = *in;
        else
            is_quoted = !is_quoted;
    }
    *out = '\0';
    return part;
}

static bool parse_name(const Catalog *catalog, const char *text, Name *name, Error *err)
{
    const char *database = catalog->default_schema, *table = take_name_part(catalog->arena, &text);
    if (*text == '.') {
        text++;
        database = table;
        table = take_name_part(catalog->arena, &text);
    }
    if (*text || !database)
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "--table must be DATABASE.TABLE");
    *name = name_of(catalog->arena, database, table);
    return true;
}

const char *mysql_table_sql(Arena *arena, const CatalogTable *table)
{
    return arena_printf(arena, "%s.%s", mysql_quote_name(arena, table->name.schema),
                        mysql_quote_name(arena, table->name.name));
}

const Driver mysql_driver = {
    .kind = DATABASE_MYSQL,
    .sends_generated_columns = true,
    .open = open_connection,
    .close = close_connection,
    .cancel = cancel,
    .begin = begin,
    .end = end,
    .query = query,
    .next = next,
    .list_tables = mysql_catalog_list,
    .describe_tables = mysql_catalog_describe,
    .check_absent = mysql_catalog_check_absent,
    .parse_name = parse_name,
    .read_progress = mysql_read_progress,
    .begin_bootstrap = mysql_begin_bootstrap,
    .quote_name = mysql_quote_name,
    .table_sql = mysql_table_sql,
    .column_sql = mysql_column_sql,
    .text_sql = mysql_text_sql,
    .parse_value = mysql_parse_value,
    .hash_sql = mysql_hash_sql,
    .format_row = mysql_format_row,
    .literal = mysql_literal,
    .list_opening = "",
    .bound_sql = mysql_bound_sql,
    .bound_literal = mysql_bound_literal,
};
