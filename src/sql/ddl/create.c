/*
 * Parses CREATE SOURCE and CREATE DYNAMIC TABLE, which PostgreSQL's grammar lacks. This file reads
 * only their outer structure, from PostgreSQL's tokens. The columns and the query become options of
 * the RawDef, as in a .conf file, and go through PostgreSQL's grammar later.
 */
#include "reader.h"

static bool read_relation(DdlReader *reader, OnConflict *on_conflict)
{
    if (next_is(reader, 0, "IF") && next_is(reader, 1, "NOT")) {
        reader->at += 2;
        if (!expect(reader, "EXISTS"))
            return false;
        if (*on_conflict == CONFLICT_FAIL)
            *on_conflict = CONFLICT_SKIP;
    }
    if (next_is(reader, 0, "AS"))
        return fail_expected(reader, "a name");
    return read_qualified(reader, &reader->raw_def->name, &reader->raw_def->place);
}

static bool skip_parentheses(DdlReader *reader)
{
    if (!expect(reader, "("))
        return false;
    for (int depth = 1; depth > 0; reader->at++) {
        if (reader->at == reader->end)
            return fail_expected(reader, "\")\"");
        depth += token_is(reader->at, "(") - token_is(reader->at, ")");
    }
    return true;
}

/* Reads a list of names in parentheses, and stores it as the value of an option. */
static bool read_columns_option(DdlReader *reader, const char *option)
{
    Span name = span_at_cursor(reader, option), column;
    if (!expect(reader, "("))
        return false;
    size_t from = span_at_cursor(reader, NULL).offset;
    do {
        if (!read_name(reader, &column))
            return false;
    } while (skip_if(reader, ","));
    raw_def_add_option(reader->arena, reader->raw_def, name,
                       span_between(reader, from, token_end(reader->at - 1)));
    return skip_if(reader, ")") || fail_expected(reader, "\",\" or \")\"");
}

static bool at_distribution(const DdlReader *reader)
{
    return next_is(reader, 0, "DISTRIBUTED") &&
           (next_is(reader, 1, "BY") || next_is(reader, 1, "RANDOMLY") ||
            next_is(reader, 1, "REPLICATED"));
}

/* The target is a single server, so DISTRIBUTED RANDOMLY and REPLICATED are ignored. */
static bool read_distribution(DdlReader *reader)
{
    if (!at_distribution(reader))
        return true;
    reader->at += 2;
    return !token_is(reader->at - 1, "BY") || read_columns_option(reader, "distributed_by");
}

static bool at_partitioning(const DdlReader *reader)
{
    return next_is(reader, next_is(reader, 0, "LOGICAL"), "PARTITION");
}

static bool read_partitioning(DdlReader *reader)
{
    const char *syntax_hint = reader->syntax_hint;
    reader->syntax_hint = "Write PARTITION BY LIST (column).";
    skip_if(reader, "LOGICAL");
    bool ok = expect(reader, "PARTITION") && expect(reader, "BY") && expect(reader, "LIST") &&
              read_columns_option(reader, "partition_by");
    reader->syntax_hint = syntax_hint;
    return ok;
}

/* How the upstream table is partitioned does not show in its events. */
static bool skip_partitioning(DdlReader *reader)
{
    if (!at_partitioning(reader))
        return true;
    Span place = span_at_cursor(reader, NULL);
    span_notice(&place, "PARTITION BY has no effect on a source");
    while (reader->at < reader->end && !next_is(reader, 0, "("))
        reader->at++;
    return skip_parentheses(reader);
}

static bool read_source(DdlReader *reader, OnConflict *on_conflict)
{
    reader->syntax_hint = SOURCE_SYNTAX_HINT;
    reader->raw_def->kind = DEF_SOURCE;
    if (!read_relation(reader, on_conflict))
        return false;
    if (next_is(reader, 0, "AS"))
        return refuse(reader, "a source cannot have a query", TABLE_SYNTAX_HINT);
    Span name = span_at_cursor(reader, "columns");
    if (!skip_parentheses(reader))
        return false;
    raw_def_add_option(reader->arena, reader->raw_def, name,
                       span_between(reader, name.offset + 1, reader->at[-1].offset));
    return skip_partitioning(reader) && (!skip_if(reader, "WITH") || read_options(reader)) &&
           read_distribution(reader) && expect_end(reader);
}

static bool read_column_name(DdlReader *reader)
{
    RawDef *raw_def = reader->raw_def;
    Span name;
    if (!read_name(reader, &name))
        return false;
    if (raw_def->column_name_count == DDL_MAX_COLUMNS)
        return span_error(&name, reader->err, SQLSTATE_LIMIT_EXCEEDED,
                          "a table can have at most %d columns", DDL_MAX_COLUMNS);
    for (size_t i = 0; i < raw_def->column_name_count; i++) {
        if (strcmp(raw_def->column_names[i].text, name.text) == 0)
            return span_error(&name, reader->err, SQLSTATE_DUPLICATE_COLUMN,
                              "column \"%s\" specified more than once", name.text);
    }
    *ARENA_PUSH(reader->arena, raw_def->column_names, raw_def->column_name_count) = name;
    return true;
}

static bool read_column_names(DdlReader *reader)
{
    do {
        if (!read_column_name(reader))
            return false;
    } while (skip_if(reader, ","));
    return skip_if(reader, ")") || fail_expected(reader, "\",\" or \")\"");
}

static bool read_table_clause(DdlReader *reader)
{
    Span name = span_at_cursor(reader, "schedule");
    Span value;
    if (skip_if(reader, "WITH"))
        return read_options(reader);
    if (at_partitioning(reader))
        return read_partitioning(reader);
    if (at_distribution(reader))
        return read_distribution(reader);
    if (!skip_if(reader, "SCHEDULE"))
        return fail_expected(reader, "\"AS\"");
    if (!read_string(reader, &value))
        return false;
    raw_def_add_option(reader->arena, reader->raw_def, name, value);
    return true;
}

/*
 * Whether the reader is at the end, or at the clauses after a query. It looks ahead because WITH
 * DATA could also open a common table expression named "data".
 */
static bool at_query_end(const DdlReader *reader)
{
    DdlReader rest = *reader;
    if (skip_if(&rest, "WITH")) {
        skip_if(&rest, "NO");
        if (!skip_if(&rest, "DATA"))
            return false;
    }
    return rest.at == rest.end || at_distribution(&rest);
}

bool read_data_clause(DdlReader *reader)
{
    if (!skip_if(reader, "WITH"))
        return true;
    reader->raw_def->no_data = skip_if(reader, "NO");
    return expect(reader, "DATA");
}

bool read_query(DdlReader *reader)
{
    Span name = span_at_cursor(reader, "query");
    if (at_query_end(reader))
        return fail_expected(reader, "a query");
    for (; !at_query_end(reader); reader->at++) {
        bool next_statement = next_is(reader, 0, "CREATE") &&
                              (next_is(reader, 1, "DYNAMIC") || next_is(reader, 1, "SOURCE") ||
                               next_is(reader, 1, "TABLE"));
        if (next_statement)
            return fail_expected(reader, "\";\"");
    }
    raw_def_add_option(reader->arena, reader->raw_def, name,
                       span_between(reader, name.offset, token_end(reader->at - 1)));
    return read_data_clause(reader) && read_distribution(reader) && expect_end(reader);
}

static bool read_table(DdlReader *reader, OnConflict *on_conflict)
{
    reader->syntax_hint = TABLE_SYNTAX_HINT;
    reader->raw_def->kind = DEF_TABLE;
    if (!expect(reader, "DYNAMIC") || !expect(reader, "TABLE") ||
        !read_relation(reader, on_conflict) || (skip_if(reader, "(") && !read_column_names(reader)))
        return false;
    while (!skip_if(reader, "AS")) {
        if (!read_table_clause(reader))
            return false;
    }
    return read_query(reader);
}

static const char *hint_for_statement(const DdlReader *reader)
{
    static const struct {
        const char *words[5];
        const char *hint;
    } hints[] = {
        { { "INSERT", "UPDATE", "DELETE", "TRUNCATE", "COPY" }, UPSTREAM_HINT },
        { { "ALTER", "DROP" },
          "Edit or remove the CREATE statement. A source's PRIMARY KEY goes among its columns." },
        { { "SELECT", "WITH", "VALUES" }, TABLE_SYNTAX_HINT },
        { { "REFRESH" }, "Run it with freshet sql. A table also refreshes by itself." },
    };
    for (size_t i = 0; i < COUNT_OF(hints); i++) {
        for (size_t j = 0; j < COUNT_OF(hints[i].words) && hints[i].words[j]; j++) {
            if (next_is(reader, 0, hints[i].words[j]))
                return hints[i].hint;
        }
    }
    if (next_is(reader, 0, "VIEW") || next_is(reader, 0, "MATERIALIZED"))
        return TABLE_SYNTAX_HINT;
    return "A file of definitions holds CREATE SOURCE, CREATE TABLE and CREATE DYNAMIC TABLE.";
}

static bool refuse_in_file(const DdlReader *reader)
{
    return refuse(reader, "this statement is not supported in a file of definitions",
                  hint_for_statement(reader));
}

bool read_create(DdlReader *reader, OnConflict *on_conflict)
{
    reader->syntax_hint = TABLE_SYNTAX_HINT;
    *on_conflict = skip_if(reader, "OR") ? CONFLICT_REPLACE : CONFLICT_FAIL;
    if (*on_conflict == CONFLICT_REPLACE && !expect(reader, "REPLACE"))
        return false;
    if (skip_if(reader, "SOURCE") || skip_if(reader, "TABLE"))
        return read_source(reader, on_conflict);
    if (next_is(reader, 0, "DYNAMIC"))
        return read_table(reader, on_conflict);
    if (reader->document->is_statement)
        return refuse(reader, "Freshet creates only sources and dynamic tables", TABLE_SYNTAX_HINT);
    return refuse_in_file(reader);
}

bool ddl_parse(Arena *arena, const Document *document, RawDef **raw_defs, size_t *count, Error *err)
{
    SqlTokens tokens;
    *raw_defs = NULL;
    *count = 0;
    if (!read_tokens(arena, document, &tokens, err))
        return false;
    for (size_t first = 0, end = 0; first < tokens.count; first = ++end) {
        while (end < tokens.count && !token_is(&tokens.items[end], ";"))
            end++;
        if (end == first)
            continue;
        DdlReader reader = { .arena = arena,
                             .document = document,
                             .at = tokens.items + first,
                             .end = tokens.items + end,
                             .raw_def = ARENA_PUSH(arena, *raw_defs, *count),
                             .err = err };
        *reader.raw_def = (RawDef){ 0 };
        OnConflict ignored;
        if (!(skip_if(&reader, "CREATE") ? read_create(&reader, &ignored)
                                         : refuse_in_file(&reader)))
            return false;
    }
    return true;
}
