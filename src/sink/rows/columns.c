/* Builds the lists of columns that CREATE TABLE, COPY and PRIMARY KEY take. */
#include "columns.h"

#include "freshet/types/collation.h"

bool columns_find_collation(Pg *pg, const Collation *collation, const char **name, Error *err)
{
    static const char sql[] =
        "SELECT collname FROM pg_collation WHERE collname IN ($1, $2)"
        "  AND collnamespace = 'pg_catalog'::regnamespace"
        "  AND collencoding IN (-1, pg_char_to_encoding(getdatabaseencoding())) "
        "ORDER BY collname <> $1";
    if (!PG_RUN(pg, sql, err, collation->name, collation_canonical_name(collation)))
        return false;
    *name = pg_rows(pg) ? pg_text(pg, 0, "collname") : NULL;
    return true;
}

/* Writes nothing if the server has no such collation, so that the column gets the default. */
static bool put_collation(Pg *pg, const Collation *collation, Buf *out, Error *err)
{
    const char *name = NULL;
    if (collation && !columns_find_collation(pg, collation, &name, err))
        return false;
    if (name)
        buf_printf(out, " COLLATE %s", pg_identifier(pg, name));
    return true;
}

static bool put_column(Pg *pg, const Column *column, ColumnRules rules, Buf *out, Error *err)
{
    const char *type = target_column_type(pg, column, rules.types, rules.is_input, err);
    if (!type)
        return false;
    buf_printf(out, ", %s %s", pg_identifier(pg, column->name), type);
    if (!type_is_collatable(column->type.id) || target_type_is_stand_in(type))
        return true;
    if (rules.default_collation && !column->type.collation)
        buf_printf(out, " COLLATE %s", pg_identifier(pg, rules.default_collation));
    return put_collation(pg, column->type.collation, out, err);
}

const char *columns_definitions(Pg *pg, const Schema *schema, ColumnRules rules, Error *err)
{
    Buf list = { 0 };
    buf_put_str(&list, "\"freshet_key\" bytea");
    bool ok = true;
    for (size_t i = 0; ok && i < schema->count; i++) {
        ok = put_column(pg, &schema->columns[i], rules, &list, err);
    }
    const char *text = ok ? arena_string(&pg->arena, buf_bytes(&list)) : NULL;
    buf_free(&list);
    return text;
}

const char *columns_names(Pg *pg, const Schema *schema, bool with_key)
{
    Buf list = { 0 };
    if (with_key)
        buf_put_str(&list, "freshet_key");
    for (size_t i = 0; i < schema->count; i++)
        buf_printf(&list, "%s%s", list.len ? ", " : "", pg_identifier(pg, schema->columns[i].name));
    const char *text = arena_string(&pg->arena, buf_bytes(&list));
    buf_free(&list);
    return text;
}

const char *columns_key_names(Pg *pg, const Schema *schema, const size_t *key, size_t key_count)
{
    const char *list = "";
    for (size_t i = 0; i < key_count; i++)
        list = arena_printf(&pg->arena, "%s%s%s", list, i ? ", " : "",
                            pg_identifier(pg, schema->columns[key[i]].name));
    return list;
}
