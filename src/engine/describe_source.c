/* A source as JSON. */
#include "describing.h"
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
    Condition condition = source_condition(feed);
    json_t *object = summary_begin(graph, feed->source->name, &condition);
    const JsonMember members[] = {
        { "topic", json_text(feed->source->topic) },
        { "caught_up", json_boolean(feed->caught_up) },
        { "lag_ms", json_integer(meter_source_lag_ms(feed)) },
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

json_t *source_detail(const Graph *graph, const Feed *feed)
{
    json_t *object = source_summary(graph, feed);
    json_object_update_new(object, precompile_source(feed->source));
    detail_add_definition(graph, feed->source->name, object);
    return object;
}
