/* A source as JSON. */
#include "describe_internal.h"
#include "freshet/engine/precompile.h"
#include "freshet/state/usage.h"

static json_t *describe_partitions(const Feed *feed)
{
    json_t *list = json_array();
    for (size_t i = 0; i < MAX(feed->surveyed_end.count, feed->offsets.count); i++) {
        json_int_t next = MAX(offsets_get(&feed->offsets, i), 0);
        json_int_t end = meter_end_offset(feed, i);
        json_array_append_new(list, json_pack("{si sI sI sI}", "partition", (int)i, "next_offset",
                                              next, "end_offset", end, "lag_events", end - next));
    }
    return list;
}

json_t *source_summary(const Graph *graph, const Feed *feed)
{
    Condition condition = source_health(feed);
    json_t *object = summary_begin(graph, feed->source->name, &condition);
    const JsonMember members[] = {
        { "topic", json_text(feed->source->topic) },
        { "worker", json_text(feed->is_away ? NULL : graph->url) },
        { "stopped", json_boolean(feed->hold == HOLD_STOPPED) },
        { "caught_up", json_boolean(feed->caught_up) },
        { "lag_ms", feed->is_away ? json_null() : json_integer(meter_source_lag_ms(feed)) },
        { "lag_events", json_count(meter_offsets_left(feed, &feed->offsets)) },
        { "partitions", describe_partitions(feed) },
        { "rows", json_count(mirror_row_count(feed->mirror)) },
        { "state_bytes", json_count(store_usage(feed->store, feed->prefix).bytes) },
        { "source_time", json_wall_time(feed->source_time_ms) },
        { "kafka_time", json_wall_time(feed->kafka_time_ms) },
        { "skipped_events", json_count(rejects_standing(&feed->rejects)) },
        { "drift", json_text(feed->drift) },
        { "backup_error", json_text(feed->mend.backup_news.message) },
        { "counters", json_pack("{so}", "events", json_count(feed->meter.events)) },
        { 0 },
    };
    return json_add(object, members);
}

json_t *describe_progress(const Feed *feed, const Offsets *offsets)
{
    json_t *list = json_array();
    for (size_t i = 0; i < offsets->count; i++)
        json_array_append_new(list, json_integer(MAX(offsets->next[i], 0)));
    return json_pack("{so so so}", "source", json_text(feed->source->name.display), "topic",
                     json_text(feed->source->topic), "next_offsets", list);
}

static json_t *describe_rejects(const Feed *feed)
{
    Arena arena = { 0 };
    Reject *rejects;
    json_t *list = json_array();
    for (size_t i = rejects_latest(&feed->rejects, REJECTS_LISTED, &arena, &rejects); i-- > 0;)
        json_array_append_new(list, json_pack("{si sI so}", "partition", rejects[i].partition,
                                              "offset", (json_int_t)rejects[i].offset, "message",
                                              json_text(rejects[i].cause)));
    arena_free(&arena);
    return list;
}

json_t *source_detail(const Graph *graph, const Feed *feed)
{
    json_t *object = source_summary(graph, feed);
    json_object_update_new(object, precompile_source(feed->source));
    json_object_set_new(object, "progress",
                        json_pack("[o]", describe_progress(feed, &feed->offsets)));
    json_object_set_new(object, "bad_events", describe_rejects(feed));
    detail_add_definition(graph, feed->source->name, object);
    return object;
}
