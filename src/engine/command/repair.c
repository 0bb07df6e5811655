/* Errands on a feed, and the repairs that need nothing else. */
#include "engine/monitor/condition.h"
#include "engine/service/service_internal.h"
#include "engine/state/state_directory.h"
#include "freshet/kafka/ends.h"
#include "repair_internal.h"

bool repair_begin(Repair *repair, Service *service, const char *source, Error *err)
{
    /* The stored definitions are known only once the worker is at work. */
    bool ok = service_lock_locally(service, err);
    if (ok)
        service_unlock_locally(service);
    repair->service = service;
    repair->project = service_project(service);
    return ok && (repair->source = project_source(repair->project, source, err));
}

void repair_end(Repair *repair)
{
    project_free(repair->project);
}

static bool step_on_feed(EngineCall *call, Graph *graph, Error *err)
{
    Repair *repair = (Repair *)call;
    Source *source = graph_find_source(graph, repair->source->name.display, err);
    if (source && source_fingerprint_of(source->def) != source_fingerprint_of(repair->source))
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "the definition of source \"%s\" has changed meanwhile",
                   source->def->name.display);
    return error_is_set(err) || repair->step(repair, graph, source, err);
}

bool repair_run(Repair *repair, RepairStep *step, Error *err)
{
    repair->call = (EngineCall){ .step = step_on_feed };
    repair->step = step;
    return service_call(repair->service, &repair->call, err);
}

static bool is_saved(Repair *repair, Graph *graph, Source *source, Error *err)
{
    (void)repair, (void)err;
    graph->newsworthy |= !source->mend.provisional;
    return !source->mend.provisional;
}

bool repair_await_saving(Repair *repair, Error *err)
{
    if (!repair_run(repair, is_saved, err))
        return false;
    service_await_report(repair->service);
    return true;
}

bool repair_measure(const Repair *repair, Offsets *end, Error *err)
{
    return ends_measure(&service_config(repair->service)->kafka, &repair->source->topic, 1, end,
                        err);
}

typedef struct Skip {
    Repair repair;
    long partition;
    long long offset;
    uint64_t count;
} Skip;

static bool skip_event(Repair *repair, Graph *graph, Source *source, Error *err)
{
    (void)graph;
    const Skip *skip = (Skip *)repair;
    const char *name = source->def->name.display;
    if (!source_is_settled(source) || source->mend.restoring)
        return false;
    if (source->bad.offset < 0 || source->incomplete) {
        error_fill(err, SQLSTATE_WRONG_STATE, "source \"%s\" has not stopped at a bad event", name);
    } else if (source->bad.partition != skip->partition || source->bad.offset != skip->offset) {
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "source \"%s\" has stopped at %d:%lld, not at %ld:%lld", name,
                   source->bad.partition, (long long)source->bad.offset, skip->partition,
                   skip->offset);
    } else {
        source_skip(source);
        mend_note_change(&source->mend);
    }
    return true;
}

static bool skip_transaction(Repair *repair, Graph *graph, Source *source, Error *err)
{
    (void)repair, (void)graph;
    if (!source->counter.log) {
        error_fill(err, SQLSTATE_WRONG_STATE, "source \"%s\" does not wait for transactions",
                   source->def->name.display);
        return true;
    }
    transaction_counter_leave(&source->counter);
    mend_note_change(&source->mend);
    return true;
}

static bool parse_place(const char *text, Skip *skip, Error *err)
{
    char *colon, *end = NULL;
    skip->partition = strtol(text, &colon, 10);
    if (colon > text && *colon == ':')
        skip->offset = strtoll(colon + 1, &end, 10);
    return (end && end > colon + 1 && !*end) ||
           error_set(err, SQLSTATE_INVALID_PARAMETER,
                     "\"%.40s\" is neither PARTITION:OFFSET nor \"transaction\"", text);
}

bool repair_skip(Service *service, const char *source, const char *place, Error *err)
{
    Skip skip = { 0 };
    bool is_event = strcmp(place, "transaction") != 0;
    bool ok = repair_begin(&skip.repair, service, source, err) &&
              (!is_event || parse_place(place, &skip, err)) &&
              repair_run(&skip.repair, is_event ? skip_event : skip_transaction, err) &&
              repair_await_saving(&skip.repair, err);
    repair_end(&skip.repair);
    return ok;
}

static bool forgive(Repair *repair, Graph *graph, Source *source, Error *err)
{
    (void)graph, (void)err;
    ((Skip *)repair)->count = rejected_events_count(&source->rejects);
    if (rejected_events_count(&source->rejects))
        mirror_accept_losses(source->mirror);
    source->rejects.forgotten = source->rejects.count;
    source_note_repair(source);
    return true;
}

/* Runs a step that sets the count, and waits until a checkpoint has what it did. */
static bool run_counting(Service *service, const char *source, RepairStep *step, uint64_t *count,
                         Error *err)
{
    Skip skip = { 0 };
    bool ok = repair_begin(&skip.repair, service, source, err) &&
              repair_run(&skip.repair, step, err) && repair_await_saving(&skip.repair, err);
    *count = skip.count;
    repair_end(&skip.repair);
    return ok;
}

bool repair_forget(Service *service, const char *source, uint64_t *count, Error *err)
{
    return run_counting(service, source, forgive, count, err);
}

/* The user has seen the source as it is at the topic's end, and so accepts that. */
static bool accept_mirror(Repair *repair, Graph *graph, Source *source, Error *err)
{
    Skip *skip = (Skip *)repair;
    if (!source_is_settled(source) || source->mend.restoring || source_is_busy(source) ||
        !mend_can_reopen(graph))
        return false;
    if (error_is_set(&source->failure) && (!source->incomplete || source->mend.asked)) {
        Condition condition = source_condition(source);
        error_move(err, &condition.reason);
        error_context(err, "source \"%s\" is not in doubt, but has stopped",
                      source->def->name.display);
        return true;
    }
    skip->count = doubt_accept(source) || source->incomplete;
    if (source->incomplete)
        mend_skip_gap(graph, source);
    else if (skip->count)
        source_note_repair(source);
    return true;
}

bool repair_accept(Service *service, const char *source, bool *was_held, Error *err)
{
    uint64_t count;
    bool ok = run_counting(service, source, accept_mirror, &count, err);
    *was_held = count > 0;
    return ok;
}
