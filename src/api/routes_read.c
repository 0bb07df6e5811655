/*
 * The routes that only read: status, history and rows. Answers come from the engine where it knows
 * them, and otherwise from the target.
 */
#include "config.h"
#include "forward.h"
#include "freshet/base/json_text.h"
#include "freshet/catalog/name.h"
#include "freshet/engine/describe.h"
#include "freshet/engine/precompile.h"
#include "freshet/sink/inspect.h"
#include "route.h"
#include "statement.h"

enum { DEFAULT_LIMIT = 100 };

/* Adds to the report's "worker" what the engine does not know. Returns that member. */
static json_t *add_worker_identity(Service *service, const json_t *report)
{
    const JsonMember members[] = {
        { "name", json_text(service_config(service)->name) },
        { "version", json_string(PACKAGE_VERSION) },
        { "state", json_string(service_is_ready(service) ? "running" : "starting") },
        { 0 },
    };
    return json_add(json_object_get(report, "worker"), members);
}

static bool get_worker(ApiRequest *request, Error *err)
{
    Service *service = request->service;
    const json_t *report = request_keep(
        request, service_is_ready(service) ? describe_health(service, err)
                                           : json_pack("{s{sb}}", "worker", "healthy", false));
    return report && reply_json(request, json_incref(add_worker_identity(service, report)));
}

static bool get_status(ApiRequest *request, Error *err)
{
    json_t *status = forward_describe_all(request, err);
    if (status)
        add_worker_identity(request->service, status);
    return reply_json(request, status);
}

static bool reply_without(ApiRequest *request, const char *kind, Error *err)
{
    json_t *all = forward_describe_all(request, err);
    json_object_del(all, kind);
    json_object_del(all, "worker");
    return reply_json(request, all);
}

static bool get_sources(ApiRequest *request, Error *err)
{
    return reply_without(request, "tables", err);
}

static bool get_tables(ApiRequest *request, Error *err)
{
    return reply_without(request, "sources", err);
}

static bool get_source(ApiRequest *request, Error *err)
{
    return reply_json(request, describe_source(request->service, request->captures[0], err));
}

static bool get_table(ApiRequest *request, Error *err)
{
    return reply_json(request, describe_table(request->service, request->captures[0], err));
}

static bool read_limit(ApiRequest *request, size_t *limit, Error *err)
{
    *limit = DEFAULT_LIMIT;
    return request_query_count(request, "limit", INSPECT_MAX_ROWS, limit, err);
}

static bool get_errors(ApiRequest *request, Error *err)
{
    size_t limit;
    return read_limit(request, &limit, err) &&
           reply_json(request,
                      describe_failing_rows(request->service, request->captures[0], limit, err));
}

/* The table that the path names, valid as long as the request. */
static const ProjectTable *find_table(ApiRequest *request, Error *err)
{
    return project_table(request_project(request), request->captures[0], err);
}

static bool get_history(ApiRequest *request, Error *err)
{
    const ProjectTable *table = NULL;
    size_t limit;
    if (!read_limit(request, &limit, err) ||
        (request->captures[0] && !(table = find_table(request, err))))
        return false;
    return reply_json(request, inspect_history(service_config(request->service),
                                               table ? &table->def.name : NULL, limit, err));
}

static bool get_activity(ApiRequest *request, Error *err)
{
    const ProjectTable *table = find_table(request, err);
    return table && reply_json(request, inspect_activity(service_config(request->service),
                                                         table->def.name, err));
}

static bool get_partitions(ApiRequest *request, Error *err)
{
    const ProjectTable *table = find_table(request, err);
    return table && reply_json(request, inspect_partitions(service_config(request->service),
                                                           table->def.name, err));
}

static void put_page_query(const ProjectTable *table, size_t limit, size_t offset, Buf *out)
{
    buf_put_str(out, "SELECT * FROM ");
    name_quote(table->def.name, out);
    UniqueKey key = precompile_key(precompile_plan(table));
    for (size_t i = 0; i < key.count; i++)
        buf_printf(out, "%s%zu", i ? ", " : " ORDER BY ", key.columns[i] + 1);
    buf_printf(out, " LIMIT %zu OFFSET %zu", limit, offset);
}

static bool get_rows(ApiRequest *request, Error *err)
{
    const ProjectTable *table = find_table(request, err);
    size_t limit, offset = 0;
    if (!table || !read_limit(request, &limit, err) ||
        !request_query_count(request, "offset", INT32_MAX, &offset, err))
        return false;
    Buf sql = { 0 };
    put_page_query(table, limit, offset, &sql);
    bool ok = reply_statement(request, buf_str(&sql), NULL, err);
    buf_free(&sql);
    return ok;
}

const Route routes_read[] = {
    { "GET", "/api/v1/worker", .handle = get_worker },
    { "GET", "/api/v1/status", .handle = get_status },
    { "GET", "/api/v1/history", .handle = get_history },
    { "GET", "/api/v1/sources", .handle = get_sources },
    { "GET", "/api/v1/sources/{name}", get_source, .needs_owner = true },
    { "GET", "/api/v1/tables", .handle = get_tables },
    { "GET", "/api/v1/tables/{name}", get_table, .needs_owner = true },
    { "GET", "/api/v1/tables/{name}/rows", .handle = get_rows },
    { "GET", "/api/v1/tables/{name}/errors", get_errors, .needs_owner = true },
    { "GET", "/api/v1/tables/{name}/history", .handle = get_history },
    { "GET", "/api/v1/tables/{name}/activity", .handle = get_activity },
    { "GET", "/api/v1/tables/{name}/partitions", .handle = get_partitions },
    { 0 },
};
