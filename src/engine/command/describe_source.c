/* Builds the JSON summary and detail of a source. */
#include "describe_source.h"

#include "describe_common.h"
#include "freshet/base/clock.h"
#include "freshet/engine/precompile.h"
#include "freshet/state/usage.h"

static json_t *describe_partitions(const Source *source)
{
    json_t *list = json_array();
    for (size_t i = 0; i < MAX(source->topic.high.count, source->position.offsets.count); i++) {
        json_int_t next = MAX(offsets_get(&source->position.offsets, i), 0);
        json_int_t end = source_end_offset(source, i);
        TopicPartition place = partition_map_get(&source->topic.partitions, i);
        if (partition_map_is_live(&source->topic.partitions, i))
            json_array_append_new(list,
                                  json_pack("{so si sI sI sI}", "topic", json_text(place.topic),
                                            "partition", place.partition, "next_offset", next,
                                            "end_offset", end, "lag_events", end - next));
    }
    return list;
}

static json_t *describe_last_repair(const LastRepair *repair)
{
    if (!repair->at_ms)
        return json_null();
    return json_pack("{so so so so so}", "time", json_wall_time(repair->at_ms), "inserted",
                     json_count(repair->rows.inserted), "updated", json_count(repair->rows.updated),
                     "deleted", json_count(repair->rows.deleted), "cause",
                     json_text(repair->cause));
}

static json_t *describe_cost(const ReconciliationCost *cost)
{
    if (!cost->range_count)
        return json_null();
    return json_pack("{sI so so so}", "busy_ms", (json_int_t)cost->busy_ms, "ranges",
                     json_count(cost->range_count), "differing_ranges",
                     json_count(cost->differing_count), "fetched_rows",
                     json_count(cost->fetched_rows));
}

static json_t *add_upstream(json_t *object, const UpstreamStatus *upstream)
{
    const UpstreamRecord *record = &upstream->record;
    const Error *error = upstream_status_error(upstream);
    const JsonMember members[] = {
        { "watched", json_boolean(upstream->config) },
        { "proven_equal_at", json_wall_time(record->proven_at_ms) },
        { "proven_equal_age_ms", record->proven_at_ms
                                     ? json_integer(MAX(clock_wall_ms() - record->proven_at_ms, 0))
                                     : json_null() },
        { "last_reconciliation", describe_cost(&upstream->last_cost) },
        { "last_repair", describe_last_repair(&record->last_repair) },
        { "unreported_writes", json_text(upstream->unreported_writes) },
        { "upstream_error", json_text(error ? error->message : NULL) },
        { 0 },
    };
    return json_add(object, members);
}

static json_t *describe_counters(const Source *source)
{
    const UpstreamRecord *record = &source->upstream.record;
    return json_pack("{so so so}", "events", json_count(source->metrics.event_count),
                     "repaired_rows", json_count(record->repaired_rows), "corrected_rows",
                     json_count(record->corrected_values));
}

json_t *source_summary(const Engine *engine, const Source *source)
{
    Condition condition = source_health(source);
    json_t *object = describe_common_summary(engine->graph, source->def->name, &condition);
    const JsonMember members[] = {
        { "topic", json_text(source->def->topic) },
        { "worker", json_text(source->is_remote ? NULL : engine->config->advertised_url) },
        { "stopped", json_boolean(source->hold == HOLD_STOPPED) },
        { "caught_up", json_boolean(source->position.caught_up) },
        { "lag_ms", source->is_remote
                        ? json_null()
                        : json_integer(lag_since_ms(source_behind_since_ms(source))) },
        { "lag_events", json_count(source_offsets_left(source, &source->position.offsets)) },
        { "partitions", describe_partitions(source) },
        { "rows", json_count(mirror_row_count(source->node.mirror)) },
        { "state_bytes", json_count(store_usage(source->node.store, source->node.prefix).bytes) },
        { "source_time", json_wall_time(source->position.source_time_ms) },
        { "kafka_time", json_wall_time(source->position.kafka_time_ms) },
        { "skipped_events", json_count(rejected_events_count(&source->rejects)) },
        { "drift", json_text(source->errors.drift) },
        { "backup_error", json_text(source->backup.problem.message) },
        { "counters", describe_counters(source) },
        { 0 },
    };
    return add_upstream(json_add(object, members), &source->upstream);
}

/* The entry for the topic whose first partition has that number. */
static json_t *describe_topic_progress(const Source *source, size_t first, const Offsets *offsets)
{
    const PartitionMap *partitions = &source->topic.partitions;
    json_t *list = json_array();
    for (size_t i = first; i < offsets->count; i++) {
        if (partition_map_same_topic(partitions, first, i))
            json_array_append_new(list, json_integer(MAX(offsets->next[i], 0)));
    }
    return json_pack("{so so so}", "source", json_text(source->def->name.display), "topic",
                     json_text(partition_map_get(partitions, first).topic), "next_offsets", list);
}

void describe_progress(const Source *source, const Offsets *offsets, json_t *list)
{
    const PartitionMap *partitions = &source->topic.partitions;
    for (size_t i = 0; i < (partitions->is_set ? partitions->count : 1); i++) {
        if (partition_map_is_live(partitions, i) && partition_map_get(partitions, i).partition == 0)
            json_array_append_new(list, describe_topic_progress(source, i, offsets));
    }
}

static json_t *describe_rejects(const Source *source)
{
    Arena arena = { 0 };
    RejectedEvent *rejects;
    json_t *list = json_array();
    for (size_t i = rejected_events_latest(&source->rejects, REJECTS_LISTED, &arena, &rejects);
         i-- > 0;)
        json_array_append_new(list, json_pack("{so si sI so}", "topic", json_text(rejects[i].topic),
                                              "partition", rejects[i].partition, "offset",
                                              (json_int_t)rejects[i].offset, "message",
                                              json_text(rejects[i].cause)));
    arena_free(&arena);
    return list;
}

json_t *source_detail(const Engine *engine, const Source *source)
{
    json_t *object = source_summary(engine, source);
    json_object_update_new(object, precompile_source(source->def));
    json_t *progress = json_array();
    describe_progress(source, &source->position.offsets, progress);
    json_object_set_new(object, "progress", progress);
    json_object_set_new(object, "bad_events", describe_rejects(source));
    describe_add_definition(engine->graph, source->def->name, object);
    return object;
}
