/*
 * Starts the reconciliations that are due, and runs their steps in turn. An urgent one, for which
 * tables are waiting, does not queue behind a regular one of a large table.
 *
 * The rate is limited over all of them, and for the urgent ones separately.
 */
#include "freshet/base/clock.h"
#include "reconciliation.h"

enum {
    MAX_RUNNING = 32,
    MAX_REGULAR = 8,
    URGENT_RATE_FACTOR = 10,
    LOOK_INTERVAL_MS = 250, /* for ones that have become due, while others are running */
};

typedef struct RunningReconciliation {
    Reconciliation *reconciliation;
    int64_t next_ms;
} RunningReconciliation;

typedef struct Reconciler {
    EngineCall call;
    UpstreamTask *task;
    RunningReconciliation running[MAX_RUNNING];
    size_t count;
    size_t next_index;  /* in the graph: the source that is looked at first */
    int64_t rest_us[2]; /* by urgency: until when the database is left alone */
} Reconciler;

static bool has_room(const Reconciler *reconciler, const Source *source, bool is_urgent)
{
    size_t regular_count = 0;
    for (size_t i = 0; i < reconciler->count; i++) {
        const Reconciliation *running = reconciler->running[i].reconciliation;
        if (reconciliation_source(running)->opening == source->upstream.opening)
            return false;
        regular_count += !reconciliation_is_urgent(running);
    }
    return reconciler->count < MAX_RUNNING && (is_urgent || regular_count < MAX_REGULAR);
}

/* With nothing running, this call lasts until something is due. */
static bool step_start_due(EngineCall *call, Engine *engine, Error *err)
{
    (void)err;
    Reconciler *reconciler = (Reconciler *)call;
    Graph *graph = engine->graph;
    int64_t now_ms = clock_steady_ms();
    for (size_t i = 0, first = reconciler->next_index; i < graph->source_count; i++) {
        Source *source = &graph->sources[(first + i) % graph->source_count];
        DueReconciliation due = source_due_reconciliation(graph, source, now_ms);
        if (!due.cause || !has_room(reconciler, source, due.is_urgent))
            continue;
        reconciler->running[reconciler->count++] =
            (RunningReconciliation){ .reconciliation =
                                         reconciliation_new(reconciler->task, graph, source, due) };
        reconciler->next_index = source->index + 1;
    }
    return reconciler->count > 0;
}

static int64_t due_ms(const Reconciler *reconciler, const RunningReconciliation *running)
{
    bool is_urgent = reconciliation_is_urgent(running->reconciliation);
    return MAX(running->next_ms, reconciler->rest_us[is_urgent] / 1000);
}

/* Returns false if the reconciliation has ended. */
static bool take_step(Reconciler *reconciler, RunningReconciliation *running)
{
    bool is_urgent = reconciliation_is_urgent(running->reconciliation);
    int64_t rate = reconciliation_source(running->reconciliation)->config->rows_per_second;
    int64_t began_ms = clock_steady_ms();
    ReconciliationStep step = reconciliation_step(running->reconciliation);
    int64_t rest_us =
        (int64_t)step.rows_read * 1000000 / rate / (is_urgent ? URGENT_RATE_FACTOR : 1);
    reconciler->rest_us[is_urgent] = MAX(reconciler->rest_us[is_urgent], began_ms * 1000) + rest_us;
    running->next_ms = MAX(step.next_ms, began_ms);
    return !step.has_ended;
}

/* The one that has waited longest, among those that may go on first. */
static RunningReconciliation *next_to_step(Reconciler *reconciler)
{
    RunningReconciliation *next = reconciler->running;
    for (RunningReconciliation *other = next + 1; other < reconciler->running + reconciler->count;
         other++) {
        int64_t later_ms = due_ms(reconciler, next) - due_ms(reconciler, other);
        if (later_ms > 0 || (later_ms == 0 && other->next_ms < next->next_ms))
            next = other;
    }
    return next;
}

static void run_steps(Reconciler *reconciler, int64_t until_ms)
{
    Background *thread = &reconciler->task->thread;
    while (reconciler->count && !thread->stopping && clock_steady_ms() < until_ms) {
        RunningReconciliation *next = next_to_step(reconciler);
        if (due_ms(reconciler, next) > clock_steady_ms()) {
            background_wait(thread, MIN(due_ms(reconciler, next), until_ms));
        } else if (!take_step(reconciler, next)) {
            reconciliation_free(next->reconciliation);
            *next = reconciler->running[--reconciler->count];
        }
    }
}

void reconciler_run(void *context)
{
    Reconciler reconciler = { .task = context };
    UpstreamTask *task = reconciler.task;
    for (Error err = { 0 }; !task->thread.stopping; error_clear(&err)) {
        reconciler.call = (EngineCall){ .step = step_start_due, .is_patient = true };
        bool is_served = engine_calls_send(task->options.calls, &reconciler.call, &err);
        int64_t until_ms = clock_steady_ms() + LOOK_INTERVAL_MS;
        if (is_served)
            run_steps(&reconciler, until_ms);
        else
            background_wait(&task->thread, until_ms);
    }
    for (size_t i = 0; i < reconciler.count; i++)
        reconciliation_free(reconciler.running[i].reconciliation);
}
