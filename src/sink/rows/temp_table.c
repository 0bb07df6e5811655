/*
 * Loads rows into temporary tables. rows_copy writes `freshet_key` with every row, so a table is
 * created with that column and loses it after the copy.
 */
#include "temp_table.h"

#include "columns.h"
#include "rows.h"

static bool create_with_rows(Pg *pg, const StagedTable *staged, Error *err)
{
    ColumnRules rules = { staged->collation, staged->is_trial ? TYPES_TRIAL : TYPES_FIXED, true };
    const char *columns = columns_definitions(pg, staged->schema, rules, err);
    const char *table = arena_printf(&pg->arena, "pg_temp.%s", staged->name);
    return columns &&
           pg_runf(pg, err, "CREATE TEMP TABLE %s (%s) ON COMMIT DROP", table, columns) &&
           rows_copy(pg, table, staged->schema, &staged->rows, err) &&
           pg_runf(pg, err, "ALTER TABLE %s DROP freshet_key", table);
}

bool temp_table_create(Pg *pg, const char *name, const Schema *schema, const char *collation,
                       Error *err)
{
    StagedTable empty = {
        .name = name, .schema = schema, .collation = collation, .is_trial = true
    };
    return create_with_rows(pg, &empty, err);
}

bool temp_table_add_key(Pg *pg, const char *name, const Schema *schema, const size_t *key,
                        size_t key_count, Error *err)
{
    const char *add = arena_printf(&pg->arena, "ALTER TABLE pg_temp.%s ADD PRIMARY KEY (%s)", name,
                                   columns_key_names(pg, schema, key, key_count));
    if (key_count == 0 || schema_is_standard(schema))
        return key_count == 0 || pg_run(pg, add, err);
    /* A stand-in type has no order, and so cannot be in a key. */
    if (pg_runf(pg, err, "SAVEPOINT adding_key; %s; RELEASE adding_key", add))
        return true;
    if (!error_is(err, SQLSTATE_UNDEFINED_OBJECT))
        return false;
    error_clear(err);
    return pg_run(pg, "ROLLBACK TO adding_key; RELEASE adding_key", err);
}

bool temp_table_stage(Pg *pg, const StagedTable *staged, Error *err)
{
    return create_with_rows(pg, staged, err) &&
           temp_table_add_key(pg, staged->name, staged->schema, staged->key, staged->key_count,
                              err) &&
           pg_runf(pg, err, "ANALYZE pg_temp.%s", staged->name);
}
