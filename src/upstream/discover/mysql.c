/*
 * Lists the tables of a MySQL or MariaDB server, and chooses for each column the PostgreSQL type
 * that holds what Debezium sends and that compares most like it.
 *
 * MySQL ignores the case of columns' names, so they are declared in lower case. A query then needs
 * no quotes, however it spells them.
 */
#include "discover_internal.h"

#include <strings.h>

#include "freshet/base/log.h"
#include "freshet/catalog/name.h"
#include "upstream/mysql/mysql_driver.h"

enum { TIMEOUT_S = 120, LOCK_TIMEOUT_S = 5 };

typedef struct TypeRule {
    const char *name;        /* in information_schema */
    const char *declared;    /* text types are declared by their collation */
    const char *if_unsigned; /* NULL for the same */
    HandlingMode mode;
} TypeRule;

static const TypeRule type_rules[] = {
    { "tinyint", .declared = "smallint" },
    { "smallint", "smallint", .if_unsigned = "integer" },
    { "mediumint", .declared = "integer" },
    { "int", "integer", .if_unsigned = "bigint" },
    { "bigint", "bigint", .if_unsigned = "numeric(20,0)" },
    { "decimal", "numeric", .mode = MODE_DECIMAL },
    { "float", .declared = "real" },
    { "double", .declared = "double precision" },
    { "bit", .declared = "bit" },
    { "year", .declared = "smallint" },
    { "date", "date", .mode = MODE_TIME },
    { "time", "interval", .mode = MODE_TIME }, /* it can be negative, or above 24 hours */
    { "datetime", "timestamp", .mode = MODE_TIME },
    { "timestamp", .declared = "timestamptz" },
    { "char", .declared = "text" },
    { "varchar", .declared = "text" },
    { "tinytext", .declared = "text" },
    { "text", .declared = "text" },
    { "mediumtext", .declared = "text" },
    { "longtext", .declared = "text" },
    { "set", .declared = "text" },
    { "enum", .declared = "text" }, /* only if PostgreSQL cannot hold its labels */
    { "json", .declared = "jsonb" },
    { "uuid", .declared = "uuid" },
    { "binary", .declared = "bytea" },
    { "varbinary", .declared = "bytea" },
    { "tinyblob", .declared = "bytea" },
    { "blob", .declared = "bytea" },
    { "mediumblob", .declared = "bytea" },
    { "longblob", .declared = "bytea" },
    { "vector", .declared = "real[]" },
    { "geometry", .declared = "bytea" },
    { "point", .declared = "bytea" },
    { "linestring", .declared = "bytea" },
    { "polygon", .declared = "bytea" },
    { "multipoint", .declared = "bytea" },
    { "multilinestring", .declared = "bytea" },
    { "multipolygon", .declared = "bytea" },
    { "geometrycollection", .declared = "bytea" },
    { "geomcollection", .declared = "bytea" },
};

#define USER_TABLES_SQL                                                                            \
    "table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema') "            \
    "AND table_schema = coalesce(database(), table_schema) "

/* DISTINCT has the server read each view once. BINARY keeps apart names that differ in case. */
static const char columns_sql[] =
    "SELECT table_schema, table_name, column_name, data_type, column_type, is_nullable,"
    "  column_default, extra, collation_name, character_maximum_length, numeric_precision,"
    "  numeric_scale, datetime_precision, coalesce(key_ordinal, 0) AS key_ordinal, kind "
    "FROM information_schema.columns"
    "  JOIN (SELECT DISTINCT BINARY table_schema AS s, BINARY table_name AS t, table_type AS kind"
    "    FROM information_schema.tables WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')"
    "      AND " USER_TABLES_SQL
    "  ) tables ON tables.s = BINARY table_schema AND tables.t = BINARY table_name"
    "  LEFT JOIN (SELECT DISTINCT BINARY table_schema AS s, BINARY table_name AS t,"
    "      BINARY column_name AS c, seq_in_index AS key_ordinal"
    "    FROM information_schema.statistics WHERE index_name = 'PRIMARY' AND " USER_TABLES_SQL
    "  ) k ON k.s = tables.s AND k.t = tables.t AND k.c = BINARY column_name "
    "WHERE " USER_TABLES_SQL "ORDER BY tables.s, tables.t, ordinal_position";

typedef struct ColumnReader {
    MysqlSession *session;
    Arena *arena;
    bool has_citext, has_enum;
} ColumnReader;

static const char *field(const ColumnReader *reader, const char *column)
{
    const char *value = mysql_session_text(reader->session, column);
    return arena_strdup(reader->arena, value ? value : "");
}

static int number(const ColumnReader *reader, const char *column)
{
    return (int)mysql_session_int(reader->session, column);
}

/* As SQL folds a name that has no quotes: only its ASCII letters. */
static const char *folded(Arena *arena, const char *name)
{
    char *copy = arena_strdup(arena, name);
    for (char *at = copy; *at; at++)
        *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
    return copy;
}

/* Returns NULL if PostgreSQL's enums cannot hold one of the labels. */
static DiscoveredType *enum_of(Arena *arena, Name table, const DiscoveredColumn *column)
{
    const char **labels;
    size_t count = mysql_enum_labels(arena, column->upstream, &labels);
    Buf list = { 0 };
    bool fits = true;
    for (size_t i = 0; i < count; i++) {
        fits &= strlen(labels[i]) <= NAME_MAX_BYTES;
        discovered_labels_add(&list, bytes_str(labels[i]));
    }
    DiscoveredType *type =
        fits ? discovered_enum_new(arena, table, column->name, buf_bytes(&list)) : NULL;
    buf_free(&list);
    return type;
}

static void choose_text_type(ColumnReader *reader, DiscoveredColumn *column)
{
    const char *collation = field(reader, "collation_name"), *name = field(reader, "data_type");
    const char *suffix = strrchr(collation, '_');
    if (suffix && strcmp(suffix, "_ci") == 0) {
        column->type.builtin = "citext";
        reader->has_citext = true;
        return;
    }
    /* MySQL drops the spaces that pad a CHAR. */
    if (strstr(name, "char") && number(reader, "character_maximum_length") > 0)
        column->type.builtin =
            arena_printf(reader->arena, "varchar(%d)", number(reader, "character_maximum_length"));
    column->collation = suffix && strcmp(suffix, "_cs") == 0 ? "und-x-icu" : "C.utf8";
}

static void choose_type(ColumnReader *reader, const TypeRule *rule, DiscoveredTable *table,
                        DiscoveredColumn *column)
{
    Arena *arena = reader->arena;
    const char *type = rule->declared, *name = rule->name;
    int precision = number(reader, "numeric_precision"),
        digits = number(reader, "datetime_precision");
    if (rule->if_unsigned && strstr(column->upstream, "unsigned")) {
        type = rule->if_unsigned;
        column->encoding = strcmp(name, "bigint") == 0 ? "unsigned" : NULL;
    } else if (rule->mode == MODE_DECIMAL) {
        type = arena_printf(arena, "numeric(%d,%d)", precision, number(reader, "numeric_scale"));
    } else if (strncmp(type, "timestamp", strlen("timestamp")) == 0) {
        type = arena_printf(arena, "%s(%d)", type, digits);
    } else if (strcmp(name, "bit") == 0) {
        type = precision == 1 ? "boolean" : arena_printf(arena, "bit(%d)", precision);
    }
    column->type.builtin = type;
    column->mode = rule->mode;
    column->has_microseconds = rule->mode == MODE_TIME && digits > 3;
    if (strcmp(name, "enum") == 0 && (column->type.defined = enum_of(arena, table->name, column))) {
        column->type.builtin = NULL;
        reader->has_enum = true;
    } else if (strcmp(type, "text") == 0) {
        choose_text_type(reader, column);
        if (strcmp(name, "enum") == 0)
            discovered_table_warn(arena, table,
                                  "column \"%s\" sorts by its labels, and not by their positions: "
                                  "one of them is too long for a PostgreSQL enum",
                                  column->name);
    }
}

/*
 * MariaDB prints a default as SQL, and MySQL prints its bare value. Debezium takes the epoch for
 * CURRENT_TIMESTAMP, as it does for now() in PostgreSQL.
 */
static const char *default_of(const ColumnReader *reader)
{
    const char *text = mysql_session_text(reader->session, "column_default");
    bool is_mariadb = reader->session->is_mariadb;
    if (!text || (is_mariadb && strcmp(text, "NULL") == 0))
        return NULL;
    if (strncasecmp(text, "current_timestamp", strlen("current_timestamp")) == 0)
        return "now()";
    if (is_mariadb ? *text != '\'' && text[strspn(text, "0123456789+-.e")]
                   : strstr(field(reader, "extra"), "DEFAULT_GENERATED") != NULL)
        return NULL;
    const char **strings; /* MariaDB quotes a default as it does a label */
    if (is_mariadb && mysql_enum_labels(reader->arena, text, &strings))
        text = strings[0];
    Buf literal = { 0 };
    discovered_labels_add(&literal, bytes_str(text));
    const char *sql = arena_string(reader->arena, buf_bytes(&literal));
    buf_free(&literal);
    return sql;
}

/* The binlog has the values of generated columns, so they are declared like any other. */
static void add_column(ColumnReader *reader, DiscoveredTable *table)
{
    Arena *arena = reader->arena;
    DiscoveredColumn *column = ARENA_PUSH(arena, table->columns, table->column_count);
    *column = (DiscoveredColumn){ .name = folded(arena, field(reader, "column_name")),
                                  .upstream = field(reader, "column_type"),
                                  .default_sql = default_of(reader),
                                  .key_ordinal = (size_t)number(reader, "key_ordinal"),
                                  .not_null = strcmp(field(reader, "is_nullable"), "NO") == 0 };
    column->has_default = column->default_sql != NULL;
    const char *name = field(reader, "data_type");
    for (size_t i = 0; i < COUNT_OF(type_rules); i++) {
        if (strcmp(type_rules[i].name, name) == 0) {
            choose_type(reader, &type_rules[i], table, column);
            return;
        }
    }
    discovered_table_leave_out(
        arena, table, column,
        arena_printf(arena, "its type, %s, is not one that Debezium sends and Freshet reads",
                     name));
}

static bool check_binlog(ColumnReader *reader, Error *err)
{
    static const char *const needed[][2] = { { "log_bin", "ON" },
                                             { "binlog_format", "ROW" },
                                             { "binlog_row_image", "FULL" } };
    if (!mysql_session_run(
            reader->session,
            "SELECT if(@@log_bin, 'ON', 'OFF') AS log_bin, @@global.binlog_format AS "
            "binlog_format, @@global.binlog_row_image AS binlog_row_image",
            err))
        return false;
    for (size_t i = 0; i < COUNT_OF(needed) && (i || mysql_session_next(reader->session)); i++) {
        if (strcmp(field(reader, needed[i][0]), needed[i][1]) != 0)
            log_write(LOG_WARNING, "the server's %s is %s, and Debezium needs %s", needed[i][0],
                      field(reader, needed[i][0]), needed[i][1]);
    }
    return true;
}

static bool read_tables(ColumnReader *reader, DiscoveredTables *tables, Error *err)
{
    Arena *arena = reader->arena;
    if (!mysql_session_run(reader->session, columns_sql, err))
        return false;
    for (DiscoveredTable *table = NULL; mysql_session_next(reader->session);) {
        Name name = name_of(arena, field(reader, "table_schema"), field(reader, "table_name"));
        if (!table || !name_equal(table->upstream, name)) {
            table = ARENA_PUSH(arena, tables->items, tables->count);
            *table = (DiscoveredTable){ .upstream = name,
                                        .name = name_of(arena, NULL, folded(arena, name.name)) };
            table->is_skipped = strcmp(field(reader, "kind"), "BASE TABLE") != 0;
            if (table->is_skipped)
                discovered_table_warn(arena, table,
                                      "it is system-versioned, so the binlog has its old rows too");
        }
        if (!table->is_skipped)
            add_column(reader, table);
    }
    if (reader->has_citext)
        log_write(
            LOG_WARNING,
            "text with a case-insensitive collation is declared as citext, which ignores case "
            "too. Unlike most of MySQL's collations, it does not ignore accents or trailing "
            "spaces, and it may sort punctuation differently");
    if (reader->has_enum)
        log_write(
            LOG_WARNING,
            "an ENUM is declared as an enum type, which ORDER BY sorts as MySQL does. MySQL's "
            "<, >, min and max compare the labels as text: cast to text for that");
    return true;
}

bool discover_mysql(const Login *login, Arena *arena, Discovery *discovery, Error *err)
{
    MysqlSession session;
    mysql_session_init(&session, (MysqlOptions){ .url = login->conninfo,
                                                 .password = login->password,
                                                 .timeout_s = TIMEOUT_S,
                                                 .lock_timeout_s = LOCK_TIMEOUT_S });
    ColumnReader reader = { .session = &session, .arena = arena };
    bool ok = mysql_session_connect(&session, err) && check_binlog(&reader, err) &&
              read_tables(&reader, &discovery->tables, err);
    discovery->is_mysql = true;
    discovery->used_password = login->password != NULL;
    discovery->database = ok && session.database ? arena_strdup(arena, session.database) : NULL;
    mysql_session_finish(&session);
    mysql_session_destroy(&session);
    return ok;
}
