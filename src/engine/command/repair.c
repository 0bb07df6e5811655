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

static bool step_on_feed(Errand *errand, Graph *graph, Error *err)
{
    Repair *repair = (Repair *)errand;
    Feed *feed = graph_feed(graph, repair->source->name.display, err);
    if (feed && ledger_source_version(feed->source) != ledger_source_version(repair->source))
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "the definition of source \"%s\" has changed meanwhile",
                   feed->source->name.display);
    return error_is_set(err) || repair->step(repair, graph, feed, err);
}

bool repair_run(Repair *repair, RepairStep *step, Error *err)
{
    repair->errand = (Errand){ .step = step_on_feed };
    repair->step = step;
    return errand_run(repair->service, &repair->errand, err);
}

static bool is_saved(Repair *repair, Graph *graph, Feed *feed, Error *err)
{
    (void)repair, (void)err;
    graph->newsworthy |= !feed->mend.provisional;
    return !feed->mend.provisional;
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

static bool skip_event(Repair *repair, Graph *graph, Feed *feed, Error *err)
{
    (void)graph;
    const Skip *skip = (Skip *)repair;
    const char *name = feed->source->name.display;
    if (!feed_is_settled(feed) || feed->mend.restoring)
        return false;
    if (feed->bad.offset < 0 || feed->incomplete) {
        error_fill(err, SQLSTATE_WRONG_STATE, "source \"%s\" has not stopped at a bad event", name);
    } else if (feed->bad.partition != skip->partition || feed->bad.offset != skip->offset) {
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "source \"%s\" has stopped at %d:%lld, not at %ld:%lld", name,
                   feed->bad.partition, (long long)feed->bad.offset, skip->partition, skip->offset);
    } else {
        feed_skip(feed);
        mend_note_change(&feed->mend);
    }
    return true;
}

static bool skip_transaction(Repair *repair, Graph *graph, Feed *feed, Error *err)
{
    (void)repair, (void)graph;
    if (!feed->census.chronicle) {
        error_fill(err, SQLSTATE_WRONG_STATE, "source \"%s\" does not wait for transactions",
                   feed->source->name.display);
        return true;
    }
    census_leave(&feed->census);
    mend_note_change(&feed->mend);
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

static bool forgive(Repair *repair, Graph *graph, Feed *feed, Error *err)
{
    (void)graph, (void)err;
    ((Skip *)repair)->count = rejects_standing(&feed->rejects);
    if (rejects_standing(&feed->rejects))
        mirror_accept_losses(feed->mirror);
    feed->rejects.forgiven = feed->rejects.count;
    feed_note_repair(feed);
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
static bool accept_mirror(Repair *repair, Graph *graph, Feed *feed, Error *err)
{
    Skip *skip = (Skip *)repair;
    if (!feed_is_settled(feed) || feed->mend.restoring || feed_is_busy(feed) ||
        !mend_can_reopen(graph))
        return false;
    if (error_is_set(&feed->failure) && (!feed->incomplete || feed->mend.asked)) {
        Condition condition = source_condition(feed);
        error_move(err, &condition.reason);
        error_context(err, "source \"%s\" is not in doubt, but has stopped",
                      feed->source->name.display);
        return true;
    }
    skip->count = doubt_accept(feed) || feed->incomplete;
    if (feed->incomplete)
        mend_skip_gap(graph, feed);
    else if (skip->count)
        feed_note_repair(feed);
    return true;
}

bool repair_accept(Service *service, const char *source, bool *was_held, Error *err)
{
    uint64_t count;
    bool ok = run_counting(service, source, accept_mirror, &count, err);
    *was_held = count > 0;
    return ok;
}
