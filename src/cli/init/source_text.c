/*
 * Generates the text of the definitions that `freshet init` writes. It uses Freshet's own parser to
 * find out which names need quotes, and to check the result.
 */
#include "freshet/base/log.h"
#include "freshet/catalog/name.h"
#include "init_internal.h"

enum { LINE_WIDTH = 100 };

static const char *finish(Arena *arena, Buf *text)
{
    const char *copy = arena_string(arena, buf_bytes(text));
    buf_free(text);
    return copy;
}

const char *conf_quoted(Arena *arena, const char *text)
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

static bool is_plain(const char *name)
{
    return name[0] > '9' && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz_0123456789")];
}

static const char *quote_name(Arena *arena, const char *name, bool bare)
{
    return bare ? name : name_quoted_part(arena, name);
}

/* After a dot, even a reserved word needs no quotes. */
static const char *type_sql(Arena *arena, TypeUse use)
{
    const char *text = use.builtin;
    if (use.defined) {
        Name name = use.defined->name;
        text = arena_printf(arena, "%s.%s",
                            quote_name(arena, name.schema, strcmp(name.schema, "public") == 0),
                            quote_name(arena, name.name, is_plain(name.name)));
    }
    return use.is_array ? arena_printf(arena, "%s[]", text) : text;
}

void type_list_add(Arena *arena, TypeList *list, TypeUse use)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i] == use.defined)
            return;
    }
    if (use.defined) {
        type_list_add(arena, list, use.defined->base);
        *ARENA_PUSH(arena, list->items, list->count) = use.defined;
    }
}

const char *type_file_text(Arena *arena, const DiscoveredType *type)
{
    const char *name = type_sql(arena, (TypeUse){ .defined = (DiscoveredType *)type });
    if (type->labels)
        return arena_printf(arena, "CREATE TYPE %s AS ENUM (%s);\n", name, type->labels);
    return arena_printf(arena, "CREATE DOMAIN %s AS %s%s;\n", name, type_sql(arena, type->base),
                        type->clauses);
}

typedef struct SourceWriter {
    Arena *arena;
    const Config *config;
    DiscoveredTable *table;
} SourceWriter;

/* Builds a project of the text and the types. */
static bool is_valid(const SourceWriter *writer, const TypeList *types, const char *path,
                     const char *text, Error *err)
{
    Arena arena = { 0 };
    Buf statements = { 0 };
    for (size_t i = 0; i < types->count; i++)
        buf_put_str(&statements, type_file_text(&arena, types->items[i]));
    const Document *first = document_of(&arena, path, bytes_str(text), err);
    const Document *second =
        first ? document_of(&arena, "types.sql", bytes_str(buf_str(&statements)), err) : NULL;
    Project *project = second ? project_build(writer->config, (Document[]){ *first, *second },
                                              types->count ? 2 : 1, err)
                              : NULL;
    if (project)
        project_free(project);
    buf_free(&statements);
    arena_free(&arena);
    return project != NULL;
}

static bool accepts(const SourceWriter *writer, TypeUse type, const char *columns)
{
    TypeList types = { 0 };
    type_list_add(writer->arena, &types, type);
    Error err = { 0 };
    bool ok = is_valid(writer, &types, "probe.sql",
                       arena_printf(writer->arena, "CREATE SOURCE s (%s);", columns), &err);
    error_clear(&err);
    return ok;
}

static const char *quote_column(const SourceWriter *writer, const char *name)
{
    const char *probe = arena_printf(writer->arena, "%s int, PRIMARY KEY (%s)", name, name);
    return quote_name(writer->arena, name,
                      is_plain(name) && accepts(writer, (TypeUse){ 0 }, probe));
}

/* Declares the name and the type. A domain that Freshet refuses gives way to its base type. */
static const char *declare_type(const SourceWriter *writer, DiscoveredColumn *column)
{
    Arena *arena = writer->arena;
    const char *name = quote_column(writer, column->name), *wanted = type_sql(arena, column->type);
    while (discovered_has_type(column)) {
        const char *text = arena_printf(arena, "%s %s", name, type_sql(arena, column->type));
        if (accepts(writer, column->type, text))
            return text;
        column->type = column->type.defined ? column->type.defined->base : (TypeUse){ 0 };
        column->upstream = wanted;
    }
    discovered_table_leave_out(arena, writer->table, column,
                               arena_printf(arena, "Freshet cannot declare it as %s", wanted));
    return NULL;
}

/* Adds the clause to the declaration, if Freshet accepts that. */
static bool try_clause(const SourceWriter *writer, const DiscoveredColumn *column,
                       const char **text, const char *keyword, const char *operand)
{
    const char *longer = arena_printf(writer->arena, "%s %s %s", *text, keyword, operand);
    bool ok = accepts(writer, column->type, longer);
    if (ok)
        *text = longer;
    return ok;
}

/* Returns the column's declaration, or NULL if the column is left out. */
static const char *declare(const SourceWriter *writer, DiscoveredColumn *column)
{
    Arena *arena = writer->arena;
    const char *text = discovered_has_type(column) ? declare_type(writer, column) : NULL;
    if (!text)
        return NULL;
    if (column->collation &&
        !try_clause(writer, column, &text, "COLLATE", name_quoted_part(arena, column->collation)))
        discovered_table_warn(
            arena, writer->table,
            "column \"%s\" will sort by the default: Freshet lacks its collation, \"%s\"",
            column->name, column->collation);
    if (column->generated)
        text = arena_printf(arena, "%s GENERATED ALWAYS AS (%s) STORED", text, column->generated);
    if (column->key_ordinal && discovered_table_key_count(writer->table) == 1)
        return arena_printf(arena, "%s PRIMARY KEY", text);
    if (column->not_null)
        return arena_printf(arena, "%s NOT NULL", text);
    /* Events without schemas do not say which value may stand for NULL. */
    if (column->default_sql)
        try_clause(writer, column, &text, "DEFAULT", column->default_sql);
    return text;
}

static const char *declare_key(const SourceWriter *writer)
{
    const DiscoveredTable *table = writer->table;
    Buf out = { 0 };
    for (size_t position = 1; position <= discovered_table_key_count(table); position++) {
        for (size_t i = 0; i < table->column_count; i++) {
            if (table->columns[i].key_ordinal == position)
                buf_printf(&out, "%s%s", position > 1 ? ", " : "PRIMARY KEY (",
                           quote_column(writer, table->columns[i].name));
        }
    }
    buf_put_byte(&out, ')');
    return finish(writer->arena, &out);
}

/* A generated column cannot be computed from a column that is left out. */
static void leave_out_dependants(const SourceWriter *writer, const DiscoveredColumn *absent)
{
    DiscoveredTable *table = writer->table;
    const char *reads =
        arena_printf(writer->arena, "(?s).*(?<![\\w$])\\Q%s\\E(?![\\w$(]).*", absent->name);
    for (size_t i = 0; i < table->column_count; i++) {
        DiscoveredColumn *column = &table->columns[i];
        if (column->generated && discovered_has_type(column) &&
            list_matches(reads, column->generated))
            discovered_table_leave_out(
                writer->arena, table, column,
                arena_printf(writer->arena, "it is computed from \"%s\"", absent->name));
    }
}

typedef struct ColumnLine {
    const char *sql;
    const char *comment; /* or NULL */
} ColumnLine;

static void put_lines(Arena *arena, const ColumnLine *lines, size_t count, Buf *out)
{
    for (size_t i = 0; i < count; i++) {
        bool is_last = i + 1 == count;
        buf_printf(
            out, "%s%s%s", i ? "          " : "columns = ",
            conf_quoted(arena, arena_printf(arena, "%s%s", lines[i].sql, is_last ? "" : ", ")),
            is_last ? ";" : "");
        if (lines[i].comment) {
            buf_put_str(out, "  # ");
            log_escape(bytes_str(lines[i].comment), out);
        }
        buf_put_byte(out, '\n');
    }
}

static bool put_columns(const SourceWriter *writer, Buf *out)
{
    Arena *arena = writer->arena;
    DiscoveredTable *table = writer->table;
    const char **declared = ARENA_NEW(arena, const char *, table->column_count);
    for (size_t i = 0; i < table->column_count; i++) {
        if (!(declared[i] = declare(writer, &table->columns[i])))
            leave_out_dependants(writer, &table->columns[i]);
    }
    ColumnLine *lines = NULL;
    size_t count = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        const DiscoveredColumn *column = &table->columns[i];
        if (discovered_has_type(column)) {
            *ARENA_PUSH(arena, lines, count) = (ColumnLine){ declared[i], column->upstream };
        } else if (column->key_ordinal) {
            discovered_table_warn(arena, table, "its primary key needs column \"%s\"",
                                  column->name);
            return false;
        }
    }
    if (discovered_table_key_count(table) > 1)
        *ARENA_PUSH(arena, lines, count) = (ColumnLine){ .sql = declare_key(writer) };
    put_lines(arena, lines, count, out);
    return true;
}

static void put_option(Arena *arena, const char *name, const char *value, Buf *out)
{
    if (value)
        buf_printf(out, "%s = %s;\n", name, conf_quoted(arena, value));
}

static void put_options(const SourceWriter *writer, const Capture *capture, Buf *out)
{
    static const char *const copied[][2] = {
        { "decimal_handling", "decimal.handling.mode" },
        { "time_precision", "time.precision.mode" },
        { "binary_handling", "binary.handling.mode" },
        { "unavailable_value", "unavailable.value.placeholder" },
    };
    Arena *arena = writer->arena;
    const DiscoveredTable *table = writer->table;
    const Connector *connector = &capture->connector;
    const char *prefix = writer->config->kafka.topic_prefix;
    if (table->topic[0] == '^')
        put_comment(out, "Each partition has a topic. Widen the pattern if new partitions get "
                         "other kinds of names.");
    if (!prefix || strcmp(table->topic, topic_of_table(arena, prefix, table->name)) != 0)
        put_option(arena, "topic", table->topic, out);
    bool is_flat = table->is_flat || connector_transform(arena, connector, "ExtractNewRecordState");
    put_option(arena, "envelope", is_flat ? "flat" : NULL, out);
    for (size_t i = 0; i < COUNT_OF(copied); i++)
        put_option(arena, copied[i][0], connector_literal(connector, copied[i][1]), out);
    if (table->alteration) {
        put_comment(out,
                    arena_printf(arena,
                                 "The connector %s, which a repair from the database would undo.",
                                 table->alteration));
        put_option(arena, "reconcile", "off", out);
    }
    /* The worker file's transaction topic belongs to the connector with the usual prefix. */
    if (writer->config->kafka.transaction_topic && prefix && capture->prefix &&
        strcmp(prefix, capture->prefix) != 0)
        put_option(arena, "transaction_collection", "", out);
    Buf list = { 0 };
    for (size_t i = 0; i < table->column_count; i++) {
        const DiscoveredColumn *column = &table->columns[i];
        if (discovered_has_type(column) && column->encoding && !strchr(column->name, ','))
            buf_printf(&list, "%s%s %s", list.len ? ", " : "", column->name, column->encoding);
    }
    put_option(arena, "column_encodings", list.len ? buf_str(&list) : NULL, out);
    buf_free(&list);
    if (!connector->settings && capture->login.conninfo)
        buf_put_str(out, "\n# If events have no schemas, set decimal_handling, time_precision and "
                         "binary_handling as the\n# connector's modes are.\n");
}

/* Text with no collation of its own has its database's, which may not be the worker's. */
static void name_default_collation(const SourceWriter *writer, const char *collation)
{
    const Collation *usual = writer->config->collation;
    if (!collation || !usual || strcmp(collation_name(usual), collation) == 0)
        return;
    for (size_t i = 0; i < writer->table->column_count; i++) {
        DiscoveredColumn *column = &writer->table->columns[i];
        if (discovered_has_type(column) && column->has_default_collation)
            column->collation = collation;
    }
}

const char *source_file_text(Arena *arena, const Config *config, const Capture *capture,
                             DiscoveredTable *table)
{
    SourceWriter writer = { arena, config, table };
    Name name = table->name;
    const char *sql_name = quote_name(arena, name.name, is_plain(name.name));
    if (strcmp(name.schema, "public") != 0)
        sql_name = arena_printf(arena, "%s.%s",
                                quote_name(arena, name.schema, is_plain(name.schema)), sql_name);
    name_default_collation(&writer, capture->found.collation);
    Buf body = { 0 }, whole = { 0 };
    put_option(arena, "name", sql_name, &body);
    bool ok = put_columns(&writer, &body);
    put_options(&writer, capture, &body);
    for (size_t i = 0; i < table->warning_count; i++)
        put_comment(&whole, arena_printf(arena, "Warning: %s.", table->warnings[i]));
    buf_printf(&whole, "%s%s", whole.len ? "\n" : "", finish(arena, &body));
    const char *text = finish(arena, &whole);

    TypeList types = { 0 };
    for (size_t i = 0; i < table->column_count; i++)
        type_list_add(arena, &types, table->columns[i].type);
    Error err = { 0 };
    if (ok && !is_valid(&writer, &types, "source.conf", text, &err)) {
        discovered_table_warn(arena, table, "%s", err.message);
        ok = false;
    }
    error_clear(&err);
    return ok ? text : NULL;
}
