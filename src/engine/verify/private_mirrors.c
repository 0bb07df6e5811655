/*
 * Opens the same sources and reader that a worker uses, on a snapshot of the worker's state. No
 * table reads from these sources.
 */
#include "private_mirrors.h"

#include "engine/source/several_topics.h"
#include "engine/source/source_input.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/sink/probe.h"

/* The worker already uses the configured memory budget, and is probably on the same machine. */
enum { MAX_MEMORY = 256 << 20 };

/* Without a checkpoint of a source, only the target knows that it has rows which no event gave. */
static void doubt_unsaved_repairs(PrivateMirrors *mirrors)
{
    Graph *graph = &mirrors->graph;
    for (Source *source = graph->sources; source < graph->sources + graph->source_count; source++) {
        if (!source_has_state(source) && probe_bootstrapped(mirrors->config, source->def))
            mirrors->doubts[source->index] =
                arena_printf(&graph->arena,
                             "source \"%s\" has rows from its upstream database, and no checkpoint "
                             "here has them",
                             source->def->name.display);
    }
}

bool private_mirrors_open(PrivateMirrors *mirrors, const Project *project, Error *err)
{
    const Config *config = mirrors->config;
    wakeup_init(&mirrors->wakeup);
    mirrors->store =
        store_open(&(StoreOptions){ .dir = config->state_dir,
                                    .snapshot = true,
                                    .memory_budget = MIN(config->state_memory, MAX_MEMORY) },
                   err);
    if (mirrors->store)
        mirrors->reader = reader_new(&config->kafka, project->sources, project->source_count,
                                     &mirrors->wakeup, err);
    if (!mirrors->reader)
        return false;
    Graph *graph = &mirrors->graph;
    graph_init(graph, &(GraphOptions){ .project = project,
                                       .store = mirrors->store,
                                       .supplier = reader_as_supplier(mirrors->reader),
                                       .spool_dir = config->state_dir });
    mirrors->has_answer = ARENA_NEW(&graph->arena, bool, graph->source_count);
    mirrors->low = ARENA_NEW(&graph->arena, Offsets, graph->source_count);
    mirrors->high = ARENA_NEW(&graph->arena, Offsets, graph->source_count);
    mirrors->doubts = ARENA_NEW(&graph->arena, const char *, graph->source_count);
    doubt_unsaved_repairs(mirrors);
    return true;
}

void private_mirrors_close(PrivateMirrors *mirrors)
{
    if (mirrors->reader)
        reader_free(mirrors->reader);
    for (size_t i = 0; i < mirrors->graph.source_count; i++) {
        offsets_free(&mirrors->low[i]);
        offsets_free(&mirrors->high[i]);
    }
    graph_close(&mirrors->graph);
    store_close(mirrors->store);
    wakeup_destroy(&mirrors->wakeup);
}

static void take_topic_status(PrivateMirrors *mirrors, TopicStatus *status)
{
    if (status->topic == mirrors->graph.source_count)
        return;
    Source *source = &mirrors->graph.sources[status->topic];
    several_topics_interpret(source, status, NULL, 0);
    offsets_copy(&mirrors->low[source->index], &status->low);
    offsets_copy(&mirrors->high[source->index], &status->high);
    bool was_partial = source->position.is_partial;
    mirrors->has_answer[source->index] = status->state != TOPIC_UNREACHABLE;
    source_take_topic_status(source, status, NULL, 0);
    if (source->position.is_partial && !was_partial)
        mirrors->doubts[source->index] = arena_printf(
            &mirrors->graph.arena,
            "the worker may have read events that topic \"%s\" no longer has", source->def->topic);
}

static const Source *first_unreachable(const PrivateMirrors *mirrors)
{
    const Graph *graph = &mirrors->graph;
    for (size_t i = 0; i < graph->source_count; i++) {
        if (!mirrors->has_answer[i])
            return &graph->sources[i];
    }
    return NULL;
}

static bool fail_no_answer(const Source *source, Error *err)
{
    if (error_is_set(&source->errors.delay)) {
        error_copy(err, &source->errors.delay);
        return false;
    }
    error_fill(err, SQLSTATE_CONNECTION_FAILURE, "Kafka gives no answer about topic \"%s\"",
               source->def->topic);
    if (error_is_set(&source->topic.outage))
        error_detail(err, "%s", source->topic.outage.message);
    return false;
}

/* Each call makes a new TopicWatch, so that no answer is older than the call. */
bool private_mirrors_query_topics(PrivateMirrors *mirrors, Error *err)
{
    Graph *graph = &mirrors->graph;
    memset(mirrors->has_answer, false, graph->source_count);
    TopicWatch *topic_watch =
        topic_watch_of_sources(&mirrors->config->kafka, graph->project->sources,
                               graph->source_count, &mirrors->wakeup, err);
    if (!topic_watch)
        return false;
    topic_watch_start(topic_watch);
    int64_t deadline_ms = clock_steady_ms() + mirrors->timeout_ms;
    while (first_unreachable(mirrors) && clock_steady_ms() < deadline_ms) {
        wakeup_wait(&mirrors->wakeup, deadline_ms);
        for (TopicStatus *status; (status = topic_watch_take(topic_watch));
             topic_status_free(status))
            take_topic_status(mirrors, status);
    }
    topic_watch_free(topic_watch);
    return !first_unreachable(mirrors) || fail_no_answer(first_unreachable(mirrors), err);
}

bool private_mirrors_can_reach(const PrivateMirrors *mirrors, const Source *source,
                               const Offsets *goal)
{
    return offsets_reach(goal, &source->position.offsets) ||
           (offsets_are_at_start(&mirrors->low[source->index]) && !source->repair.is_repaired);
}

static void rewind_to_beginning(PrivateMirrors *mirrors, Source *source)
{
    log_write(LOG_INFO,
              "source \"%s\": reading its topic from the beginning, for a table that is behind "
              "the checkpoint",
              source->def->name.display);
    mirrors->version++;
    source_start_over(source);
}

static bool read_to(PrivateMirrors *mirrors, Source *source, const Offsets *goal, uint64_t *events,
                    Error *err)
{
    int64_t deadline_ms = clock_steady_ms() + mirrors->timeout_ms;
    for (source_read(source, goal); source->read.is_running; source_read(source, goal)) {
        Batch *batch = reader_take(mirrors->reader);
        if (batch) {
            *events += batch->topic == source->index ? batch->count : 0;
            source_take_batch(&mirrors->graph.sources[batch->topic], batch);
            mirrors->version++;
            reader_give_back(mirrors->reader, batch);
            store_maintain(mirrors->store, false);
            deadline_ms = clock_steady_ms() + mirrors->timeout_ms;
        } else if (clock_steady_ms() < deadline_ms) {
            wakeup_wait(&mirrors->wakeup, deadline_ms);
        } else {
            source_stop_read(source);
            return fail_no_answer(source, err);
        }
    }
    return true;
}

bool private_mirrors_reach(PrivateMirrors *mirrors, Source *source, const Offsets *goal, Error *err)
{
    const Offsets *high = &mirrors->high[source->index];
    if (source->topic.state == TOPIC_MISSING && offsets_are_at_start(goal) &&
        offsets_are_at_start(&source->position.offsets))
        return true;
    if (source->topic.state != TOPIC_PRESENT)
        return error_set(err, SQLSTATE_WRONG_STATE, "topic \"%s\" does not exist",
                         source->def->topic);
    if (!offsets_reach(high, goal))
        return error_set(err, SQLSTATE_WRONG_STATE,
                         "topic \"%s\" ends before the offsets that the table has reached",
                         source->def->topic);
    if (!offsets_reach(goal, &source->position.offsets))
        rewind_to_beginning(mirrors, source);
    uint64_t distance = offsets_distance(&source->position.offsets, goal), events = 0;
    if (!read_to(mirrors, source, goal, &events, err))
        return false;
    if (source->errors.is_incomplete || source->position.partition_count == 0 ||
        !offsets_reach(&source->position.offsets, goal)) {
        error_copy(err, &source->errors.failure);
        return false;
    }
    mirror_settle(source->node.mirror);
    /*
     * Compaction removes a key's event if the key has a later one, which may lie beyond the goal.
     */
    if (events < distance && !offsets_reach(goal, high) && !mirrors->doubts[source->index])
        mirrors->doubts[source->index] = arena_printf(
            &mirrors->graph.arena,
            "topic \"%s\" has gaps, so compaction may have removed events that the worker read",
            source->def->topic);
    return true;
}

bool private_mirrors_scan(PrivateMirrors *mirrors, Source *source, RowVisitor *visitor,
                          void *context, Error *err)
{
    Arena arena = { 0 };
    for (MapCursor cursor = { 0 }; !cursor.done; arena_reset(&arena)) {
        store_pin(mirrors->store);
        Delta rows = mirror_scan(source->node.mirror, &cursor, DELTA_ROWS, &arena);
        Value *row = ARENA_NEW(&arena, Value, rows.width);
        for (size_t i = 0; i < rows.count; i++) {
            delta_get(&rows, i, row);
            for (int64_t copy = 0; copy < rows.weights[i]; copy++)
                visitor(context, row);
        }
        store_unpin(mirrors->store);
        store_maintain(mirrors->store, false);
    }
    arena_free(&arena);
    return store_check(mirrors->store, err);
}
