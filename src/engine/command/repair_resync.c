/*
 * A resync only stops the feed, and the mender's scout does the rest. Where the events cannot show
 * that a snapshot has ended, a scout here is told so.
 */
#include "engine/repair/mirror_replace.h"
#include "engine/repair/snapshot_finder.h"
#include "engine/source/source_repair.h"
#include "freshet/base/clock.h"
#include "freshet/cdc/snapshot_signal.h"
#include "repair_call.h"

enum { LOOK_INTERVAL_MS = 300 };

typedef struct Resync {
    Repair repair;
    SnapshotSearch search;
    SearchResult found;
    bool is_finished; /* so the user says */
    bool whole;
} Resync;

/* Until then it is not known whether it waits for a snapshot anyway. */
static bool has_started(const Source *source)
{
    return (source->position.partition_count || source_is_stuck(source)) &&
           !source->backup.is_restoring;
}

static bool ask(Repair *repair, Engine *engine, Source *source, Error *err)
{
    (void)engine, (void)err;
    if (has_started(source))
        source_start_resync(source, &((Resync *)repair)->search.began);
    return has_started(source);
}

static bool refuse_unasked(const Source *source, Error *err)
{
    error_fill(err, SQLSTATE_WRONG_STATE, "source \"%s\" is not waiting for a snapshot",
               source->def->name.display);
    return true;
}

static bool cancel(Repair *repair, Engine *engine, Source *source, Error *err)
{
    (void)repair;
    if (!source->repair.wants_resync)
        return refuse_unasked(source, err);
    if (source->repair.lacking_count) {
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "source \"%s\" lacks rows, so it cannot do without a snapshot or a bootstrap",
                   source->def->name.display);
        return true;
    }
    if (!requests_can_reopen(engine->requests))
        return false;
    repair_state_cancel_resync(&source->repair);
    requests_reopen(engine->requests);
    return true;
}

/* For one that the feed has read already. */
static bool vouch_for_snapshot(Resync *resync, Source *source, Error *err)
{
    if (!source_is_settled(source) || source_is_checking(source))
        return false;
    if (!resync->is_finished || mirror_doubt(source->node.mirror) != DOUBT_OMITTED)
        return refuse_unasked(source, err);
    mirror_drop_omitted(source->node.mirror);
    source_note_repair(source);
    resync->whole = true;
    return true;
}

static bool copy_search(Repair *repair, Engine *engine, Source *source, Error *err)
{
    (void)engine;
    if (!has_started(source))
        return false;
    if (!source_awaits_snapshot(source))
        return vouch_for_snapshot((Resync *)repair, source, err);
    SnapshotSearch *search = &((Resync *)repair)->search;
    offsets_copy(&search->began, &source->repair.search.began);
    search->accepts_older = source->repair.search.accepts_older;
    return true;
}

static bool start_over(Repair *repair, Engine *engine, Source *source, Error *err)
{
    (void)err;
    if (!source_awaits_snapshot(source))
        return true;
    if (!requests_can_reopen(engine->requests))
        return false;
    mirror_replace_from_snapshot(engine->requests, source, &((Resync *)repair)->found.from);
    return true;
}

static bool await_whole(Repair *repair, Engine *engine, Source *source, Error *err)
{
    (void)engine;
    if (error_is_set(&source->errors.failure) &&
        (!source->errors.is_incomplete || source->repair.lacking_count)) {
        error_copy(err, &source->errors.failure);
        return true;
    }
    bool has_passed = !source->errors.is_incomplete && !source_is_repairing(source);
    if (has_passed && mirror_snapshot_stage(source->node.mirror) == STAGE_SETTLED &&
        doubt_explain(&source->doubts, err))
        return true;
    ((Resync *)repair)->whole = has_passed && !doubt_holds(&source->doubts);
    return ((Resync *)repair)->whole;
}

static bool accept_snapshot(Resync *resync, SnapshotHint hint, Error *err)
{
    Repair *repair = &resync->repair;
    SearchResult *found = &resync->found;
    SnapshotFinder *finder = snapshot_finder_new(service_config(repair->service), repair->source,
                                                 &resync->search, &repair->service->stop, err);
    bool ok = finder != NULL;
    while (ok && (ok = snapshot_finder_search(finder, hint, found, err)) &&
           found->state == SEARCH_SETTLING)
        clock_sleep_ms(LOOK_INTERVAL_MS);
    snapshot_finder_free(finder);
    if (ok && found->state != SEARCH_FOUND) {
        error_fill(err, SQLSTATE_WRONG_STATE, "topic \"%s\" holds no such snapshot",
                   repair->source->topic);
        error_detail(err, "%s", found->news);
        return false;
    }
    return ok && repair_run(repair, start_over, err) && repair_run(repair, await_whole, err);
}

static bool address(SnapshotSignal *signal, const SourceDef *source, Error *err)
{
    const char *prefix = signal->connector;
    size_t len = prefix ? strlen(prefix) : 0;
    if (!prefix)
        return error_set(
            err, SQLSTATE_INVALID_PARAMETER,
            "a signal needs kafka.topic_prefix in the worker file, to name the connector");
    if (!signal->table && strncmp(source->topic, prefix, len) == 0 && source->topic[len] == '.')
        signal->table = source->topic + len + 1;
    return signal->table ||
           error_set(err, SQLSTATE_INVALID_PARAMETER,
                     "the topic's name does not tell the table's; give it with --table");
}

static bool begin_wait(Resync *resync, const ResyncRequest *request, Error *err)
{
    Repair *repair = &resync->repair;
    const KafkaConfig *kafka = &service_config(repair->service)->kafka;
    SnapshotSignal signal = { .kafka = kafka,
                              .stop = &repair->service->stop,
                              .topic = request->signal_topic,
                              .notification_topic = request->notification_topic,
                              .connector = kafka->topic_prefix,
                              .table = request->table,
                              .incremental = request->incremental };
    bool ok = (!signal.topic || address(&signal, repair->source, err)) &&
              repair_measure(repair, &resync->search.began, err) && repair_run(repair, ask, err) &&
              repair_await_saving(repair, err) &&
              (!signal.topic || snapshot_signal_send(&signal, err));
    if (ok && signal.notification_topic)
        ok = snapshot_signal_await_end(&signal, err) && accept_snapshot(resync, HINT_EITHER, err);
    else if (ok && request->wait)
        ok = repair_run(repair, await_whole, err);
    snapshot_signal_free(&signal);
    return ok;
}

static bool check_request(const ResyncRequest *request, Error *err)
{
    const char *fault = NULL;
    if (request->cancel + request->finished + request->empty + (request->signal_topic != NULL) > 1)
        fault = "--cancel, --finished, --empty and --signal-topic exclude each other";
    else if (request->incremental && !request->signal_topic)
        fault = "--incremental needs --signal-topic";
    else if (request->notification_topic && !request->incremental)
        fault = "--notification-topic is for a snapshot that is --incremental";
    else if (request->incremental && request->wait && !request->notification_topic)
        fault = "to wait for an incremental snapshot, give --notification-topic";
    return !fault || error_set(err, SQLSTATE_INVALID_PARAMETER, "%s", fault);
}

bool repair_resync(Service *service, const ResyncRequest *request, bool *whole, Error *err)
{
    Resync resync = { .is_finished = request->finished };
    Repair *repair = &resync.repair;
    bool ok = repair_begin(repair, service, request->source, err) && check_request(request, err);
    if (ok && request->cancel)
        ok = repair_run(repair, cancel, err);
    else if (ok && (request->finished || request->empty))
        ok = repair_run(repair, copy_search, err) &&
             (resync.whole ||
              accept_snapshot(&resync, request->empty ? HINT_EMPTY : HINT_FINISHED, err));
    else if (ok)
        ok = begin_wait(&resync, request, err);
    ok = ok && repair_await_saving(repair, err);
    *whole = resync.whole;
    offsets_free(&resync.search.began);
    offsets_free(&resync.found.from);
    repair_end(repair);
    return ok;
}
