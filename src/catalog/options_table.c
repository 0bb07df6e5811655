/* Lists and interprets the options of a dynamic table. */
#include <strings.h>

#include "freshet/catalog/name.h"
#include "freshet/catalog/schedule.h"
#include "freshet/catalog/table_extras.h"
#include "freshet/types/zone.h"
#include "options.h"

#define DEFAULT_SCHEDULE "*/5 * * * *"

enum { MIN_FRESHNESS_MS = 100 };

static bool has_refresh_policy(const TableDef *table)
{
    return table->freshness_ms || table->schedule || table->downstream;
}

static bool require_no_refresh_policy(const TableDef *table, Error *err)
{
    if (!has_refresh_policy(table))
        return true;
    error_fill(err, SQLSTATE_INVALID_DEFINITION,
               "a table cannot have both a freshness and a schedule");
    error_hint(err, "Keep freshness to bound the lag, or schedule to refresh at fixed times.");
    return false;
}

static bool set_freshness(DefBuilder *builder, const char *text, Error *err)
{
    TableDef *table = builder->table;
    if (!require_no_refresh_policy(table, err))
        return false;
    table->downstream = strcasecmp(text, "downstream") == 0;
    if (table->downstream)
        return true;
    if (!config_parse_duration(text, &table->freshness_ms, err))
        return false;
    if (table->freshness_ms < MIN_FRESHNESS_MS)
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "freshness must be at least %d ms",
                         MIN_FRESHNESS_MS);
    return true;
}

static bool set_schedule(DefBuilder *builder, const char *text, Error *err)
{
    TableDef *table = builder->table;
    if (!require_no_refresh_policy(table, err))
        return false;
    table->schedule_text = text;
    table->schedule = schedule_parse(builder->arena, text, err);
    return table->schedule != NULL;
}

static bool set_auto_refresh(DefBuilder *builder, const char *text, Error *err)
{
    bool enable = true;
    bool ok = boolean_parse(builder->option->name.text, text, &enable, err);
    builder->table->manual = !enable;
    return ok;
}

static bool set_on_error(DefBuilder *builder, const char *text, Error *err)
{
    (void)text, (void)err;
    builder->table->on_error = (OnError)builder->choice;
    return true;
}

static bool set_description(DefBuilder *builder, const char *text, Error *err)
{
    (void)err;
    builder->table->description = text;
    return true;
}

static bool set_refresh_mode(DefBuilder *builder, const char *text, Error *err)
{
    (void)text, (void)err;
    builder->table->refresh_mode = (RefreshMode)builder->choice;
    return true;
}

/* Parses a comma-separated list of relation names. */
static bool set_externals(DefBuilder *builder, const char *text, Error *err)
{
    TableDef *table = builder->table;
    bool quoted = false;
    for (const char *start = text + strspn(text, " "), *at = start; *start; at++) {
        quoted ^= *at == '"';
        if (*at && (quoted || *at != ','))
            continue;
        const char *end = at;
        while (end > start && end[-1] == ' ')
            end--;
        const char *name = arena_string(builder->arena, bytes_of(start, (size_t)(end - start)));
        if (!name_parse(builder->arena, name,
                        ARENA_PUSH(builder->arena, table->externals, table->external_count), err)) {
            err->position = 0;
            return false;
        }
        start = at + (*at != '\0');
        start += strspn(start, " ");
    }
    return true;
}

static bool set_group(DefBuilder *builder, const char *text, Error *err)
{
    builder->table->group = text;
    return *text || error_set(err, SQLSTATE_INVALID_PARAMETER, "group needs a name");
}

static bool set_timezone(DefBuilder *builder, const char *text, Error *err)
{
    return zone_load(builder->arena, text, &builder->table->zone, err);
}

static bool set_sink(DefBuilder *builder, const char *text, Error *err)
{
    (void)text, (void)err;
    builder->table->sink = (SinkKind)builder->choice;
    return true;
}

static bool set_sink_topic(DefBuilder *builder, const char *text, Error *err)
{
    builder->table->sink_topic = text;
    return topic_check("sink_topic", text, TOPIC_MAX_BYTES, err);
}

static bool set_target_table(DefBuilder *builder, const char *text, Error *err)
{
    bool ok = name_parse(builder->arena, text, &builder->table->target_table, err);
    err->position = 0;
    return ok;
}

static bool set_adopt(DefBuilder *builder, const char *text, Error *err)
{
    return boolean_parse("adopt", text, &builder->table->adopt, err);
}

static TableExtras *extras_of(DefBuilder *builder)
{
    if (!builder->table->extras)
        builder->table->extras = ARENA_NEW(builder->arena, TableExtras, 1);
    return builder->table->extras;
}

static bool set_column_comments(DefBuilder *builder, const char *text, Error *err)
{
    return table_extras_parse_comments(builder->arena, text, extras_of(builder), err);
}

static bool set_indexes(DefBuilder *builder, const char *text, Error *err)
{
    return table_extras_parse_indexes(builder->arena, text, extras_of(builder), err);
}

static bool set_grants(DefBuilder *builder, const char *text, Error *err)
{
    return table_extras_parse_grants(builder->arena, text, extras_of(builder), err);
}

/* clang-format off */
const OptionRule table_rules[] = {
    { "query", .set = option_set_body,
      .help = "The SELECT whose result the table holds" },
    { "freshness", "target_lag", .set = set_freshness,
      .help = "The longest that a change waits, from 100 ms up; or downstream" },
    { "schedule", .set = set_schedule,
      .help = "Five fields as in pg_cron, or N seconds" },
    { "refresh_mode", "auto_refresh_mode", .set = set_refresh_mode,
      .choices.words = { "auto", "incremental", "full" },
      .help = "Whether Freshet maintains the query, or PostgreSQL runs it again" },
    { "external", .set = set_externals,
      .help = "Relations of the target that the query may read" },
    { "auto_refresh", "auto_refresh_enable", .set = set_auto_refresh,
      .help = "With false, it refreshes only when told to" },
    { "on_error", .set = set_on_error, .choices.words = { "fail", "skip" },
      .help = "Whether failing rows hold the table, or are left out" },
    { "sink", .set = set_sink, .choices.words = { "postgres", "kafka" },
      .help = "Where the rows go" },
    { "description", .set = set_description,
      .help = "The table's comment" },
    { "group", .set = set_group,
      .help = "Tables of one group publish in one transaction" },
    { "timezone", .set = set_timezone,
      .help = "For the query and the schedule" },

    { "distributed_by", "distribution_key", .set = option_set_distributed_by,
      .help = "The columns by whose hash the storage is divided" },
    { "distribution_buckets", .set = option_set_distribution_buckets,
      .help = "Into how many parts" },
    { "partition_by", .set = option_set_partition_by,
      .help = "The output column that divides the table" },
    { "partition_format", "partition_key_time_format", .set = option_set_partition_format,
      .help = "The span of a partition, such as YYYY-MM-DD" },
    { "partition_active", "auto_refresh_partition_active_time", .set = option_set_partition_active,
      .help = "How far back partitions refresh by themselves" },
    { "partition_retention", "partition_expiration_time", .set = option_set_partition_retention,
      .help = "How long partitions are kept" },
    { "partition_hot", "partition_keep_hot_window", .set = option_set_partition_hot,
      .help = "How long they stay out of the cold tablespace" },
    { "cold_tablespace", .set = option_set_cold_tablespace,
      .help = "Where older partitions go" },
    { "sink_topic", .set = set_sink_topic,
      .help = "The topic that a Kafka sink writes" },
    { "target_table", .set = set_target_table,
      .help = "A table of your own to write into" },
    { "adopt", .set = set_adopt,
      .help = "Whether rows that are there already may be replaced" },
    { "column_comments", .set = set_column_comments,
      .help = "A list of column = 'text'" },
    { "indexes", .set = set_indexes,
      .help = "A list of columns, or of (column, column DESC)" },
    { "grants", .set = set_grants,
      .help = "The roles that may read it" },
    { 0 },
};
/* clang-format on */

static bool finish_sink(DefBuilder *builder, Error *err)
{
    TableDef *table = builder->table;
    bool to_kafka = table->sink == SINK_KAFKA;
    if (table->adopt && !to_kafka && !table->target_table.name)
        table->target_table = table->name;
    const char *problem = NULL;
    if (to_kafka && table->target_table.name)
        problem = "a table cannot have both a Kafka sink and a target_table";
    else if (table->sink_topic && !to_kafka)
        problem = "sink_topic needs sink = \"kafka\"";
    else if (table->extras && (to_kafka || table->target_table.name))
        problem = "column_comments, indexes and grants are only for tables that Freshet creates";
    if (problem)
        return span_error(builder->body, err, SQLSTATE_INVALID_DEFINITION, "%s", problem);
    if (!to_kafka || table->sink_topic)
        return true;
    table->sink_topic = topic_of_table(builder->arena, builder->config->name, table->name);
    return true;
}

bool table_options_finish(DefBuilder *builder, Error *err)
{
    if (!finish_sink(builder, err) || !partition_options_finish(builder, err))
        return false;
    return has_refresh_policy(builder->table) || set_schedule(builder, DEFAULT_SCHEDULE, err);
}
