/* Reads a CREATE TABLE of the upstream database, which in a file declares a source. */
#include "script_internal.h"

/* How PostgreSQL stores a table. The other names in WITH (...) are options of the source. */
static bool is_storage_parameter(const char *name)
{
    static const char *const starts[] = {
        "autovacuum_",      "fillfactor", "log_auto",           "oids",
        "parallel_workers", "toast",      "user_catalog_table", "vacuum_",
    };
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (strncmp(name, starts[i], strlen(starts[i])) == 0)
            return true;
    }
    return false;
}

static bool read_with(DdlReader *reader)
{
    RawDef *raw_def = reader->raw_def;
    if (!read_options(reader))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < raw_def->option_count; i++) {
        if (!is_storage_parameter(raw_def->options[i].name.text))
            raw_def->options[kept++] = raw_def->options[i];
    }
    raw_def->option_count = kept;
    return true;
}

static bool read_inherits(DdlReader *reader, ScriptRelation *table)
{
    Span place;
    if (!expect(reader, "("))
        return false;
    do {
        if (!read_qualified(
                reader, ARENA_PUSH(reader->arena, table->inherits, table->inherit_count), &place))
            return false;
    } while (skip_if(reader, ","));
    return skip_if(reader, ")") || fail_expected(reader, "\",\" or \")\"");
}

/* Which rows a partition holds does not matter, since its events are the same either way. */
static bool skip_bounds(DdlReader *reader)
{
    if (skip_if(reader, "DEFAULT"))
        return true;
    if (!expect(reader, "FOR") || !expect(reader, "VALUES"))
        return false;
    if (skip_if(reader, "FROM"))
        return skip_parentheses(reader) && expect(reader, "TO") && skip_parentheses(reader);
    return (skip_if(reader, "WITH") || expect(reader, "IN")) && skip_parentheses(reader);
}

static bool read_partition(DdlReader *reader, ScriptRelation *table)
{
    Span place;
    if (!read_qualified(reader, &table->partition_of, &place) ||
        (next_is(reader, 0, "(") && !read_columns(reader)))
        return false;
    table->is_default = next_is(reader, 0, "DEFAULT");
    return skip_bounds(reader);
}

static bool read_clauses(DdlReader *reader, ScriptRelation *table)
{
    Span name;
    if (next_is(reader, 0, "OF"))
        return refuse(reader, "a source cannot take its columns from a type", "List the columns.");
    if (!(skip_any(reader, "PARTITION OF") ? read_partition(reader, table) : read_columns(reader)))
        return false;
    if (skip_if(reader, "INHERITS") && !read_inherits(reader, table))
        return false;
    table->is_by_list = next_are(reader, "PARTITION BY LIST");
    return read_partition_key(reader, &table->partition_key) &&
           (!skip_if(reader, "USING") || read_name(reader, &name)) &&
           (!skip_if(reader, "WITH") || read_with(reader)) &&
           (!skip_if(reader, "TABLESPACE") || read_name(reader, &name)) &&
           read_distribution(reader) && expect_end(reader);
}

void script_set_obstacle(Arena *arena, ScriptRelation *relation, Error *err)
{
    relation->obstacle = arena_printf(arena, "cannot be a source: %s (%s)", err->message,
                                      err->place ? err->place : "");
    relation->remedy = arena_printf(
        arena, "%s%sA source of the same name in another file takes the place of this table.",
        err->hint ? err->hint : "", err->hint ? " " : "");
    error_clear(err);
}

bool read_upstream_table(ScriptStatement *statement)
{
    DdlReader *reader = statement->reader;
    ScriptRelation *table = script_add_relation(statement->script);
    table->is_table = true;
    table->is_dumped = statement->is_dumped;
    if (token_is(reader->at - 2, "UNLOGGED"))
        table->obstacle = "is unlogged, so it has no change events";
    reader->raw_def = &table->raw_def;
    reader->syntax_hint = SOURCE_SYNTAX_HINT;
    if (!read_relation(reader, &(OnConflict){ CONFLICT_FAIL }))
        return false;
    if (read_clauses(reader, table))
        return true;
    if (!table->is_dumped)
        return false;
    script_set_obstacle(reader->arena, table, reader->err);
    return statement_pass_over(statement);
}
