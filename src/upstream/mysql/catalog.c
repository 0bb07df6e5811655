/*
 * Reads MySQL's and MariaDB's information_schema, as far as a user with only SELECT sees it.
 *
 * That user cannot see a table's storage. So a TRUNCATE shows only in the server's counts of
 * statements, and in the estimated numbers of rows: see size_fact_value.
 */
#include <stdlib.h>
#include <strings.h>

#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "freshet/catalog/name.h"
#include "mysql_driver.h"

enum { LARGE_TABLE_ROWS = 1000, CASCADES_KNOWN_MS = 60 * 1000 };

/* What a table's row of information_schema.TABLES says. */
typedef struct TableStatus {
    uint64_t rows;
    const char *created;
    bool has_foreign_key;
} TableStatus;

typedef struct Description {
    MysqlConnection *connection;
    MysqlSession *session;
    Catalog *catalog;
    TableStatus *statuses; /* one for each table */
    uint64_t truncate_count, alter_count;
    const char *unlogged; /* why no table's writes send events; or NULL */
} Description;

static int compare_names(const void *a, const void *b)
{
    const Name *left = &((const CatalogTable *)a)->name, *right = &((const CatalogTable *)b)->name;
    int order = strcmp(left->schema, right->schema);
    return order ? order : strcmp(left->name, right->name);
}

static const char *copy_text(MysqlSession *session, Arena *arena, const char *column)
{
    const char *text = mysql_session_text(session, column);
    return arena_strdup(arena, text ? text : "");
}

/* Asking only for names keeps MariaDB from opening every table. */
bool mysql_catalog_list(Connection *connection, Catalog *catalog, Error *err)
{
    MysqlSession *session = session_of(connection);
    Arena *arena = catalog->arena;
    if (!mysql_session_run(session,
                           "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES WHERE "
                           "TABLE_SCHEMA NOT IN ('information_schema', 'performance_schema', "
                           "'mysql', 'sys')",
                           err))
        return false;
    while (mysql_session_next(session))
        *ARENA_PUSH(arena, catalog->tables, catalog->table_count) =
            (CatalogTable){ .name = name_of(arena, copy_text(session, arena, "TABLE_SCHEMA"),
                                            copy_text(session, arena, "TABLE_NAME")) };
    if (catalog->table_count)
        qsort(catalog->tables, catalog->table_count, sizeof(CatalogTable), compare_names);
    for (size_t i = 0; i < catalog->table_count; i++)
        catalog->tables[i].id = i;
    catalog->default_schema = session->database ? arena_strdup(arena, session->database) : NULL;
    return true;
}

static bool read_server(Description *description, Error *err)
{
    MysqlSession *session = description->session;
    if (!mysql_session_run(session,
                           "SELECT @@global.read_only + 0 AS is_read_only, @@global.log_bin + 0 AS "
                           "has_log, @@global.binlog_format = 'ROW' AS logs_rows",
                           err))
        return false;
    mysql_session_next(session);
    description->catalog->is_standby = mysql_session_int(session, "is_read_only");
    if (!mysql_session_int(session, "has_log") || !mysql_session_int(session, "logs_rows"))
        description->unlogged = "is on a server that does not write rows to a binary log";
    if (!mysql_session_run(session,
                           "SHOW GLOBAL STATUS WHERE Variable_name IN ('Com_truncate', "
                           "'Com_alter_table', 'Slave_running')",
                           err))
        return false;
    while (mysql_session_next(session)) {
        const char *name = mysql_session_text(session, "Variable_name");
        if (strcasecmp(name, "Com_truncate") == 0)
            description->truncate_count = (uint64_t)mysql_session_int(session, "Value");
        else if (strcasecmp(name, "Com_alter_table") == 0)
            description->alter_count = (uint64_t)mysql_session_int(session, "Value");
        else
            description->catalog->is_standby |=
                strcmp(mysql_session_text(session, "Value"), "ON") == 0;
    }
    return true;
}

static void take_table(Description *description, CatalogTable *table)
{
    MysqlSession *session = description->session;
    Arena *arena = description->catalog->arena;
    TableStatus *status = &description->statuses[table->id];
    *status = (TableStatus){ .rows = (uint64_t)mysql_session_int(session, "TABLE_ROWS"),
                             .created = copy_text(session, arena, "CREATE_TIME") };
    if (strcmp(copy_text(session, arena, "TABLE_TYPE"), "BASE TABLE") != 0)
        table->kind = TABLE_VIEW;
    table->lacks_snapshots = strcmp(copy_text(session, arena, "ENGINE"), "InnoDB") != 0;
    table->has_many_rows = status->rows > LARGE_TABLE_ROWS;
    table->unreported_writes = description->unlogged;
    facts_add(&table->facts, arena, FACT_TABLE, table_label(arena, table), "");
    facts_add(&table->facts, arena, FACT_STORAGE, table_label(arena, table), status->created);
}

/* A table without partitions has one row here too. */
static void take_partition(Description *description, CatalogTable *table)
{
    MysqlSession *session = description->session;
    Arena *arena = description->catalog->arena;
    const char *label = table_label(arena, table);
    const char *partition = mysql_session_text(session, "SUBPARTITION_NAME");
    if (!partition)
        partition = mysql_session_text(session, "PARTITION_NAME");
    uint64_t ddl_count = description->truncate_count;
    if (partition) {
        table->is_divided = true;
        ddl_count += description->alter_count;
        label = arena_printf(arena, "%s.%s", label, partition);
        facts_add(&table->facts, arena, FACT_PARTITION, label,
                  copy_text(session, arena, "PARTITION_DESCRIPTION"));
    }
    facts_add(&table->facts, arena, FACT_SIZE, label,
              size_fact_value(arena, ddl_count, (uint64_t)mysql_session_int(session, "TABLE_ROWS"),
                              description->statuses[table->id].rows));
}

static void take_column(Description *description, CatalogTable *table)
{
    Arena *arena = description->catalog->arena;
    *ARENA_PUSH(arena, table->columns, table->column_count) =
        mysql_column_of_row(description->session, table_label(arena, table), arena);
}

static void take_index(Description *description, CatalogTable *table)
{
    MysqlSession *session = description->session;
    Arena *arena = description->catalog->arena;
    if (mysql_session_int(session, "NON_UNIQUE"))
        return;
    if (table->index_count == 0 || mysql_session_int(session, "SEQ_IN_INDEX") == 1)
        *ARENA_PUSH(arena, table->indexes, table->index_count) =
            (UniqueIndex){ .is_primary =
                               strcmp(copy_text(session, arena, "INDEX_NAME"), "PRIMARY") == 0 };
    UniqueIndex *index = &table->indexes[table->index_count - 1];
    *ARENA_PUSH(arena, index->columns, index->count) = copy_text(session, arena, "COLUMN_NAME");
}

static void take_key_usage(Description *description, CatalogTable *table)
{
    description->statuses[table->id].has_foreign_key |=
        mysql_session_text(description->session, "REFERENCED_TABLE_NAME") != NULL;
}

typedef struct CatalogView {
    const char *name;
    const char *columns;
    const char *order; /* among a table's rows */
    void (*take)(Description *description, CatalogTable *table);
} CatalogView;

static const CatalogView views[] = {
    { "TABLES", "TABLE_TYPE, ENGINE, TABLE_ROWS, CREATE_TIME", "", take_table },
    { "PARTITIONS", "PARTITION_NAME, SUBPARTITION_NAME, PARTITION_DESCRIPTION, TABLE_ROWS", "",
      take_partition },
    { "COLUMNS",
      "ORDINAL_POSITION, COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, IS_NULLABLE, COLUMN_DEFAULT, "
      "NUMERIC_PRECISION, NUMERIC_SCALE, DATETIME_PRECISION, COLLATION_NAME, CHARACTER_SET_NAME",
      " ORDER BY ORDINAL_POSITION", take_column },
    { "STATISTICS", "INDEX_NAME, SEQ_IN_INDEX, NON_UNIQUE, COLUMN_NAME",
      " ORDER BY INDEX_NAME, SEQ_IN_INDEX", take_index },
    { "KEY_COLUMN_USAGE", "REFERENCED_TABLE_NAME", "", take_key_usage },
};

/* With a SELECT for each database, MariaDB opens only the tables that are named. */
static void put_view_query(const Description *description, const CatalogView *view, Buf *sql)
{
    Arena *arena = &description->session->arena;
    const char *database = NULL;
    for (size_t i = 0; i < description->catalog->table_count; i++) {
        const CatalogTable *table = &description->catalog->tables[i];
        if (!table->is_wanted)
            continue;
        if (database && strcmp(database, table->name.schema) == 0)
            buf_put_str(sql, ", ");
        else
            buf_printf(sql,
                       "%sSELECT TABLE_SCHEMA, TABLE_NAME, %s FROM information_schema.%s "
                       "WHERE TABLE_SCHEMA = %s AND TABLE_NAME IN (",
                       database ? ") UNION ALL " : "", view->columns, view->name,
                       mysql_quote_text(arena, bytes_str(table->name.schema)));
        database = table->name.schema;
        buf_put_str(sql, mysql_quote_text(arena, bytes_str(table->name.name)));
    }
    if (database)
        buf_printf(sql, ")%s", view->order);
}

static bool read_view(Description *description, const CatalogView *view, Error *err)
{
    MysqlSession *session = description->session;
    const Catalog *catalog = description->catalog;
    Buf sql = { 0 };
    put_view_query(description, view, &sql);
    bool ok = sql.len == 0 || mysql_session_run(session, buf_str(&sql), err);
    while (ok && sql.len && mysql_session_next(session)) {
        CatalogTable named = { .name = { mysql_session_text(session, "TABLE_SCHEMA"),
                                         mysql_session_text(session, "TABLE_NAME"), NULL } };
        CatalogTable *table = bsearch(&named, catalog->tables, catalog->table_count,
                                      sizeof(CatalogTable), compare_names);
        if (table && table->is_wanted)
            view->take(description, table);
    }
    buf_free(&sql);
    return ok;
}

void mysql_catalog_forget(MysqlConnection *connection)
{
    for (size_t i = 0; i < connection->known_count; i++)
        free(connection->known[i].table);
    free(connection->known);
    connection->known = NULL;
    connection->known_count = 0;
    connection->known_since_ms = clock_steady_ms();
}

static bool has_cascade(char *definition)
{
    for (const char *line; (line = strsep(&definition, "\n"));) {
        const char *actions = strrchr(line, ')');
        if (bytes_starts_with(bytes_str(line), bytes_str("  CONSTRAINT ")) && actions &&
            (strstr(actions, " CASCADE") || strstr(actions, " SET ")))
            return true;
    }
    return false;
}

/* MariaDB hides REFERENTIAL_CONSTRAINTS from a user with only SELECT. */
static bool find_cascade(Description *description, const CatalogTable *table, bool *cascades,
                         Error *err)
{
    MysqlConnection *connection = description->connection;
    MysqlSession *session = description->session;
    const char *name = mysql_table_sql(&session->arena, table);
    const char *identity =
        arena_printf(&session->arena, "%s %s", name, description->statuses[table->id].created);
    for (size_t i = 0; i < connection->known_count; i++) {
        *cascades = connection->known[i].cascades;
        if (strcmp(connection->known[i].table, identity) == 0)
            return true;
    }
    if (!mysql_session_run(session, arena_printf(&session->arena, "SHOW CREATE TABLE %s", name),
                           err))
        return false;
    *cascades = mysql_session_next(session) &&
                has_cascade(arena_string(&session->arena, mysql_session_field(session, 1)));
    *MEM_PUSH(connection->known, connection->known_count) =
        (KnownCascade){ mem_strdup(identity), *cascades };
    return true;
}

static bool finish_table(Description *description, CatalogTable *table, Error *err)
{
    const TableStatus *status = &description->statuses[table->id];
    /* information_schema passes over a table that DDL has locked. */
    if (!status->created || table->column_count == 0)
        return error_set(err, SQLSTATE_OBJECT_IN_USE, "table %s is being altered",
                         table_label(description->catalog->arena, table));
    if (!status->has_foreign_key)
        return true;
    bool cascades = false;
    if (!find_cascade(description, table, &cascades, err)) {
        if (!error_is(err, SQLSTATE_INSUFFICIENT_PRIVILEGE))
            return false;
        error_clear(err);
        table->unreported_writes = "has a foreign key, whose actions the user may not see";
    } else if (cascades) {
        table->unreported_writes =
            "has a foreign key with a cascading action, which the binary log leaves out";
    }
    return true;
}

bool mysql_catalog_describe(Connection *connection, Catalog *catalog, Error *err)
{
    Description description = {
        .connection = (MysqlConnection *)connection,
        .session = session_of(connection),
        .catalog = catalog,
        .statuses = ARENA_NEW(catalog->arena, TableStatus, catalog->table_count),
    };
    if (clock_steady_ms() - description.connection->known_since_ms > CASCADES_KNOWN_MS)
        mysql_catalog_forget(description.connection);
    bool ok = read_server(&description, err);
    for (size_t i = 0; ok && i < COUNT_OF(views); i++)
        ok = read_view(&description, &views[i], err);
    for (size_t i = 0; ok && i < catalog->table_count; i++)
        ok = !catalog->tables[i].is_wanted || finish_table(&description, &catalog->tables[i], err);
    return ok;
}

/* The server tells a missing table from a forbidden one only to a user who could read it. */
bool mysql_catalog_check_absent(Connection *connection, Name table, Error *err)
{
    MysqlSession *session = session_of(connection);
    const char *name = mysql_table_sql(&session->arena, &(CatalogTable){ .name = table });
    if (mysql_session_run(session, arena_printf(&session->arena, "SELECT 1 FROM %s LIMIT 0", name),
                          err))
        return error_set(err, SQLSTATE_OBJECT_IN_USE, "table %s has only just been created", name);
    if (!error_is(err, SQLSTATE_UNDEFINED_TABLE))
        return false;
    error_clear(err);
    return true;
}
