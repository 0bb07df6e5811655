/*
 * Starts, finishes and cancels a resync. Starting one only makes the source wait for a snapshot.
 * The worker's repair coordinator then finds the snapshot, and replaces the mirror.
 *
 * Sometimes the events cannot show that a snapshot has ended. When the user or the connector says
 * that it has, this file runs its own SnapshotFinder with that hint.
 */
#include "engine/repair/mirror_replace.h"
#include "engine/repair/snapshot_finder.h"
#include "engine/source/missing_topic.h"
#include "engine/source/source_repair.h"
#include "freshet/base/clock.h"
#include "freshet/cdc/snapshot_signal.h"
#include "repair_call.h"

enum { SEARCH_INTERVAL_MS = 300 };

typedef struct ResyncCall {
    RepairCall repair;
    PartitionMap partitions;
    SnapshotSearch search;
    SearchResult found;
    bool is_finished; /* the user has confirmed that the snapshot has ended */
    bool is_empty;    /* the user has confirmed that the table has no rows */
    bool is_complete; /* result: the snapshot has been read, and the mirror is complete */
} ResyncCall;

/* Until a source has started, it is not known whether it is already waiting for a snapshot. */
static bool has_started(const Source *source)
{
    return (source->position.partition_count || source_is_stuck(source)) &&
           !source->backup.is_restoring;
}

static bool step_start_resync(RepairCall *repair, Engine *engine, Source *source, Error *err)
{
    (void)engine, (void)err;
    ResyncCall *resync = (ResyncCall *)repair;
    if (!has_started(source))
        return false;
    partition_map_copy(&resync->partitions, &source->topic.partitions);
    source_start_resync(source, &resync->search.began);
    return true;
}

static bool fail_not_waiting(const Source *source, Error *err)
{
    error_fill(err, SQLSTATE_WRONG_STATE, "source \"%s\" is not waiting for a snapshot",
               source->def->name.display);
    return true;
}

static bool step_cancel(RepairCall *repair, Engine *engine, Source *source, Error *err)
{
    (void)repair;
    if (!source->repair.wants_resync)
        return fail_not_waiting(source, err);
    if (source->repair.missing_row_count) {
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

/*
 * Handles --finished for a snapshot that the source has read already, by dropping the rows that the
 * snapshot did not have.
 */
static bool finish_read_snapshot(ResyncCall *resync, Source *source, Error *err)
{
    if (!source_is_caught_up_or_stuck(source) || source_is_checking(source))
        return false;
    if (!resync->is_finished || mirror_doubt(source->node.mirror) != DOUBT_OMITTED)
        return fail_not_waiting(source, err);
    mirror_drop_omitted(source->node.mirror);
    source_note_repair(source);
    resync->is_complete = true;
    return true;
}

static bool step_copy_search(RepairCall *repair, Engine *engine, Source *source, Error *err)
{
    (void)engine;
    if (!has_started(source))
        return false;
    ResyncCall *resync = (ResyncCall *)repair;
    if (!source_awaits_snapshot(source) && resync->is_empty &&
        mirror_row_count(source->node.mirror) == 0 &&
        (source_lacks_topic(source) || source->topic.is_assumed))
        return resync->is_complete = source_accept_missing_topic(source);
    if (!source_awaits_snapshot(source))
        return finish_read_snapshot(resync, source, err);
    partition_map_copy(&resync->partitions, &source->topic.partitions);
    SnapshotSearch *search = &resync->search;
    offsets_copy(&search->began, &source->repair.search.began);
    search->accepts_older = source->repair.search.accepts_older;
    return true;
}

static bool step_replace_mirror(RepairCall *repair, Engine *engine, Source *source, Error *err)
{
    (void)err;
    if (!source_awaits_snapshot(source))
        return true;
    if (!requests_can_reopen(engine->requests))
        return false;
    mirror_replace_from_snapshot(engine->requests, source, &((ResyncCall *)repair)->found.from);
    return true;
}

static bool step_await_complete(RepairCall *repair, Engine *engine, Source *source, Error *err)
{
    (void)engine;
    if (error_is_set(&source->errors.failure) &&
        (!source->errors.is_incomplete || source->repair.missing_row_count)) {
        error_copy(err, &source->errors.failure);
        return true;
    }
    bool is_read = !source->errors.is_incomplete && !source_is_repairing(source);
    if (is_read && mirror_snapshot_stage(source->node.mirror) == STAGE_SETTLED &&
        doubt_explain(&source->doubts, err))
        return true;
    ((ResyncCall *)repair)->is_complete = is_read && !doubt_holds(&source->doubts);
    return ((ResyncCall *)repair)->is_complete;
}

/* Finds the snapshot with the help of the hint, and refills the mirror from it. */
static bool accept_snapshot(ResyncCall *resync, SnapshotHint hint, Error *err)
{
    RepairCall *repair = &resync->repair;
    SearchResult *found = &resync->found;
    SnapshotFinder *finder =
        snapshot_finder_new(service_config(repair->service), repair->source, &resync->partitions,
                            &resync->search, &repair->service->stop, err);
    bool ok = finder != NULL;
    while (ok && (ok = snapshot_finder_search(finder, hint, found, err)) &&
           found->state == SEARCH_SETTLING)
        clock_sleep_ms(SEARCH_INTERVAL_MS);
    snapshot_finder_free(finder);
    if (ok && found->state != SEARCH_FOUND) {
        error_fill(err, SQLSTATE_WRONG_STATE, "topic \"%s\" holds no such snapshot",
                   repair->source->topic);
        error_detail(err, "%s", found->detail);
        return false;
    }
    return ok && repair_run(repair, step_replace_mirror, err) &&
           repair_run(repair, step_await_complete, err);
}

static bool set_signal_table(SnapshotSignal *signal, const SourceDef *source, Error *err)
{
    const char *prefix = signal->connector;
    size_t len = prefix ? strlen(prefix) : 0;
    if (!prefix)
        return error_set(
            err, SQLSTATE_INVALID_PARAMETER,
            "a signal needs kafka.topic_prefix in the worker file, to name the connector");
    if (!signal->table && !source->topics && strncmp(source->topic, prefix, len) == 0 &&
        source->topic[len] == '.')
        signal->table = source->topic + len + 1;
    return signal->table ||
           error_set(err, SQLSTATE_INVALID_PARAMETER,
                     "the topic's name does not tell the table's; give it with --table");
}

static bool start_resync(ResyncCall *resync, const ResyncRequest *request, Error *err)
{
    RepairCall *repair = &resync->repair;
    const KafkaConfig *kafka = &service_config(repair->service)->kafka;
    SnapshotSignal signal = { .kafka = kafka,
                              .stop = &repair->service->stop,
                              .topic = request->signal_topic,
                              .notification_topic = request->notification_topic,
                              .connector = kafka->topic_prefix,
                              .table = request->table,
                              .incremental = request->incremental };
    bool ok = (!signal.topic || set_signal_table(&signal, repair->source, err)) &&
              repair_query_end_offsets(repair, &resync->search.began, err) &&
              repair_run(repair, step_start_resync, err) && repair_await_checkpoint(repair, err) &&
              (!signal.topic || snapshot_signal_send(&signal, err));
    if (ok && signal.notification_topic)
        ok = snapshot_signal_await_end(&signal, err) && accept_snapshot(resync, HINT_EITHER, err);
    else if (ok && request->wait)
        ok = repair_run(repair, step_await_complete, err);
    snapshot_signal_free(&signal);
    return ok;
}

static bool check_request(const ResyncRequest *request, Error *err)
{
    const char *problem = NULL;
    if (request->cancel + request->finished + request->empty + (request->signal_topic != NULL) > 1)
        problem = "--cancel, --finished, --empty and --signal-topic exclude each other";
    else if (request->incremental && !request->signal_topic)
        problem = "--incremental needs --signal-topic";
    else if (request->notification_topic && !request->incremental)
        problem = "--notification-topic is for a snapshot that is --incremental";
    else if (request->incremental && request->wait && !request->notification_topic)
        problem = "to wait for an incremental snapshot, give --notification-topic";
    return !problem || error_set(err, SQLSTATE_INVALID_PARAMETER, "%s", problem);
}

bool repair_resync(Service *service, const ResyncRequest *request, bool *is_complete, Error *err)
{
    ResyncCall resync = { .is_finished = request->finished, .is_empty = request->empty };
    RepairCall *repair = &resync.repair;
    bool ok = repair_begin(repair, service, request->source, err) && check_request(request, err);
    if (ok && request->cancel)
        ok = repair_run(repair, step_cancel, err);
    else if (ok && (request->finished || request->empty))
        ok = repair_run(repair, step_copy_search, err) &&
             (resync.is_complete ||
              accept_snapshot(&resync, request->empty ? HINT_EMPTY : HINT_FINISHED, err));
    else if (ok)
        ok = start_resync(&resync, request, err);
    ok = ok && repair_await_checkpoint(repair, err);
    *is_complete = resync.is_complete;
    partition_map_free(&resync.partitions);
    offsets_free(&resync.search.began);
    offsets_free(&resync.found.from);
    repair_end(repair);
    return ok;
}
