/*
 * Runs a user's query and returns its rows as JSON. Rows are fetched one by one, so a result that
 * exceeds the limits is refused before it fills memory.
 */
#include "admin_internal.h"
#include "freshet/sql/cast_types.h"
#include "sink/publish/id_mappings.h"
#include "sink/rows/temp_table.h"
#include "sink/types/target_types.h"

static bool provide_types(Pg *pg, const UserQuery *user_query, Error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < user_query->staged_count; i++)
        ok = target_types_extend(pg, user_query->staged[i].schema, NULL, err);
    const TypeSet *casts = query_cast_types(&pg->arena, user_query->types, user_query->sql);
    return ok && target_types_extend(pg, &(Schema){ 0 }, casts, err);
}

static bool prepare(Pg *pg, const UserQuery *user_query, Error *err)
{
    static const char timeouts[] = "SELECT pg_catalog.set_config('statement_timeout', $1, true),"
                                   "  pg_catalog.set_config('lock_timeout', '0', true)";
    TableDef def = { .name.schema = "public", .mappings = user_query->mappings };
    bool writes = def.mappings.count > 0;
    bool ok =
        pg_connect(pg, err) && provide_types(pg, user_query, err) &&
        (!writes ||
         id_allocation_run(pg, &(IdAllocation){ .table = &(TargetTable){ .def = &def } }, err)) &&
        pg_run(pg, "BEGIN", err);
    for (size_t i = 0; ok && i < user_query->staged_count; i++)
        ok = temp_table_stage(pg, &user_query->staged[i], err);
    return ok && pg_use_user_settings(pg, user_query->timezone, "freshet", err) &&
           target_types_find_operators(pg, err) &&
           PG_RUN(pg, timeouts, err, pg_number(pg, user_query->timeout_ms)) &&
           (writes || pg_run(pg, "SET TRANSACTION READ ONLY", err));
}

static json_t *row_of(const PGresult *result, size_t *bytes)
{
    json_t *row = json_array();
    for (int i = 0; i < PQnfields(result); i++) {
        *bytes += (size_t)PQgetlength(result, 0, i) + sizeof(json_t);
        json_array_append_new(
            row, PQgetisnull(result, 0, i) ? json_null() : json_string(PQgetvalue(result, 0, i)));
    }
    return row;
}

/* Afterwards `pg->result` describes the columns. */
static bool fetch_rows(Pg *pg, const char *sql, json_t *rows, Error *err)
{
    if (PQsendQueryParams(pg->conn, sql, 0, NULL, NULL, NULL, NULL, 0))
        PQsetSingleRowMode(pg->conn);
    size_t bytes = 0;
    PGresult *result;
    while (PQresultStatus(result = PQgetResult(pg->conn)) == PGRES_SINGLE_TUPLE) {
        json_array_append_new(rows, row_of(result, &bytes));
        PQclear(result);
        if (json_array_size(rows) > USER_QUERY_MAX_ROWS || bytes > USER_QUERY_MAX_BYTES) {
            error_fill(err, SQLSTATE_LIMIT_EXCEEDED, "a result can have at most %d rows and %d MiB",
                       USER_QUERY_MAX_ROWS, USER_QUERY_MAX_BYTES >> 20);
            error_hint(err, "Add a LIMIT, or query the target with psql.");
            return false;
        }
    }
    bool ok = pg_set_result(pg, result, err);
    if (!ok)
        pg_add_error_position(result, sql, err);
    while ((result = PQgetResult(pg->conn)))
        PQclear(result);
    return ok;
}

static bool describe_columns(Pg *pg, json_t *columns, Error *err)
{
    static const char sql[] = "SELECT format_type(type, modifier) AS type "
                              "FROM unnest($1::oid[], $2::int[]) AS c (type, modifier)";
    Buf types = { 0 }, modifiers = { 0 };
    for (int i = 0; i < PQnfields(pg->result); i++) {
        json_array_append_new(columns, json_pack("{ss}", "name", PQfname(pg->result, i)));
        buf_printf(&types, "%s%u", i ? "," : "", PQftype(pg->result, i));
        buf_printf(&modifiers, "%s%d", i ? "," : "", PQfmod(pg->result, i));
    }
    bool ok = PG_RUN(pg, sql, err, arena_printf(&pg->arena, "{%s}", buf_str(&types)),
                     arena_printf(&pg->arena, "{%s}", buf_str(&modifiers)));
    for (size_t i = 0; ok && i < pg_rows(pg); i++)
        json_object_set_new(json_array_get(columns, i), "type",
                            json_string(pg_text(pg, i, "type")));
    buf_free(&types);
    buf_free(&modifiers);
    return ok;
}

json_t *admin_run_query(Admin *admin, const UserQuery *user_query, Error *err)
{
    Pg *pg = &admin->pg;
    json_t *columns = json_array(), *rows = json_array();
    json_t *result = json_pack("{soso}", "columns", columns, "rows", rows);
    bool ok = prepare(pg, user_query, err) &&
              (fetch_rows(pg, user_query->sql, rows, err) || target_types_explain(err)) &&
              describe_columns(pg, columns, err) && pg_run(pg, "COMMIT", err);
    if (admin_finish(admin, ok))
        return result;
    json_decref(result);
    return NULL;
}
