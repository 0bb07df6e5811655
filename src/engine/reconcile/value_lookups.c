/*
 * Looks up, by their keys, the rows in which a value is in doubt: a default that may stand for
 * NULL, or a large value that an event left out. Sources take turns.
 */
#include "engine/repair/upstream_repairs.h"
#include "engine/source/source_repair.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "topic_check.h"
#include "upstream_task.h"

enum {
    INTERVAL_MS = 50, /* between a source's lookups, so that each takes many rows */
    RETRY_MS = 1000,
    /* Without a key, a lookup reads the whole table. That takes at most a fifth of the time. */
    KEYLESS_REST_FACTOR = 4,
    /* After this long, the event that would settle a row is taken to be lost. */
    UNSETTLED_MS = 2000,
};

/* What is kept for a source between its lookups. */
typedef struct SourceLookups {
    SourceCall call;
    Comparison *comparison; /* NULL until it is needed */
    uint64_t
        version; /* when that was opened: the sum of the source's fingerprints and partitions */
    size_t slice_rows;

    /* The present lookup. */
    Arena arena;
    UpstreamAnswer answer;
    int64_t duration_ms;
    Error failure;
} SourceLookups;

typedef struct ValueLookups {
    EngineCall call;
    UpstreamTask *task;
    SourceLookups **sources;
    size_t source_count;
    size_t next_index; /* in the graph: the source whose turn it is */
    SourceLookups *current;
} ValueLookups;

static void close_comparison(SourceLookups *lookups)
{
    if (lookups->comparison)
        comparison_close(lookups->comparison);
    lookups->comparison = NULL;
}

static void free_source(SourceLookups *lookups)
{
    close_comparison(lookups);
    source_call_release(&lookups->call);
    arena_free(&lookups->arena);
    free(lookups);
}

/* This thread is waiting for the engine, so none of them is in use. */
static void forget_earlier_graphs(ValueLookups *all, Graph *graph)
{
    size_t kept = 0;
    for (size_t i = 0; i < all->source_count; i++) {
        if (source_call_find(&all->sources[i]->call, graph))
            all->sources[kept++] = all->sources[i];
        else
            free_source(all->sources[i]);
    }
    all->source_count = kept;
}

static SourceLookups *find_source(ValueLookups *all, Graph *graph, const Source *source)
{
    for (size_t i = 0; i < all->source_count; i++) {
        if (all->sources[i]->call.opening == source->upstream.opening)
            return all->sources[i];
    }
    forget_earlier_graphs(all, graph);
    SourceLookups *found = *MEM_PUSH(all->sources, all->source_count) = MEM_NEW(SourceLookups, 1);
    found->call = source_call_of(all->task->options.calls, graph, source);
    found->slice_rows = FIRST_SLICE_ROWS;
    return found;
}

static bool step_take_rows(EngineCall *call, Engine *engine, Error *err)
{
    (void)err;
    ValueLookups *all = (ValueLookups *)call;
    Graph *graph = engine->graph;
    call->is_patient = true;
    for (size_t i = 0; i < graph->source_count; i++) {
        Source *source = &graph->sources[all->next_index++ % graph->source_count];
        if (!source_is_comparable(source) || !lookups_are_listed(source->node.mirror))
            continue;
        call->is_patient = false;
        if (clock_steady_ms() < source->upstream.next_lookup_ms)
            continue;
        SourceLookups *lookups = all->current = find_source(all, graph, source);
        uint64_t version = source->upstream.fingerprint_count + source->topic.partitions.count;
        if (lookups->version != version)
            close_comparison(lookups);
        lookups->version = version;
        lookups->answer =
            (UpstreamAnswer){ .asked = lookups_take(source->node.mirror, lookups->slice_rows,
                                                    &lookups->arena) };
        return true;
    }
    return false;
}

static int64_t rest_ms(const SourceLookups *lookups)
{
    size_t row_count = lookups->answer.asked.count;
    int64_t by_rate_ms = (int64_t)row_count * 1000 / lookups->call.config->rows_per_second;
    if (lookups->call.def->key_count == 0)
        return MAX(INTERVAL_MS, KEYLESS_REST_FACTOR * lookups->duration_ms);
    return row_count < lookups->slice_rows ? MAX(by_rate_ms, INTERVAL_MS) : by_rate_ms;
}

/*
 * A row may be set to a version that its events have not reached yet if a refresh is waiting, or if
 * those events do not come. That never happens where tables show only whole transactions.
 */
static void step_settle(SourceCall *call, Engine *engine, Source *source, Error *err)
{
    (void)err;
    SourceLookups *lookups = (SourceLookups *)call;
    UpstreamStatus *status = &source->upstream;
    int64_t now_ms = clock_steady_ms();
    bool is_overdue = status->unsettled_ms && now_ms > status->unsettled_ms + UNSETTLED_MS;
    bool may_run_ahead = !source->counter.log && (status->pause.until_ms || is_overdue);
    bool holds_tables = source_has_doubt_that_holds(engine->graph, source);

    LookupOutcome outcome = { 0 };
    if (error_is_set(&lookups->failure) ||
        !lookups_answer(source->node.mirror, &lookups->answer, may_run_ahead, &outcome,
                        &lookups->failure)) {
        if (!error_is_set(&status->lookup_failure))
            log_error(LOG_WARNING, &lookups->failure,
                      "source \"%s\": cannot look up values in the upstream database",
                      source->def->name.display);
        lookups_put_back(source->node.mirror, &lookups->answer.asked);
        upstream_status_note_lookup_failure(status, &lookups->failure, now_ms + RETRY_MS);
        return;
    }
    upstream_status_note_lookups(status, outcome, holds_tables, now_ms, now_ms + rest_ms(lookups));
    if (outcome.changed)
        source_note_changed_values(source, now_ms);
    if (outcome.unsettled && is_overdue)
        upstream_status_want_comparison(status);
    requests_set_checkpoint(engine->requests, true);
}

static bool open_comparison(UpstreamTask *task, SourceLookups *lookups, Error *err)
{
    return lookups->comparison ||
           ((lookups->comparison = comparison_open(task->databases, lookups->call.def, err)) &&
            topics_check_compared(&lookups->call, lookups->comparison, err));
}

static void look_up(UpstreamTask *task, SourceLookups *lookups)
{
    UpstreamAnswer *answer = &lookups->answer;
    int64_t began_ms = clock_steady_ms();
    FetchedRows rows = { 0 };
    if (!open_comparison(task, lookups, &lookups->failure) ||
        !comparison_fetch_rows(lookups->comparison, &answer->asked, &lookups->arena, &rows,
                               &lookups->failure))
        close_comparison(lookups);
    answer->rows = rows.events;
    answer->row_count = rows.count;
    lookups->duration_ms = clock_steady_ms() - began_ms;

    Error interruption = { 0 };
    source_call_run(&lookups->call, step_settle, &interruption);
    error_clear(&interruption);
    error_clear(&lookups->failure);
}

void value_lookups_run(void *context)
{
    ValueLookups all = { .task = context };
    UpstreamTask *task = all.task;
    for (Error err = { 0 }; !task->thread.stopping; error_clear(&err)) {
        all.call = (EngineCall){ .step = step_take_rows };
        if (!engine_calls_send(task->options.calls, &all.call, &err)) {
            background_wait(&task->thread, clock_steady_ms() + RETRY_MS);
            continue;
        }
        SourceLookups *lookups = all.current;
        size_t row_count = lookups->answer.asked.count;
        if (row_count)
            look_up(task, lookups);
        if (row_count == 0)
            lookups->slice_rows = MAX(lookups->slice_rows, DELTA_ROWS);
        else if (row_count >= lookups->slice_rows / 2)
            lookups->slice_rows = next_slice_rows(row_count, &lookups->arena);
        arena_reset(&lookups->arena);
    }
    for (size_t i = 0; i < all.source_count; i++)
        free_source(all.sources[i]);
    free(all.sources);
}
