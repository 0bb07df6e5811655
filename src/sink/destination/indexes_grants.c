/*
 * Passes a table's declared indexes, grants and comments, as JSON, to the procedure
 * freshet.furnish, which applies them. It remembers what it added, so it never removes what users
 * have added by hand.
 */
#include "freshet/catalog/table_extras.h"

#include "freshet/base/json_text.h"
#include "indexes_grants.h"

static json_t *describe_index(const IndexDef *index)
{
    json_t *columns = json_array();
    for (size_t i = 0; i < index->column_count; i++)
        json_array_append_new(columns, json_pack("[ob]", json_text(index->columns[i].name),
                                                 index->columns[i].descending));
    return json_pack("{so so}", "method", json_text(index->method), "columns", columns);
}

/* Writes the declarations as JSON, or nothing if there are none. */
static void describe(const TableDef *def, Buf *out)
{
    if (!def->extras && !def->description)
        return;
    const TableExtras *extras = def->extras ? def->extras : &(TableExtras){ 0 };
    json_t *comments = json_object(), *indexes = json_array(), *grantees = json_array();
    for (size_t i = 0; i < extras->comment_count; i++)
        json_object_set_new(comments, extras->comments[i].column,
                            json_text(extras->comments[i].text));
    if (def->description)
        json_object_set_new(comments, "", json_text(def->description));
    for (size_t i = 0; i < extras->index_count; i++)
        json_array_append_new(indexes, describe_index(&extras->indexes[i]));
    for (size_t i = 0; i < extras->grantee_count; i++)
        json_array_append_new(grantees, json_text(extras->grantees[i]));
    json_t *all =
        json_pack("{so so so}", "comments", comments, "indexes", indexes, "readers", grantees);
    json_put(out, all, JSON_COMPACT);
    json_decref(all);
}

static uint64_t hash_declarations(const TableDef *def)
{
    Buf text = { 0 };
    describe(def, &text);
    uint64_t hash = text.len ? hash_bytes(buf_bytes(&text), 0) : 0;
    buf_free(&text);
    return hash;
}

bool indexes_grants_are_outdated(const TableDef *def, const PublicationRecord *record)
{
    return record->view_query && !table_is_exported(def) &&
           record->indexes_grants_hash != hash_declarations(def);
}

bool indexes_grants_apply(Pg *pg, const TableDef *def, const PublicationRecord *record, Error *err)
{
    if (!indexes_grants_are_outdated(def, record))
        return true;
    Buf wanted = { 0 };
    describe(def, &wanted);
    bool ok = PG_RUN(pg, "CALL freshet.furnish($1, $2, $3)", err, record->id,
                     wanted.len ? buf_str(&wanted) : NULL,
                     pg_number(pg, (int64_t)hash_declarations(def)));
    buf_free(&wanted);
    return ok;
}

bool indexes_grants_check(Pg *pg, const TargetTable *table, Error *err)
{
    const TableExtras *extras = table->def->extras;
    if (!extras)
        return true;
    for (size_t i = 0; i < extras->grantee_count; i++) {
        if (!PG_RUN(
                pg,
                "SELECT WHERE $1 = 'public' OR EXISTS (SELECT FROM pg_roles WHERE rolname = $1)",
                err, extras->grantees[i]))
            return false;
        if (!pg_rows(pg))
            return error_set(err, SQLSTATE_UNDEFINED_OBJECT, "role \"%s\" does not exist",
                             extras->grantees[i]);
    }
    const char *column =
        table->keyed ? table_extras_unknown_column(extras, &table->keyed->schema) : NULL;
    return !column ||
           error_set(err, SQLSTATE_UNDEFINED_COLUMN, "dynamic table \"%s\" has no column \"%s\"",
                     table->def->name.display, column);
}
