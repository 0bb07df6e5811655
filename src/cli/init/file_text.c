/*
 * Generates the text of the files that `freshet init` writes. It uses Freshet's own parser to find
 * out which names need quotes, and to check the result.
 */
#include <strings.h>

#include "freshet/base/log.h"
#include "freshet/catalog/name.h"
#include "freshet/sql/project.h"
#include "init_internal.h"

enum { LINE_WIDTH = 100 };

const char example_source_text[] =
    "# An example of a source. freshet init --from CONNINFO writes one for each upstream table.\n"
    "\n"
    "name = \"orders\";\n"
    "\n"
    "# As in the upstream CREATE TABLE.\n"
    "columns = \"order_id integer PRIMARY KEY, \"\n"
    "          \"user_id integer NOT NULL, \"\n"
    "          \"price numeric(10,2) NOT NULL\";\n";

const char example_table_text[] =
    "# An example of a dynamic table.\n"
    "\n"
    "name = \"spend_by_user\";\n"
    "freshness = \"5 seconds\";\n"
    "query = \"SELECT user_id, sum(price) AS spend FROM orders GROUP BY user_id\";\n";

static const char *finish(Arena *arena, Buf *text)
{
    const char *copy = arena_string(arena, buf_bytes(text));
    buf_free(text);
    return copy;
}

/* Quotes the text as a libconfig string. */
static const char *quoted(Arena *arena, const char *text)
{
    Buf out = { 0 };
    buf_put_byte(&out, '"');
    for (const uint8_t *at = (const uint8_t *)text; *at; at++) {
        if (*at < ' ')
            buf_printf(&out, "\\x%02x", *at);
        else
            buf_printf(&out, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
    }
    buf_put_byte(&out, '"');
    return finish(arena, &out);
}

static void put_comment(Buf *out, const char *text)
{
    Buf safe = { 0 };
    log_escape(bytes_str(text), &safe);
    for (const char *at = buf_str(&safe); *at; at += strspn(at, " ")) {
        size_t len = strlen(at);
        const char *gap = len > LINE_WIDTH - 2 ? memrchr(at, ' ', LINE_WIDTH - 1) : NULL;
        len = gap ? (size_t)(gap - at) : len;
        buf_printf(out, "# %.*s\n", (int)len, at);
        at += len;
    }
    buf_free(&safe);
}

static bool is_valid(const Config *config, const char *path, const char *text, Error *err)
{
    Arena arena = { 0 };
    const Document *document = document_of(&arena, path, bytes_str(text), err);
    Project *project = document ? project_build(config, document, 1, err) : NULL;
    if (project)
        project_free(project);
    arena_free(&arena);
    return project != NULL;
}

static bool accepts_columns(Arena *arena, const Config *config, const char *columns)
{
    Error err = { 0 };
    bool ok =
        is_valid(config, "probe.sql", arena_printf(arena, "CREATE SOURCE s (%s);", columns), &err);
    error_clear(&err);
    return ok;
}

static bool is_plain(const char *name)
{
    return name[0] > '9' && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz_0123456789")];
}

static const char *quote_name(Arena *arena, const char *name, bool bare)
{
    if (bare)
        return name;
    Buf out = { 0 };
    name_quote_part(name, &out);
    return finish(arena, &out);
}

static const char *quote_column(Arena *arena, const Config *config, const char *name)
{
    const char *probe = arena_printf(arena, "%s int, PRIMARY KEY (%s)", name, name);
    return quote_name(arena, name, is_plain(name) && accepts_columns(arena, config, probe));
}

/* Returns the column's declaration, or NULL if the column is left out. */
static const char *declare(Arena *arena, const Config *config, DiscoveredTable *table,
                           DiscoveredColumn *column)
{
    if (!column->type)
        return NULL;
    const char *text =
        arena_printf(arena, "%s %s", quote_column(arena, config, column->name), column->type);
    if (!accepts_columns(arena, config, text)) {
        discovered_table_warn(arena, table,
                              "column \"%s\" is left out: Freshet cannot declare it as %s",
                              column->name, column->type);
        return column->type = NULL;
    }
    if (column->collation) {
        const char *collated =
            arena_printf(arena, "%s COLLATE %s", text, quote_name(arena, column->collation, false));
        if (accepts_columns(arena, config, collated))
            text = collated;
        else
            discovered_table_warn(
                arena, table,
                "column \"%s\" will sort by the default: Freshet lacks its collation, "
                "\"%s\"",
                column->name, column->collation);
    }
    if (column->key_ordinal && discovered_table_key_count(table) == 1)
        return arena_printf(arena, "%s PRIMARY KEY", text);
    if (column->not_null)
        return arena_printf(arena, "%s NOT NULL", text);
    /* Events without schemas do not say which value may stand for NULL. */
    return column->default_sql ? arena_printf(arena, "%s DEFAULT %s", text, column->default_sql)
                               : text;
}

static const char *declare_key(Arena *arena, const Config *config, const DiscoveredTable *table)
{
    Buf out = { 0 };
    for (size_t position = 1; position <= discovered_table_key_count(table); position++) {
        for (size_t i = 0; i < table->column_count; i++) {
            if (table->columns[i].key_ordinal == position)
                buf_printf(&out, "%s%s", position > 1 ? ", " : "PRIMARY KEY (",
                           quote_column(arena, config, table->columns[i].name));
        }
    }
    buf_put_byte(&out, ')');
    return finish(arena, &out);
}

typedef struct ColumnLine {
    const char *sql;
    const char *comment; /* or NULL */
} ColumnLine;

static bool put_columns(Arena *arena, const Config *config, DiscoveredTable *table, Buf *out)
{
    ColumnLine *lines = NULL;
    size_t count = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        DiscoveredColumn *column = &table->columns[i];
        const char *sql = declare(arena, config, table, column);
        bool differs = sql && column->upstream && strcmp(column->upstream, column->type) != 0;
        if (sql)
            *ARENA_PUSH(arena, lines, count) =
                (ColumnLine){ sql, differs ? column->upstream : NULL };
        if (!sql && column->key_ordinal) {
            discovered_table_warn(arena, table, "its primary key needs column \"%s\"",
                                  column->name);
            return false;
        }
    }
    if (discovered_table_key_count(table) > 1)
        *ARENA_PUSH(arena, lines, count) = (ColumnLine){ .sql = declare_key(arena, config, table) };
    for (size_t i = 0; i < count; i++) {
        bool is_last = i + 1 == count;
        buf_printf(out, "%s%s%s", i ? "          " : "columns = ",
                   quoted(arena, arena_printf(arena, "%s%s", lines[i].sql, is_last ? "" : ", ")),
                   is_last ? ";" : "");
        if (lines[i].comment) {
            buf_put_str(out, "  # ");
            log_escape(bytes_str(lines[i].comment), out);
        }
        buf_put_byte(out, '\n');
    }
    return true;
}

static void put_option(Arena *arena, const char *name, const char *value, Buf *out)
{
    if (value)
        buf_printf(out, "%s = %s;\n", name, quoted(arena, value));
}

static void put_options(Arena *arena, const json_t *connector, const DiscoveredTable *table,
                        Buf *out)
{
    static const char *const copied[][2] = {
        { "decimal_handling", "decimal.handling.mode" },
        { "time_precision", "time.precision.mode" },
        { "binary_handling", "binary.handling.mode" },
        { "unavailable_value", "unavailable.value.placeholder" },
    };
    put_option(arena, "topic", table->topic, out);
    put_option(arena, "envelope", table->is_flat ? "flat" : NULL, out);
    for (size_t i = 0; i < COUNT_OF(copied); i++)
        put_option(arena, copied[i][0], connector_setting(connector, copied[i][1], NULL), out);
    Buf list = { 0 };
    for (const DiscoveredColumn *column = table->columns;
         column < table->columns + table->column_count; column++) {
        if (column->type && column->encoding && !strchr(column->name, ','))
            buf_printf(&list, "%s%s %s", list.len ? ", " : "", column->name, column->encoding);
    }
    put_option(arena, "column_encodings", list.len ? buf_str(&list) : NULL, out);
    buf_free(&list);
    if (!connector && !table->topic)
        buf_put_str(out, "\n# If events have no schemas, set decimal_handling, time_precision and "
                         "binary_handling as the\n# connector's modes are.\n");
}

const char *source_file_text(Arena *arena, const Config *config, const json_t *connector,
                             DiscoveredTable *table)
{
    Name name = table->name;
    const char *sql_name = quote_name(arena, name.name, is_plain(name.name));
    if (strcmp(name.schema, "public") != 0)
        sql_name = arena_printf(arena, "%s.%s",
                                quote_name(arena, name.schema, is_plain(name.schema)), sql_name);
    Buf body = { 0 }, whole = { 0 };
    put_option(arena, "name", sql_name, &body);
    bool ok = put_columns(arena, config, table, &body);
    put_options(arena, connector, table, &body);
    for (size_t i = 0; i < table->warning_count; i++)
        put_comment(&whole, arena_printf(arena, "Warning: %s.", table->warnings[i]));
    buf_printf(&whole, "%s%s", whole.len ? "\n" : "", finish(arena, &body));
    const char *text = finish(arena, &whole);

    Error err = { 0 };
    if (ok && !is_valid(config, "source.conf", text, &err)) {
        discovered_table_warn(arena, table, "%s", err.message);
        ok = false;
    }
    error_clear(&err);
    return ok ? text : NULL;
}

const char *worker_file_text(Arena *arena, const WorkerFile *worker)
{
    const char *prefix = quoted(arena, worker->topic_prefix);
    return arena_printf(
        arena,
        "# The worker file. Relative paths start from its folder.\n"
        "\n"
        "name = %s;\n"
        "definitions = [ \"sources.d\", \"tables.d\" ];\n"
        "\n"
        "kafka = {\n"
        "    brokers = %s;\n"
        "    topic_prefix = %s;  # the Debezium connector's topic.prefix\n"
        "    %sschema_registry = %s;  # for Avro\n"
        "};\n"
        "\n"
        "# The database for the dynamic tables. For a password, add "
        "password=${env:TARGET_PASSWORD}.\n"
        "target = { conninfo = %s; };\n"
        "\n"
        "state = { dir = \"state\"; memory = \"1GB\"; };\n"
        "\n"
        "# For the console, and commands such as freshet sql. Kafka Connect usually has 8083.\n"
        "http = { listen = \"127.0.0.1:8084\"; };\n",
        strlen(worker->topic_prefix) <= NAME_MAX_BYTES ? prefix : "\"freshet\"",
        quoted(arena, worker->brokers), prefix, worker->registry ? "" : "# ",
        quoted(arena, worker->registry ? worker->registry : "http://127.0.0.1:8081"),
        quoted(arena, worker->target));
}
