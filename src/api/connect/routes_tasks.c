/*
 * Kafka Connect's routes for a running connector: its status, its topics and its offsets, and
 * pausing and restarting it.
 */
#include <microhttpd.h>

#include "api/route.h"
#include "connector.h"
#include "freshet/base/json_text.h"
#include "freshet/engine/control.h"
#include "freshet/engine/repair.h"
#include <strings.h>

typedef struct DescribedConnector {
    const RawDef *raw_def;
    const json_t *summary;
} DescribedConnector;

static bool find_connector(ApiRequest *request, DescribedConnector *connector, Error *err)
{
    return (connector->raw_def = connector_of(request, err)) &&
           (connector->summary = connector_describe(request, connector->raw_def, err));
}

static bool get_status(ApiRequest *request, Error *err)
{
    DescribedConnector connector;
    return find_connector(request, &connector, err) &&
           reply_json(request, connector_status(connector.raw_def, connector.summary));
}

static bool find_task(ApiRequest *request, DescribedConnector *connector, Error *err)
{
    if (!find_connector(request, connector, err))
        return false;
    return (strcmp(request->captures[1], "0") == 0 && !connector_is_stopped(connector->summary)) ||
           error_set(err, SQLSTATE_UNDEFINED_TABLE, "the connector has no task %.20s",
                     request->captures[1]);
}

static bool get_task_status(ApiRequest *request, Error *err)
{
    DescribedConnector connector;
    if (!find_task(request, &connector, err))
        return false;
    const json_t *status =
        request_keep(request, connector_status(connector.raw_def, connector.summary));
    return reply_json(request, json_incref(json_array_get(json_object_get(status, "tasks"), 0)));
}

bool connector_hold(ApiRequest *request, const RawDef *raw_def, Hold hold, Error *err)
{
    return (raw_def->kind == DEF_TABLE ? control_set_hold : repair_set_hold)(
        request->service, raw_def->name.display, hold, err);
}

static bool set_hold(ApiRequest *request, Hold hold, unsigned status, Error *err)
{
    const RawDef *raw_def = connector_of(request, err);
    return raw_def && connector_hold(request, raw_def, hold, err) && reply_empty(request, status);
}

static bool put_pause(ApiRequest *request, Error *err)
{
    return set_hold(request, HOLD_PAUSED, MHD_HTTP_ACCEPTED, err);
}

static bool put_resume(ApiRequest *request, Error *err)
{
    return set_hold(request, HOLD_NONE, MHD_HTTP_ACCEPTED, err);
}

static bool put_stop(ApiRequest *request, Error *err)
{
    return set_hold(request, HOLD_STOPPED, MHD_HTTP_NO_CONTENT, err);
}

static bool query_is_true(ApiRequest *request, const char *name)
{
    const char *value = request_query(request, name);
    return value && strcasecmp(value, "true") == 0;
}

static bool post_restart(ApiRequest *request, Error *err)
{
    DescribedConnector connector;
    if (!find_connector(request, &connector, err))
        return false;
    bool only_failed = query_is_true(request, "onlyFailed"),
         with_tasks = query_is_true(request, "includeTasks");
    if (!only_failed && !with_tasks)
        return repair_restart(request->service, err) && reply_empty(request, MHD_HTTP_NO_CONTENT);

    json_t *status = request_keep(request, connector_status(connector.raw_def, connector.summary));
    json_t *task = json_array_get(json_object_get(status, "tasks"), 0);
    bool has_failed = strcmp(json_text_at(task, "state", ""), "FAILED") == 0;
    bool restarts_task = with_tasks && (!only_failed || has_failed);
    if (restarts_task) {
        json_object_set_new(task, "state", json_string("RESTARTING"));
        json_object_del(task, "trace");
    }
    if (!only_failed)
        json_object_set_new(json_object_get(status, "connector"), "state",
                            json_string("RESTARTING"));
    request->status = MHD_HTTP_ACCEPTED;
    return (!restarts_task || repair_restart(request->service, err)) &&
           reply_json(request, json_incref(status));
}

static bool post_task_restart(ApiRequest *request, Error *err)
{
    DescribedConnector connector;
    return find_task(request, &connector, err) && repair_restart(request->service, err) &&
           reply_empty(request, MHD_HTTP_NO_CONTENT);
}

static bool get_topics(ApiRequest *request, Error *err)
{
    DescribedConnector connector;
    if (!find_connector(request, &connector, err))
        return false;
    const json_t *progress = json_object_get(connector.summary, "progress");
    json_t *topics = json_array();
    for (size_t i = 0; i < json_array_size(progress); i++)
        json_array_append(topics, json_object_get(json_array_get(progress, i), "topic"));
    return reply_json(request,
                      json_pack("{s{so}}", connector_name(connector.raw_def), "topics", topics));
}

/* The topics follow from the definition, so there is nothing to reset. */
static bool put_topics_reset(ApiRequest *request, Error *err)
{
    (void)err;
    return reply_empty(request, MHD_HTTP_ACCEPTED);
}

static bool get_offsets(ApiRequest *request, Error *err)
{
    DescribedConnector connector;
    if (!find_connector(request, &connector, err))
        return false;
    const json_t *progress = json_object_get(connector.summary, "progress");
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(progress); i++) {
        const json_t *source = json_array_get(progress, i),
                     *offsets = json_object_get(source, "next_offsets");
        for (size_t n = 0; n < json_array_size(offsets); n++)
            json_array_append_new(list, json_pack("{s{sO si} s{sO}}", "partition", "kafka_topic",
                                                  json_object_get(source, "topic"),
                                                  "kafka_partition", (int)n, "offset",
                                                  "kafka_offset", json_array_get(offsets, n)));
    }
    return reply_json(request, json_pack("{so}", "offsets", list));
}

/* A partition that the list leaves out starts at its beginning too, since the mirror is a new one.
 */
static bool read_offsets(const json_t *list, const char *topic, Offsets *out, size_t *count,
                         Error *err)
{
    enum { MAX_PARTITIONS = 1 << 20 };
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *topic_partition = json_object_get(json_array_get(list, i), "partition");
        const json_t *offset = json_object_get(json_array_get(list, i), "offset");
        const json_t *partition = json_object_get(topic_partition, "kafka_partition"),
                     *next = json_object_get(offset, "kafka_offset");
        if (!json_is_integer(partition) ||
            (uint64_t)json_integer_value(partition) >= MAX_PARTITIONS ||
            !(json_is_null(offset) || (json_is_integer(next) && json_integer_value(next) >= 0)))
            return error_set(
                err, SQLSTATE_INVALID_PARAMETER,
                "entry %zu of \"offsets\" lacks a valid kafka_partition or kafka_offset", i + 1);
        if (strcmp(json_text_at(topic_partition, "kafka_topic", ""), topic) != 0)
            continue;
        offsets_set(out, (size_t)json_integer_value(partition), json_integer_value(next));
        ++*count;
    }
    return true;
}

/* With a NULL list, every source starts again at the beginning of its topic. */
static bool rewind_sources(ApiRequest *request, const json_t *progress, const json_t *list,
                           bool only_check, Error *err)
{
    bool ok = true;
    size_t count = 0;
    for (size_t i = 0; ok && i < json_array_size(progress); i++) {
        const json_t *source = json_array_get(progress, i);
        Offsets from = { 0 };
        ok = read_offsets(list, json_text_at(source, "topic", ""), &from, &count, err) &&
             ((list && from.count == 0) ||
              repair_rewind(request->service, json_text_at(source, "source", ""), &from, only_check,
                            err));
        offsets_free(&from);
    }
    return ok && (count >= json_array_size(list) ||
                  error_set(err, SQLSTATE_INVALID_PARAMETER,
                            "\"offsets\" names a topic that the connector does not read"));
}

static bool change_offsets(ApiRequest *request, const json_t *list, Error *err)
{
    DescribedConnector connector;
    if (!find_connector(request, &connector, err))
        return false;
    if (!connector_is_stopped(connector.summary))
        return error_set(err, SQLSTATE_INVALID_PARAMETER,
                         "a connector must be STOPPED for its offsets to be changed");
    const json_t *progress = json_object_get(connector.summary, "progress");
    return rewind_sources(request, progress, list, true, err) &&
           rewind_sources(request, progress, list, false, err) &&
           reply_json(request, json_pack("{ss}", "message",
                                         "The sources read their topics anew from there, and the "
                                         "tables that depend on them are built again."));
}

static bool patch_offsets(ApiRequest *request, Error *err)
{
    const json_t *list = json_object_get(request->body, "offsets");
    return json_array_size(list) ? change_offsets(request, list, err)
                                 : error_set(err, SQLSTATE_INVALID_PARAMETER,
                                             "the request needs a list of \"offsets\"");
}

static bool delete_offsets(ApiRequest *request, Error *err)
{
    return change_offsets(request, NULL, err);
}

const Route routes_tasks[] = {
    { "GET", "/connectors/{name}/status", get_status, .needs_owner = true },
    { "PUT", "/connectors/{name}/pause", put_pause, .needs_owner = true },
    { "PUT", "/connectors/{name}/resume", put_resume, .needs_owner = true },
    { "PUT", "/connectors/{name}/stop", put_stop, .needs_owner = true },
    { "POST", "/connectors/{name}/restart", post_restart, .needs_owner = true },
    { "GET", "/connectors/{name}/tasks/{task}/status", get_task_status, .needs_owner = true },
    { "POST", "/connectors/{name}/tasks/{task}/restart", post_task_restart, .needs_owner = true },
    { "GET", "/connectors/{name}/topics", get_topics, .needs_owner = true },
    { "PUT", "/connectors/{name}/topics/reset", .handle = put_topics_reset },
    { "GET", "/connectors/{name}/offsets", get_offsets, .needs_owner = true },
    { "PATCH", "/connectors/{name}/offsets", patch_offsets, .needs_owner = true },
    { "DELETE", "/connectors/{name}/offsets", delete_offsets, .needs_owner = true },
    { 0 },
};
