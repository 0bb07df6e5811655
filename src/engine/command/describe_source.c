/* A source as JSON. */
#include "describe_internal.h"
#include "freshet/engine/precompile.h"
#include "freshet/state/usage.h"

static json_t *describe_partitions(const Source *source)
{
    json_t *list = json_array();
    for (size_t i = 0; i < MAX(source->surveyed_end.count, source->offsets.count); i++) {
        json_int_t next = MAX(offsets_get(&source->offsets, i), 0);
        json_int_t end = meter_end_offset(source, i);
        json_array_append_new(list, json_pack("{si sI sI sI}", "partition", (int)i, "next_offset",
                                              next, "end_offset", end, "lag_events", end - next));
    }
    return list;
}

json_t *source_summary(const Graph *graph, const Source *source)
{
    Condition condition = source_health(source);
    json_t *object = summary_begin(graph, source->def->name, &condition);
    const JsonMember members[] = {
        { "topic", json_text(source->def->topic) },
        { "worker", json_text(source->is_remote ? NULL : graph->url) },
        { "stopped", json_boolean(source->hold == HOLD_STOPPED) },
        { "caught_up", json_boolean(source->caught_up) },
        { "lag_ms", source->is_remote ? json_null() : json_integer(meter_source_lag_ms(source)) },
        { "lag_events", json_count(meter_offsets_left(source, &source->offsets)) },
        { "partitions", describe_partitions(source) },
        { "rows", json_count(mirror_row_count(source->mirror)) },
        { "state_bytes", json_count(store_usage(source->store, source->prefix).bytes) },
        { "source_time", json_wall_time(source->source_time_ms) },
        { "kafka_time", json_wall_time(source->kafka_time_ms) },
        { "skipped_events", json_count(rejected_events_count(&source->rejects)) },
        { "drift", json_text(source->drift) },
        { "backup_error", json_text(source->mend.backup_news.message) },
        { "counters", json_pack("{so}", "events", json_count(source->meter.events)) },
        { 0 },
    };
    return json_add(object, members);
}

json_t *describe_progress(const Source *source, const Offsets *offsets)
{
    json_t *list = json_array();
    for (size_t i = 0; i < offsets->count; i++)
        json_array_append_new(list, json_integer(MAX(offsets->next[i], 0)));
    return json_pack("{so so so}", "source", json_text(source->def->name.display), "topic",
                     json_text(source->def->topic), "next_offsets", list);
}

static json_t *describe_rejects(const Source *source)
{
    Arena arena = { 0 };
    Reject *rejects;
    json_t *list = json_array();
    for (size_t i = rejected_events_latest(&source->rejects, REJECTS_LISTED, &arena, &rejects);
         i-- > 0;)
        json_array_append_new(list, json_pack("{si sI so}", "partition", rejects[i].partition,
                                              "offset", (json_int_t)rejects[i].offset, "message",
                                              json_text(rejects[i].cause)));
    arena_free(&arena);
    return list;
}

json_t *source_detail(const Graph *graph, const Source *source)
{
    json_t *object = source_summary(graph, source);
    json_object_update_new(object, precompile_source(source->def));
    json_object_set_new(object, "progress",
                        json_pack("[o]", describe_progress(source, &source->offsets)));
    json_object_set_new(object, "bad_events", describe_rejects(source));
    detail_add_definition(graph, source->def->name, object);
    return object;
}
