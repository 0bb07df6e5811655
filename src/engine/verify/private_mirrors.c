/* The worker's own feeds and reader, with no table listening, on a snapshot of its state. */
#include "private_mirrors.h"

#include "freshet/base/clock.h"
#include "freshet/base/log.h"

/* The worker has the configured budget already, and likely on the same machine. */
enum { MAX_MEMORY = 256 << 20 };

bool shadow_open(Shadow *shadow, const Project *project, Error *err)
{
    const Config *config = shadow->config;
    wakeup_init(&shadow->wakeup);
    shadow->store =
        store_open(&(StoreOptions){ .dir = config->state_dir,
                                    .snapshot = true,
                                    .memory_budget = MIN(config->state_memory, MAX_MEMORY) },
                   err);
    if (shadow->store)
        shadow->reader = reader_new(&config->kafka, project->sources, project->source_count,
                                    &shadow->wakeup, err);
    if (!shadow->reader)
        return false;
    Graph *graph = &shadow->graph;
    graph_open(graph, &(GraphOptions){ .project = project,
                                       .store = shadow->store,
                                       .reader = shadow->reader,
                                       .spool_dir = config->state_dir });
    for (size_t i = 0; i < graph->feed_count; i++)
        graph->feeds[i].readers.count = graph->feeds[i].dependant_count = 0;
    shadow->low = ARENA_NEW(&graph->arena, Offsets, graph->feed_count);
    shadow->high = ARENA_NEW(&graph->arena, Offsets, graph->feed_count);
    shadow->doubts = ARENA_NEW(&graph->arena, const char *, graph->feed_count);
    return true;
}

void shadow_close(Shadow *shadow)
{
    if (shadow->reader)
        reader_free(shadow->reader);
    for (size_t i = 0; i < shadow->graph.feed_count; i++) {
        offsets_free(&shadow->low[i]);
        offsets_free(&shadow->high[i]);
    }
    graph_close(&shadow->graph);
    store_close(shadow->store);
    wakeup_destroy(&shadow->wakeup);
}

static void take_survey(Shadow *shadow, Survey *survey)
{
    Feed *feed = &shadow->graph.feeds[survey->topic];
    offsets_copy(&shadow->low[feed->index], &survey->low);
    offsets_copy(&shadow->high[feed->index], &survey->high);
    bool was_partial = feed->partial;
    feed_take_survey(feed, survey);
    if (feed->partial && !was_partial)
        shadow->doubts[feed->index] = arena_printf(
            &shadow->graph.arena, "the worker may have read events that topic \"%s\" no longer has",
            feed->source->topic);
}

static const Feed *first_unreachable(const Graph *graph)
{
    for (size_t i = 0; i < graph->feed_count; i++) {
        if (graph->feeds[i].topic_state == TOPIC_UNREACHABLE)
            return &graph->feeds[i];
    }
    return NULL;
}

static bool fail_silent(const Feed *feed, Error *err)
{
    if (error_is_set(&feed->holdup)) {
        error_copy(err, &feed->holdup);
        return false;
    }
    error_fill(err, SQLSTATE_CONNECTION_FAILURE, "Kafka gives no answer about topic \"%s\"",
               feed->source->topic);
    if (error_is_set(&feed->outage))
        error_detail(err, "%s", feed->outage.message);
    return false;
}

/* A surveyor tells a topic's ends only at first, so each survey takes a new one. */
bool shadow_survey(Shadow *shadow, Error *err)
{
    Graph *graph = &shadow->graph;
    const char **topics = ARENA_NEW(&graph->arena, const char *, graph->feed_count);
    for (size_t i = 0; i < graph->feed_count; i++) {
        topics[i] = graph->feeds[i].source->topic;
        graph->feeds[i].topic_state = TOPIC_UNREACHABLE;
    }
    Surveyor *surveyor =
        surveyor_new(&shadow->config->kafka, topics, graph->feed_count, &shadow->wakeup, err);
    if (!surveyor)
        return false;
    surveyor_start(surveyor);
    int64_t deadline_ms = clock_steady_ms() + shadow->timeout_ms;
    while (first_unreachable(graph) && clock_steady_ms() < deadline_ms) {
        wakeup_wait(&shadow->wakeup, deadline_ms);
        for (Survey *survey; (survey = surveyor_take(surveyor)); survey_free(survey))
            take_survey(shadow, survey);
    }
    surveyor_free(surveyor);
    return !first_unreachable(graph) || fail_silent(first_unreachable(graph), err);
}

bool shadow_can_reach(const Shadow *shadow, const Feed *feed, const Offsets *goal)
{
    return offsets_reach(goal, &feed->offsets) ||
           offsets_reach(&(Offsets){ 0 }, &shadow->low[feed->index]);
}

static void start_over(Shadow *shadow, Feed *feed)
{
    log_write(LOG_INFO,
              "source \"%s\": reading its topic from the beginning, for a table that is behind "
              "the checkpoint",
              feed->source->name.display);
    shadow->version++;
    mirror_free(feed->mirror);
    store_drop(shadow->store, feed->prefix);
    feed->mirror = mirror_new(&(MirrorOptions){ .source = feed->source,
                                                .store = shadow->store,
                                                .prefix = feed->prefix,
                                                .emit = readers_push,
                                                .context = &feed->readers });
    for (size_t i = 0; i < feed->offsets.count; i++)
        feed->offsets.next[i] = 0;
}

static bool read_to(Shadow *shadow, Feed *feed, const Offsets *goal, uint64_t *events, Error *err)
{
    int64_t deadline_ms = clock_steady_ms() + shadow->timeout_ms;
    for (feed_read(feed, goal); feed->reading; feed_read(feed, goal)) {
        Batch *batch = reader_take(shadow->reader);
        if (batch) {
            *events += batch->source == feed->index ? batch->count : 0;
            feed_take_batch(&shadow->graph.feeds[batch->source], batch);
            shadow->version++;
            reader_give_back(shadow->reader, batch);
            store_maintain(shadow->store, false);
            deadline_ms = clock_steady_ms() + shadow->timeout_ms;
        } else if (clock_steady_ms() < deadline_ms) {
            wakeup_wait(&shadow->wakeup, deadline_ms);
        } else {
            feed_pause(feed);
            return fail_silent(feed, err);
        }
    }
    return true;
}

bool shadow_reach(Shadow *shadow, Feed *feed, const Offsets *goal, Error *err)
{
    const Offsets *high = &shadow->high[feed->index];
    if (feed->topic_state != TOPIC_PRESENT)
        return error_set(err, SQLSTATE_WRONG_STATE, "topic \"%s\" does not exist",
                         feed->source->topic);
    if (!offsets_reach(high, goal))
        return error_set(err, SQLSTATE_WRONG_STATE,
                         "topic \"%s\" ends before the offsets that the table has reached",
                         feed->source->topic);
    if (!offsets_reach(goal, &feed->offsets))
        start_over(shadow, feed);
    uint64_t distance = offsets_distance(&feed->offsets, goal), events = 0;
    if (!read_to(shadow, feed, goal, &events, err))
        return false;
    if (feed->incomplete || feed->partitions == 0 || !offsets_reach(&feed->offsets, goal)) {
        error_copy(err, &feed->failure);
        return false;
    }
    mirror_settle(feed->mirror);
    /* Compaction removes a key's event in favour of a later one, which may lie beyond the goal. */
    if (events < distance && !offsets_reach(goal, high) && !shadow->doubts[feed->index])
        shadow->doubts[feed->index] = arena_printf(
            &shadow->graph.arena,
            "topic \"%s\" has gaps, so compaction may have removed events that the worker read",
            feed->source->topic);
    return true;
}

bool shadow_scan(Shadow *shadow, Feed *feed, RowVisitor *visit, void *context, Error *err)
{
    Arena arena = { 0 };
    for (MapCursor cursor = { 0 }; !cursor.done; arena_reset(&arena)) {
        store_pin(shadow->store);
        Delta rows = mirror_scan(feed->mirror, &cursor, &arena);
        Value *row = ARENA_NEW(&arena, Value, rows.width);
        for (size_t i = 0; i < rows.count; i++) {
            delta_get(&rows, i, row);
            for (int64_t copy = 0; copy < rows.weights[i]; copy++)
                visit(context, row);
        }
        store_unpin(shadow->store);
        store_maintain(shadow->store, false);
    }
    arena_free(&arena);
    return store_check(shadow->store, err);
}
