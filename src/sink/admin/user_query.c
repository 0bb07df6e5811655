/* Runs a user's query. Rows are fetched one by one, so only one is ever in memory. */
#include "admin_internal.h"
#include "freshet/sql/cast_types.h"
#include "freshet/types/json.h"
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
    /* The last setting ends the query if the worker is killed. Other systems may refuse it. */
    static const char timeouts[] =
        "SELECT pg_catalog.set_config('statement_timeout', $1, true),"
        "  pg_catalog.set_config('lock_timeout', '0', true),"
        "  CASE WHEN pg_catalog.version() LIKE '%linux%' AND"
        "    pg_catalog.current_setting('client_connection_check_interval', true) IS NOT NULL"
        "  THEN pg_catalog.set_config('client_connection_check_interval', '1s', true) END";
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
           PG_RUN(pg, timeouts, err, pg_number(pg, MIN(user_query->timeout_ms, INT32_MAX))) &&
           (writes || pg_run(pg, "SET TRANSACTION READ ONLY", err));
}

static bool check_result(Pg *pg, PGresult *result, const char *sql, Error *err)
{
    if (pg_set_result(pg, result, err))
        return true;
    pg_add_error_position(result, sql, err);
    return target_types_explain(err);
}

static void put_row(const PGresult *result, Buf *out)
{
    buf_put_byte(out, '[');
    for (int i = 0; i < PQnfields(result); i++) {
        buf_put_str(out, i ? "," : "");
        if (PQgetisnull(result, 0, i))
            buf_put_str(out, "null");
        else
            json_text_quote(bytes_of(PQgetvalue(result, 0, i), (size_t)PQgetlength(result, 0, i)),
                            out);
    }
    buf_put_byte(out, ']');
}

static bool fetch_rows(Pg *pg, const char *sql, RowSink *sink, Error *err)
{
    if (PQsendQueryParams(pg->conn, sql, 0, NULL, NULL, NULL, NULL, 0))
        PQsetSingleRowMode(pg->conn);
    Buf row = { 0 };
    bool ok = true;
    PGresult *result = NULL;
    while (ok && PQresultStatus(result = PQgetResult(pg->conn)) == PGRES_SINGLE_TUPLE) {
        row.len = 0;
        put_row(result, &row);
        PQclear(result);
        ok = sink->put(sink, buf_bytes(&row), err);
    }
    buf_free(&row);
    if (!ok) {
        pg_interrupt(pg);
        return false;
    }
    ok = check_result(pg, result, sql, err);
    while ((result = PQgetResult(pg->conn)))
        PQclear(result);
    return ok;
}

/* Describes the columns of `pg->result`. */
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

/* The columns come before the rows. Preparing takes the query's locks, so they cannot change. */
static bool begin_result(Pg *pg, const char *sql, RowSink *sink, Error *err)
{
    json_t *columns = json_array(), *head = json_pack("{so}", "columns", columns);
    bool ok = check_result(pg, PQprepare(pg->conn, "", sql, 0, NULL), sql, err) &&
              pg_set_result(pg, PQdescribePrepared(pg->conn, ""), err) &&
              describe_columns(pg, columns, err) && sink->begin(sink, head, err);
    json_decref(head);
    return ok;
}

bool admin_run_query(Admin *admin, const UserQuery *user_query, RowSink *sink, Error *err)
{
    Pg *pg = &admin->pg;
    const char *sql = user_query->sql;
    return admin_finish(admin, prepare(pg, user_query, err) && begin_result(pg, sql, sink, err) &&
                                   fetch_rows(pg, sql, sink, err) && pg_run(pg, "COMMIT", err));
}
