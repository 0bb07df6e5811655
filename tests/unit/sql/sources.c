/* Builds the test sources from their DDL, which the oracle test also gives to PostgreSQL. */
#include "unit/sql/sources.h"

#include <stdlib.h>

#include "freshet/sql/parse.h"

const char sources_ddl[] =
    "CREATE TABLE orders (id int PRIMARY KEY, customer int NOT NULL, quantity smallint,"
    " points bigint, price numeric(10,2), rate numeric, weight real, score float8, paid boolean,"
    " region text, status varchar(8) NOT NULL, code char(3), due date, placed timestamp,"
    " seen timestamptz, wait interval, \"Mixed Case\" text);"
    "CREATE TABLE stock (depot bigint NOT NULL, item varchar(20) NOT NULL, units int,"
    " PRIMARY KEY (depot, item));"
    "CREATE TABLE visits (page text, visitor int);"
    "CREATE TABLE notes (id int PRIMARY KEY, raw json, body jsonb);"
    "CREATE TABLE sales.leads (met timestamp PRIMARY KEY, name text);";

static void add_column(Arena *arena, SourceDef *source, const json_t *fields)
{
    Column *column = ARENA_PUSH(arena, source->schema.columns, source->schema.count);
    const json_t *constraints = json_object_get(fields, "constraints");
    *column = (Column){ .name = arena_strdup(arena, field_text(fields, "colname")),
                        .nullable = constraints == NULL };
    Error err = { 0 };
    if (!parse_type(arena, NULL, json_object_get(fields, "typeName"), &column->type, &err))
        abort();
    if (field_is(node_fields(json_array_get(constraints, 0)), "contype", "CONSTR_PRIMARY"))
        *ARENA_PUSH(arena, source->key, source->key_count) = source->schema.count - 1;
}

static SourceDef read_source(Arena *arena, const json_t *fields)
{
    const json_t *relation = json_object_get(fields, "relation");
    const char *schema = field_text(relation, "schemaname");
    const char *name = arena_strdup(arena, field_text(relation, "relname"));
    SourceDef source = { .name = { "public", name, name } };
    if (schema)
        source.name =
            (Name){ arena_strdup(arena, schema), name, arena_printf(arena, "%s.%s", schema, name) };
    const json_t *elements = json_object_get(fields, "tableElts");
    for (size_t i = 0; i < json_array_size(elements); i++) {
        const json_t *element = json_array_get(elements, i);
        if (node_as(element, "ColumnDef"))
            add_column(arena, &source, node_fields(element));
        /*
         * In `sources_ddl`, a key of several columns always consists of the table's first columns.
         */
        for (size_t k = 0; k < json_array_size(json_object_get(node_fields(element), "keys")); k++)
            *ARENA_PUSH(arena, source.key, source.key_count) = k;
    }
    return source;
}

QueryInput input_over_sources(Arena *arena, const char *text)
{
    Error err = { 0 };
    json_t *statements = parse_sql(bytes_str(sources_ddl), &err);
    size_t count = json_array_size(statements);
    SourceDef *sources = ARENA_NEW(arena, SourceDef, count);
    for (size_t i = 0; i < count; i++)
        sources[i] = read_source(arena, node_fields(json_array_get(statements, i)));
    json_decref(statements);
    return (QueryInput){ .text = text, .sources = sources, .source_count = count };
}

const PlanNode *plan_over_sources(Arena *arena, const char *text, Error *err)
{
    QueryInput input = input_over_sources(arena, text);
    return query_plan(arena, &input, err);
}
