/*
 * Builds the JSON summary and detail of a dynamic table. The figures for a full-mode table include
 * the hidden tables that copy its inputs.
 */
#include "describe_table.h"

#include <math.h>

#include "describe_common.h"
#include "describe_source.h"
#include "engine/table/readiness.h"
#include "freshet/engine/precompile.h"
#include "freshet/types/datetime.h"

static json_t *count_or_null(bool known, int64_t count)
{
    return known ? json_integer(count) : json_null();
}

/*
 * The name of the source or other table that blocks this table. It is JSON null if the target
 * blocks it, or nothing does.
 */
static json_t *name_of_blocker(const Table *table)
{
    const Group *group = table->group;
    for (size_t m = 0; m < group->table_count; m++) {
        const Table *member = group->tables[m];
        for (size_t i = 0; i < member->source_count; i++) {
            Condition condition = source_condition(member->sources[i]);
            bool unhealthy = error_is_set(&condition.reason);
            error_clear(&condition.reason);
            if (unhealthy)
                return json_text(member->sources[i]->def->name.display);
        }
        const Table *blocker = member->schedule.hold ? member : table_failing(member);
        if (blocker && blocker != table && !blocker->spec->hidden)
            return json_text(blocker->spec->def.name.display);
    }
    return json_null();
}

static bool needs_help(const Table *table)
{
    bool found = retry_is_refused(&table->group->retry);
    for (size_t i = 0; i < table->source_count; i++)
        found |= source_needs_help(table->sources[i]);
    return found && !table->is_remote;
}

static uint64_t offsets_unpublished(const Table *table)
{
    uint64_t count = 0;
    for (size_t i = 0; i < table->source_count; i++)
        count += source_offsets_left(table->sources[i], &table->published.offsets[i]);
    return count;
}

/*
 * After a restart the time of the last refresh is unknown, so the published frontier's clock is
 * used.
 */
static int64_t last_refresh_ms(const Table *table)
{
    if (table->metrics.last_refresh_ms || table_is_sealed(table) || !table->published.clock_us)
        return table->metrics.last_refresh_ms;
    return (table->published.clock_us + UNIX_EPOCH_US) / 1000;
}

/* What a table costs, together with its hidden copies. */
typedef struct TableCosts {
    uint64_t rows_in;
    uint64_t backlog_rows;
    uint64_t state_bytes;
    int64_t cpu_ns;
    double cpu_share;
} TableCosts;

static TableCosts costs_of(const Graph *graph, const Table *table)
{
    TableCosts costs = { 0 };
    for (size_t i = 0; i < table->lineage_count; i++) {
        const Table *part = table->lineage[i];
        if (part != table && !part->spec->hidden)
            continue;
        costs.rows_in += part->metrics.earlier_rows_in + table_node_rows_in(&part->node);
        costs.backlog_rows += part->node.backlog.rows;
        costs.state_bytes += table_node_usage(&part->node).bytes;
        costs.cpu_ns += table_node_cpu_ns(&part->node);
        costs.cpu_share += dataflow_cpu_share(&graph->dataflow, &part->node);
    }
    return costs;
}

/* In milliseconds, to the microsecond. */
static json_t *json_cpu_time(int64_t cpu_ns)
{
    return json_real(round((double)cpu_ns / 1000) / 1000);
}

static json_t *describe_counters(const TableMetrics *metrics, const TableCosts *costs)
{
    const JsonMember members[] = {
        { "rows_in", json_count(costs->rows_in) },
        { "cpu_ms", json_cpu_time(costs->cpu_ns) },
        { "rows_written", json_count(metrics->rows_written) },
        { "refreshes", json_count(metrics->refreshes) },
        { "refresh_ms", json_count(metrics->refresh_ms) },
        { "refresh_failures", json_count(metrics->refresh_failures) },
        { "freshness_misses", json_count(metrics->freshness_misses) },
        { "builds", json_count(metrics->builds) },
        { 0 },
    };
    return json_add(json_object(), members);
}

json_t *table_summary(const Engine *engine, const Table *table)
{
    const TableDef *def = &table->spec->def;
    TableCosts costs = costs_of(engine->graph, table);
    Condition condition = table_health(engine->health, table);
    bool blocked = strcmp(condition.state, "blocked") == 0;
    json_t *object = describe_common_summary(engine->graph, def->name, &condition);
    const JsonMember members[] = {
        { "blocked_by", blocked ? name_of_blocker(table) : json_null() },
        { "stuck", json_boolean(blocked && needs_help(table)) },
        { "worker", json_text(table->is_remote ? NULL : engine->config->advertised_url) },
        { "stopped", json_boolean(table->schedule.hold == HOLD_STOPPED) },
        { "dormant", json_boolean(table_is_dormant(table)) },
        { "reads", describe_input_names(table->spec) },
        { "description", json_text(def->description) },
        { "refresh_mode", json_string(table->spec->full ? "full" : "incremental") },
        { "freshness_ms", count_or_null(def->freshness_ms > 0, def->freshness_ms) },
        { "schedule", json_text(def->downstream ? "downstream" : def->schedule_text) },
        { "next_run", json_wall_time(table_next_run_ms(table)) },
        { "paused", json_boolean(table->schedule.hold != HOLD_NONE) },
        { "refreshing", json_boolean(table->group->retry.is_running) },
        { "last_refresh", json_wall_time(last_refresh_ms(table)) },
        { "last_duration_ms",
          count_or_null(table->metrics.refreshes > 0, table->metrics.last_duration_ms) },
        { "lag_ms", count_or_null(!table->is_remote, lag_since_ms(table_behind_since_ms(table))) },
        { "late", json_boolean(table_is_late(table)) },
        { "lag_events", json_count(offsets_unpublished(table)) },
        { "rows", count_or_null(!table->spec->full && !table_is_building(table),
                                table->node.result.published.count) },
        { "failing_rows", json_count(table_node_failure_count(&table->node)) },
        { "state_bytes", json_count(costs.state_bytes) },
        { "cpu_share", json_real(round(costs.cpu_share * 10000) / 10000) },
        { "backlog_rows", json_count(costs.backlog_rows) },
        { "counters", describe_counters(&table->metrics, &costs) },
        { 0 },
    };
    return json_add(object, members);
}

static json_t *describe_costs(json_t *object, const OpProfile *profile)
{
    const JsonMember members[] = {
        { "rows_out", json_count(profile->rows_out) },
        { "state_entries", json_count(profile->state.entries) },
        { "state_bytes", json_count(profile->state.bytes) },
        { "cpu_ms", json_cpu_time(profile->cpu_ns) },
        { "one_shard", json_boolean(profile->is_on_first) },
        { "exchange", json_boolean(profile->has_exchange) },
        { 0 },
    };
    return json_add(object, members);
}

static json_t *describe_operator(PlanList nodes, size_t id, const OpProfile *profile)
{
    const PlanNode *plan = nodes.items[id];
    json_t *inputs = json_array();
    for (size_t i = 0; i < plan->input_count; i++)
        json_array_append_new(inputs, json_count(plan_list_find(nodes, plan->inputs[i])));
    Buf label = { 0 };
    plan_explain_heading(plan, &label);
    const JsonMember members[] = {
        { "id", json_count(id) },
        { "label", json_text(buf_str(&label)) },
        { "inputs", inputs },
        { 0 },
    };
    buf_free(&label);
    return describe_costs(json_add(json_object(), members), profile);
}

static void add_profile(const Table *table, json_t *object)
{
    Arena arena = { 0 };
    TableProfile profile = table_node_profile(&table->node, &arena);
    json_t *list = json_array();
    for (size_t id = 0; id < profile.nodes.count && !table->spec->full; id++)
        json_array_append_new(list, describe_operator(profile.nodes, id, &profile.ops[id]));
    const JsonMember members[] = {
        { "shards", json_count(profile.shard_count) },
        { "operators", list },
        { "pending", describe_costs(json_object(), &profile.rest) },
        { 0 },
    };
    json_add(object, members);
    arena_free(&arena);
}

json_t *table_detail(const Engine *engine, const Table *table)
{
    json_t *object = table_summary(engine, table);
    json_t *compiled = precompile_table(table->spec, true);
    json_t *progress = json_array();
    for (size_t i = 0; i < table->source_count; i++)
        describe_progress(table->sources[i], &table->published.offsets[i], progress);
    const JsonMember members[] = {
        { "mode_reason", json_incref(json_object_get(compiled, "reason")) },
        { "query", json_text(table->spec->def.query) },
        { "progress", progress },
        { 0 },
    };
    json_object_update_missing_new(object, compiled);
    add_profile(table, object);
    describe_add_definition(engine->graph, table->spec->def.name, object);
    return json_add(object, members);
}
