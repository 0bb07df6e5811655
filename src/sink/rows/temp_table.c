/*
 * Loads rows into temporary tables. rows_copy writes `freshet_key` with every row, so a table is
 * created with that column and loses it after the copy.
 */
#include "temp_table.h"

#include "columns.h"
#include "rows.h"

static bool create_with_rows(Pg *pg, const StagedTable *staged, Error *err)
{
    const char *columns = columns_definitions(pg, staged->schema, staged->collation, err);
    const char *table = arena_printf(&pg->arena, "pg_temp.%s", staged->name);
    return columns &&
           pg_runf(pg, err, "CREATE TEMP TABLE %s (%s) ON COMMIT DROP", table, columns) &&
           rows_copy(pg, table, staged->schema, &staged->rows, err) &&
           pg_runf(pg, err, "ALTER TABLE %s DROP freshet_key", table);
}

bool temp_table_create(Pg *pg, const char *name, const Schema *schema, const char *collation,
                       Error *err)
{
    StagedTable empty = { .name = name, .schema = schema, .collation = collation };
    return create_with_rows(pg, &empty, err);
}

bool temp_table_add_key(Pg *pg, const char *name, const Schema *schema, const size_t *key,
                        size_t key_count, Error *err)
{
    return key_count == 0 || pg_runf(pg, err, "ALTER TABLE pg_temp.%s ADD PRIMARY KEY (%s)", name,
                                     columns_key_names(pg, schema, key, key_count));
}

bool temp_table_stage(Pg *pg, const StagedTable *staged, Error *err)
{
    return create_with_rows(pg, staged, err) &&
           temp_table_add_key(pg, staged->name, staged->schema, staged->key, staged->key_count,
                              err) &&
           pg_runf(pg, err, "ANALYZE pg_temp.%s", staged->name);
}
