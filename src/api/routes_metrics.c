/*
 * Serves metrics in Prometheus's text format. Each metric is a row that names a member of the
 * engine's JSON summary of the worker, a source or a table.
 */
#include "config.h"
#include "freshet/base/json_text.h"
#include "freshet/engine/describe.h"
#include "freshet/engine/peers.h"
#include "route.h"

typedef struct Metric {
    const char *kind; /* "worker", "source" or "table" */
    const char *name; /* ends in "_total" for a counter, whose member is in "counters" */
    const char *member;
    const char *help;
} Metric;

/* A member whose name ends in "_ms" is shown in seconds. */
static const Metric metrics[] = {
    { "worker", "healthy", "healthy", "0 if the worker itself is unwell." },
    { "worker", "engine_stuck", "engine_stuck",
      "1 if the engine has not finished its turn in time." },
    { "worker", "target_reachable", "target_reachable", "0 if it cannot write to the target." },
    { "worker", "checkpoint_failing", "checkpoint_error", "1 if the last checkpoint failed." },
    { "worker", "unassigned", "unassigned",
      "Sources and tables that no worker of its cluster runs." },
    { "source", "healthy", "healthy", "0 if the source is unwell." },
    { "source", "lag_seconds", "lag_ms",
      "Since the mirror was last known to have all that Kafka had." },
    { "source", "lag_events", "lag_events", "Offsets that Kafka has and the mirror lacks." },
    { "source", "events_total", "events", "Events read." },
    { "source", "rows", "rows", "Distinct rows in the mirror." },
    { "source", "state_bytes", "state_bytes", "The size of the mirror." },
    { "source", "skipped_events", "skipped_events", "Bad events passed over, and not forgotten." },
    { "source", "backup_failing", "backup_error", "1 if the last backup failed." },
    { "source", "proven_equal_age_seconds", "proven_equal_age_ms",
      "Since the mirror was last proven equal to the upstream table." },
    { "source", "repaired_rows_total", "repaired_rows",
      "Rows that reconciliations have repaired." },
    { "source", "corrected_rows_total", "corrected_rows",
      "Rows in which a lookup has corrected a value." },
    { "source", "upstream_failing", "upstream_error",
      "1 if it cannot be compared with the upstream table." },
    { "table", "healthy", "healthy", "0 if the table is unwell." },
    { "table", "late", "late", "1 if the table is past its freshness or schedule, and the grace." },
    { "table", "paused", "paused", "1 if the table is paused." },
    { "table", "lag_seconds", "lag_ms",
      "Since the table was last known to have all that Kafka had." },
    { "table", "lag_events", "lag_events", "Offsets that Kafka has and the target lacks." },
    { "table", "freshness_seconds", "freshness_ms", "The table's freshness option." },
    { "table", "freshness_misses_total", "freshness_misses",
      "Refreshes later than the freshness." },
    { "table", "rows", "rows", "Rows published." },
    { "table", "rows_in_total", "rows_in", "Changes that have entered the query." },
    { "table", "rows_written_total", "rows_written", "Rows inserted, updated or deleted." },
    { "table", "refreshes_total", "refreshes", "Refreshes that succeeded." },
    { "table", "refresh_seconds_total", "refresh_ms", "The time that those took." },
    { "table", "refresh_failures_total", "refresh_failures", "Refreshes that failed." },
    { "table", "builds_total", "builds", "Refreshes that wrote the whole result." },
    { "table", "failing_rows", "failing_rows", "Rows on which the query fails." },
    { "table", "state_bytes", "state_bytes", "The size of the table's state." },
    { "table", "cpu_seconds_total", "cpu_ms", "CPU time that the table's operators have used." },
    { "table", "cpu_share", "cpu_share", "The table's recent part of the worker's CPU time." },
    { "table", "backlog_rows", "backlog_rows", "Changes that wait for the table's operators." },
};

static bool ends_in(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static void put_label(Buf *out, const char *name, const char *value)
{
    buf_printf(out, "{%s=\"", name);
    for (; *value; value++)
        buf_printf(out, "%s%c", strchr("\\\"\n", *value) ? "\\" : "",
                   *value == '\n' ? 'n' : *value);
    buf_put_str(out, "\"}");
}

static void put_sample(Buf *out, const Metric *metric, const json_t *summary, bool is_counter)
{
    const json_t *value = json_object_get(
        is_counter ? json_object_get(summary, "counters") : summary, metric->member);
    bool is_message = ends_in(metric->member, "_error");
    if (!value || json_is_null(json_object_get(summary, "worker")) ||
        (json_is_null(value) && !is_message))
        return;
    double number = json_is_number(value) ? json_number_value(value)
                                          : json_is_true(value) || json_is_string(value);
    buf_printf(out, "freshet_%s_%s", metric->kind, metric->name);
    if (json_object_get(summary, "name"))
        put_label(out, metric->kind, json_text_at(summary, "name", ""));
    buf_printf(out, " %.15g\n", ends_in(metric->member, "_ms") ? number / 1000 : number);
}

static bool get_metrics(ApiRequest *request, Error *err)
{
    Buf *out = &request->reply;
    bool ready = service_is_ready(request->service);
    const json_t *all = ready ? request_keep(request, describe_all(request->service, err)) : NULL;
    if (ready && !all)
        return false;
    json_t *worker = json_object_get(all, "worker");
    json_object_set_new(worker, "unassigned",
                        json_integer((json_int_t)peers_count_unassigned(request->service)));
    buf_printf(out,
               "# HELP freshet_ready 1 once the worker has claimed its tables.\n# TYPE "
               "freshet_ready gauge\nfreshet_ready{version=\"" PACKAGE_VERSION "\"} %d\n",
               ready);
    for (const Metric *metric = metrics; metric < metrics + COUNT_OF(metrics); metric++) {
        bool is_counter = ends_in(metric->name, "_total");
        buf_printf(out, "# HELP freshet_%s_%s %s\n# TYPE freshet_%s_%s %s\n", metric->kind,
                   metric->name, metric->help, metric->kind, metric->name,
                   is_counter ? "counter" : "gauge");
        if (strcmp(metric->kind, "worker") == 0) {
            if (worker)
                put_sample(out, metric, worker, is_counter);
            continue;
        }
        const json_t *list =
            json_object_get(all, strcmp(metric->kind, "table") == 0 ? "tables" : "sources");
        for (size_t i = 0; i < json_array_size(list); i++)
            put_sample(out, metric, json_array_get(list, i), is_counter);
    }
    request->content_type = "text/plain; version=0.0.4; charset=utf-8";
    return true;
}

const Route routes_metrics[] = {
    { "GET", "/metrics", .handle = get_metrics },
    { 0 },
};
