/*
 * Parses CREATE SOURCE and CREATE DYNAMIC TABLE, which PostgreSQL's grammar lacks. This file reads
 * only their outer structure, from PostgreSQL's tokens. The columns and the query become options of
 * the RawDef, as in a .conf file, and go through PostgreSQL's grammar later.
 */
#include "reader.h"

bool read_relation(DdlReader *reader, OnConflict *on_conflict)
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
bool read_distribution(DdlReader *reader)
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

bool read_partition_key(DdlReader *reader, Span *key)
{
    if (!at_partitioning(reader))
        return true;
    while (reader->at < reader->end && !next_is(reader, 0, "("))
        reader->at++;
    size_t from = span_at_cursor(reader, NULL).offset + 1;
    if (!skip_parentheses(reader))
        return false;
    *key = span_between(reader, from, reader->at[-1].offset);
    return true;
}

bool read_columns(DdlReader *reader)
{
    if (next_is(reader, 0, "AS"))
        return refuse(reader, "a source cannot have a query", TABLE_SYNTAX_HINT);
    Span name = span_at_cursor(reader, "columns");
    if (!skip_parentheses(reader))
        return false;
    raw_def_add_option(reader->arena, reader->raw_def, name,
                       span_between(reader, name.offset + 1, reader->at[-1].offset));
    return true;
}

static bool read_source(DdlReader *reader, OnConflict *on_conflict)
{
    reader->syntax_hint = SOURCE_SYNTAX_HINT;
    reader->raw_def->kind = DEF_SOURCE;
    Span partition_key = { 0 };
    if (!read_relation(reader, on_conflict) || !read_columns(reader) ||
        !read_partition_key(reader, &partition_key))
        return false;
    if (partition_key.text)
        span_notice(&partition_key, NO_PARTITIONS_NOTICE);
    return (!skip_if(reader, "WITH") || read_options(reader)) && read_distribution(reader) &&
           expect_end(reader);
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
    return refuse(reader, "Freshet creates only sources, dynamic tables, enums and domains",
                  TABLE_SYNTAX_HINT);
}
